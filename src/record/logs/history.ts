// History only grows within an edition, so a checkpoint names its history by edition and position alone.
import { loadMessages } from '../files'
import { emptyLog, type Entry, type StoredMessage } from '../head'
import { noteUnlinked, type Draft, type Thread } from '../thread'
import type { Message } from '../views'
import { addRecord } from './journal'
import { readLog, seal } from './segment-log'

export type DatedMessage = Pick<Entry<StoredMessage>, 'data'> & { at?: number }

export function appendMessages({ head, now }: Draft, messages: DatedMessage[]): void {
  for (const { data, at = now } of messages) head.history.log.tail.push({ position: ++head.history.position, at, data })
}

/** Begins a new edition. The old one stays for as long as checkpoints need it. */
export function replaceHistory(draft: Draft, messages: DatedMessage[]): void {
  const { head, items, now } = draft
  if (head.checkpoint?.edition === head.history.edition) {
    seal(items, head.history.log, 0)
    head.checkpoint.replaced = head.history.log
    const record = { kind: 'history', edition: head.history.edition, messages: head.history.log } as const
    addRecord(draft, head.checkpoint.turn, record, Math.max(now, head.checkpoint.at))
  } else if (head.history.log.links.length > 0) {
    noteUnlinked(draft)
  }
  head.history.edition++
  head.history.log = emptyLog()
  head.history.uncountedTokens = head.history.summaryWithheld = head.history.omitted = undefined
  appendMessages(draft, messages)
}

export async function readHistory({ head, items }: Thread): Promise<Message[]> {
  return loadMessages(items, await readLog(items, head.history.log))
}
