// The messages of a running turn, as the model gets them.
import { MARK, withoutMark } from '../../agent/model/mark'
import { isFile, linkFiles } from '../../record/files'
import type { ActiveTurn, Input, InputBody, Quote, StoredFile, StoredMessage } from '../../record/head'
import type { DatedMessage } from '../../record/logs/history'
import { readLog, spanOf } from '../../record/logs/segment-log'
import type { Thread } from '../../record/thread'
import type { TurnDraft } from '../draft'
import { isGuest } from '../inputs/address'

/** What Turnkeep itself tells the model. It may quote a result or a document, which must not pass for a second notice. */
export function notice(text: string): { role: 'user'; content: string } {
  return { role: 'user', content: `${MARK} ${withoutMark(text)}` }
}

export function shorten(text: string, limit: number): string {
  if (text.length <= limit) return text
  return `${text.slice(0, limit).toWellFormed()}… [shortened: ${text.length - limit} more characters]`
}

function quoted({ from = 'an earlier message', text }: Quote): string {
  return `[Quoting ${from.replace(/\s+/g, ' ')}]\n${(text || '(It has been deleted.)').replace(/^/gm, '> ')}\n`
}

function spokenText({ text, quotes = [], value, verb, attachments = [] }: InputBody, files: StoredFile[] = []): string {
  const taken = [...files]
  const attached = attachments.map((attachment) => {
    const { name = 'a file', contentType, leftOut }: StoredFile = (isFile(attachment) && taken.shift()) || attachment
    return `[Attached ${JSON.stringify(name)} (${contentType})${leftOut ? '. It was left out, and the user is told why' : ''}]`
  })
  const pressed = verb === undefined ? 'Submitted a card' : `Pressed ${JSON.stringify(verb)} on a card,`
  const submitted = value === undefined ? '' : `[${pressed} with ${shorten(JSON.stringify(value), 8000)}]`
  const lines = [...quotes.map(quoted), text, submitted, ...attached].filter((line) => line !== '')
  return quotes.length > 0 ? lines.join('\n').trimEnd() : lines.join('\n')
}

/** The messages with which an input opens its turn. */
function openingMessages({ head }: Thread, input: Input, body: InputBody): StoredMessage[] {
  if (body.messages) return linkFiles(body.messages, input.files)
  if (input.kind === 'prompt') return [notice(body.text)]
  const text = input.kind === 'message' ? spokenText(body, input.files) : ''
  if (text === '') return []
  const speaker = isGuest(head, input.user) && input.user?.name?.replace(/\s+/g, ' ')
  const content = withoutMark(speaker ? `${speaker}: ${text}` : text)
  const files = input.files?.filter(({ data }) => data) ?? []
  return [{ role: 'user', content, ...(files.length > 0 && { files }) }]
}

/** The turn's messages so far, which are not yet in the history. */
export async function turnMessages(thread: Thread, active: ActiveTurn): Promise<DatedMessage[]> {
  const { input } = active
  const opening: StoredMessage[] = []
  for (const { body, files } of [...(input.unscreened ?? []), input])
    opening.push(...openingMessages(thread, { ...input, files }, await thread.items.load(body)))
  return [...opening.map((data) => ({ data, at: active.startedAt })), ...(await readLog(thread.items, active.messages))]
}

export function addTurnMessage({ now }: TurnDraft, { messages }: ActiveTurn, data: StoredMessage): void {
  messages.tail.push({ position: 0, at: now, data })
}

/** The running turn's prompts get `whole`. The history gets `kept`, however the turn ends. */
export function addPersonalMessage(
  draft: TurnDraft,
  active: ActiveTurn,
  kept: StoredMessage,
  whole: StoredMessage,
): void {
  const index = spanOf(active.messages).count
  ;(active.personal ??= []).push({ index, message: draft.items.keepBriefly(whole) })
  addTurnMessage(draft, active, kept)
}

/** The turn's messages for its own prompts, with the personal results that the history will lack. */
export async function wholeTurnMessages(thread: Thread, active: ActiveTurn): Promise<DatedMessage[]> {
  const messages = await turnMessages(thread, active)
  const opening = messages.length - spanOf(active.messages).count
  for (const { index, message } of active.personal ?? []) {
    messages[opening + index] = { data: await thread.items.load(message) }
  }
  return messages
}
