// The order in which an operator should see to things: what stops a thread first, and the oldest of each kind first.
import { waitOf } from '../executions'
import type { Head, StoredExecution } from '../head'
import type { Concern } from '../views'
import { concernOf, isFailing } from '../work'

const KINDS: string[] = [
  'blockedCheckpoint',
  'unknownExecution',
  'undeliveredReply',
  'failingAfterTurn',
  'overdueOperation',
  'waitingApproval',
]

/** Sorts as text. */
export function urgency(kind: Concern['kind'], since: number): string {
  return `${KINDS.indexOf(kind)}${String(Math.floor(since)).padStart(13, '0')}`
}

export function concernSince(execution: StoredExecution): number {
  return waitOf(execution)?.dueAt ?? execution.updatedAt
}

/** That of the thread's most urgent concern. */
export function urgencyOf({ afterTurn, work, outbox, ledger }: Head): string {
  const all = [
    work.blocked && urgency('blockedCheckpoint', work.blocked.since),
    ...(isFailing(afterTurn) ? [urgency('failingAfterTurn', afterTurn.since)] : []),
    ...outbox.undelivered.map(({ at }) => urgency('undeliveredReply', at)),
    ...ledger.open.map((execution) => {
      const kind = concernOf(execution)
      return kind && urgency(kind, concernSince(execution))
    }),
  ]
  return all.filter((one) => one !== undefined).sort()[0] ?? ''
}
