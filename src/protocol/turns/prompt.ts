// The messages of a running turn, as the model gets them.
import { linkFiles } from '../../record/files'
import type { ActiveTurn, Input, InputBody, StoredMessage } from '../../record/head'
import type { DatedMessage } from '../../record/logs/history'
import { readLog, spanOf } from '../../record/logs/segment-log'
import type { Thread } from '../../record/thread'
import * as forModel from '../../words/for-model'
import { withoutMark } from '../../words/mark'
import type { TurnDraft } from '../draft'
import { isGuest } from '../inputs/address'

/** The messages with which an input opens its turn. */
function openingMessages({ head }: Thread, input: Input, body: InputBody): StoredMessage[] {
  if (body.messages) return linkFiles(body.messages, input.files)
  if (input.kind === 'prompt') return [forModel.notice(body.text)]
  const text = input.kind === 'message' ? forModel.spokenText(body, input.files) : ''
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
  for (const { body, files } of [...unscreenedOf(input), input])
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

/** The interrupted messages that enter the history together with this input. */
export function unscreenedOf(input: Input): Pick<Input, 'body' | 'files'>[] {
  return (input.kind === 'message' && input.unscreened) || []
}
