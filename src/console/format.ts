import type { Person, Thread, Tokens } from './api/shapes'

const relative = new Intl.RelativeTimeFormat('en', { numeric: 'always' })
const units = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const

export function fromNow(time: string, now: number): string {
  const ms = Date.parse(time) - now
  const unit = units.find(([, length]) => Math.abs(ms) >= length)
  // A wait of ten days that has just begun must not read as nine.
  if (unit) return relative.format((ms > 0 ? Math.round : Math.trunc)(ms / unit[1]), unit[0])
  // A few seconds ahead is only the two clocks disagreeing.
  return ms > 10_000 ? 'in under a minute' : 'just now'
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`
  if (ms < 7_200_000) return `${Math.round(ms / 60_000)} min`
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} d`
}

export const count = (n: number, noun: string): string => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`

/** Empty when no model ran, or it reported none. */
export function tokens({ inputTokens, outputTokens }: Tokens): string {
  if (inputTokens + outputTokens === 0) return ''
  return `${inputTokens.toLocaleString('en')} in, ${outputTokens.toLocaleString('en')} out`
}

export const personName = ({ id, name }: Person): string => name || id

export const isTask = ({ channelId, parent }: Thread): boolean => channelId === 'tasks' && !parent

export function threadName({ id, user, title, isGroup, channelId, conversationId, parent }: Thread): string {
  if (parent) return `Sub-agent ${parent.agent}`
  if (channelId === 'turnkeep-schedules') return `Schedule ${conversationId}`
  if (channelId === 'tasks') return `Task ${id.slice(0, 6)}`
  if (title) return title
  if (user) return personName(user)
  // Channels' own ids are long and begin alike.
  const kind = isGroup
    ? 'Group'
    : channelId === 'responses' || channelId === 'chat'
      ? 'API conversation'
      : 'Conversation'
  return `${kind} ${id.slice(0, 6)}`
}

/** Marks that reorder text are spelled out, so that arguments read as the tool will get them. */
export function inOrder(json: string): string {
  return json.replace(/\p{Bidi_Control}/gu, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

export const jsonText = (value: unknown, indent?: number): string =>
  inOrder(JSON.stringify(value, null, indent) ?? 'undefined')
