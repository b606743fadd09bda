// The order in which an operator should see to things: what stops a thread first, and the oldest of each kind first.
import { openExecutions, waitOf } from '../calls'
import type { Head, StoredExecution } from '../head'
import type { Concern } from '../views'
import { concernOf, holdOf, isFailing } from '../work'

const KINDS: string[] = [
  'blockedCheckpoint',
  'unknownExecution',
  'undeliveredReply',
  'failingAfterTurn',
  'overdueOperation',
  'waitingApproval',
]

const SHARED_RANKS: Record<string, string> = { unansweredTurn: 'undeliveredReply', stuckTask: 'blockedCheckpoint' }

/** Sorts as text. Stored index entries hold these ranks, so a new kind shares the rank of an old one. */
export function urgency(kind: Concern['kind'], since: number): string {
  const rank = KINDS.indexOf(SHARED_RANKS[kind] ?? kind)
  return `${rank}${String(Math.floor(since)).padStart(13, '0')}`
}

export function concernSince(execution: StoredExecution): number {
  const wait = waitOf(execution)
  return (wait?.overdue ? wait.deadline : undefined) ?? execution.updatedAt
}

/** Gives the urgency of the thread's most urgent concern. */
export function urgencyOf(head: Head): string {
  const { afterTurn, inbox, outbox } = head
  const blocked = holdOf(head, 'missingTypes') ?? holdOf(head, 'stuckTask')
  const all = [
    blocked && urgency('blockedCheckpoint', blocked.since),
    ...(inbox.unanswered ?? []).map(({ at }) => urgency('unansweredTurn', at)),
    ...(isFailing(afterTurn) ? [urgency('failingAfterTurn', afterTurn.since)] : []),
    ...outbox.undelivered.map(({ at }) => urgency('undeliveredReply', at)),
    ...openExecutions(head).map((execution) => {
      const kind = concernOf(execution)
      return kind && urgency(kind, concernSince(execution))
    }),
  ]
  return all.filter((one) => one !== undefined).sort()[0] ?? ''
}
