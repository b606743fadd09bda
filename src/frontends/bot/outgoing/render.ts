import type { User } from '../../../engine/door/door'
import type { OutboundMessage, Reply } from '../../../engine/ports'
import { TEAMS } from '../activity'
import type { BotAddress } from '../address'
import { ADAPTIVE_CARD, approvalCards } from '../approvals/approval-card'
import { labelled } from './ai-label'
import { splitText } from './split-text'
import type { Activity, OpenStream } from './stream'

/** An activity without its envelope. `$stream` is the stream that it ends and `$replaces` a card; neither is sent. */
export type Outgoing = Activity & { $stream?: OpenStream; $replaces?: string }

type Rendered = OutboundMessage & { body: Outgoing }

const MAX_TEAMS_SUGGESTIONS = 3

export const holding = (card: object): Outgoing => ({
  type: 'message',
  attachments: [{ contentType: ADAPTIVE_CARD, content: card }],
})

function activityMessages({ activity, id, target, replaces }: Extract<Reply, { kind: 'activity' }>): Rendered[] {
  const given = activity as Outgoing
  const whole = given.type === 'AdaptiveCard' ? holding(given) : { ...given, type: given.type ?? 'message' }
  const body: Outgoing = { ...whole, ...(replaces && { $replaces: replaces }) }
  const splits = body.type === 'message' && typeof given.text === 'string' && !target
  const parts = splits ? splitText(given.text as string) : []
  if (parts.length < 2) return [{ body, id, target }]
  // Cards and buttons follow the text that introduces them.
  const leading = parts.slice(0, -1).map((text) => ({ body: { type: 'message', textFormat: given.textFormat, text } }))
  return [...leading, { body: { ...body, text: parts.at(-1) }, id }]
}

function messagesOf(reply: Reply, isTeams: boolean): Rendered[] {
  if (reply.kind === 'activity') return activityMessages(reply)
  if (reply.kind === 'text') return splitText(reply.text).map((text) => ({ body: { type: 'message', text } }))
  // The last has the buttons. Web Chat cannot edit a message.
  return approvalCards(reply, isTeams).map((card, index, { length }) => ({
    body: holding(card),
    keepsId: isTeams && index === length - 1,
  }))
}

function mentioning(body: Outgoing, { id, name }: User, isTeams: boolean): Outgoing {
  const label = name?.replace(/[<>\s]+/g, ' ').trim() || 'you'
  const text = isTeams ? `<at>${label.replaceAll('&', '&amp;')}</at>` : `@${label}`
  const entities = [...(body.entities ?? []), { type: 'mention', text, mentioned: { id, name: label } }]
  // Markdown that opens a block must stay at the start of its line.
  const gap = /^\s*([#>|*+-]|```|~~~|\d+\.)/.test(String(body.text)) ? '\n\n' : ' '
  return { ...body, text: typeof body.text === 'string' ? text + gap + body.text : text, entities }
}

/** Teams shows three at most, and none beside an attachment. */
function suggesting(body: Outgoing, { suggestions, to }: Reply, isTeams: boolean): Outgoing {
  if (!suggestions || body.type !== 'message' || (isTeams && (body.attachments as unknown[])?.length)) return body
  const offered = isTeams ? suggestions.slice(0, MAX_TEAMS_SUGGESTIONS) : suggestions
  const actions = offered.map((value) => ({ type: 'imBack', title: value, value }))
  return { ...body, suggestedActions: { ...(to && { to: [to.id] }), actions } }
}

export function renderReply(reply: Reply, address: BotAddress): Rendered[] {
  const isTeams = address.channelId === TEAMS
  const messages = messagesOf(reply, isTeams)
  const [first, last] = [messages[0], messages.at(-1)]
  if (first && reply.stream) first.body.$stream = reply.stream as OpenStream
  if (first && reply.mentions && reply.to) first.body = mentioning(first.body, reply.to, isTeams)
  if (last) last.body = suggesting(last.body, reply, isTeams)
  if (reply.kind !== 'text' || !reply.ai) return messages
  return messages.map(({ body }) => ({ body: labelled(body, reply.citations, { rated: isTeams }), keepsId: isTeams }))
}
