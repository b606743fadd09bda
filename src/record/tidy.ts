// What every commit does after its changes, to keep the head small and its bookkeeping true.
import { retireExecutions } from './executions'
import { oweIndexWrites } from './index-keys'
import { seal } from './segment-log'
import type { Draft } from './thread'
import { dueAt } from './work'

/** Every write carries the tails, and every seal is a write: these lengths balance the two. */
const TAIL_LENGTHS = { history: 2800, journal: 3000 }
/** While a reply waits, sealing would put a round trip before it. */
const HURRIED_TAIL_LENGTH = 12_000

export function tidy(draft: Draft, before: { accepted: number }, commitId: string): void {
  const { head, items, now } = draft
  retireExecutions(draft)

  for (const log of ['history', 'journal'] as const) {
    seal(items, head[log].log, head.outbox.unsent.length > 0 ? HURRIED_TAIL_LENGTH : TAIL_LENGTHS[log])
  }
  if (head.active) seal(items, head.active.messages, HURRIED_TAIL_LENGTH)
  for (const { events } of head.journal.open) seal(items, events, HURRIED_TAIL_LENGTH / head.journal.open.length)

  oweIndexWrites(head, commitId)

  const busy = dueAt(head) !== undefined
  const wakeUps = busy ? (head.work.wakeUps ?? []).filter((at) => at > now) : []
  head.work.wakeUps = wakeUps.length > 0 ? wakeUps : undefined
  head.work.busySince = busy ? (head.work.busySince ?? before.accepted + 1) : undefined
}
