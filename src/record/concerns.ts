// What a thread needs a person for, and the order in which an operator should see to it.
import { openExecutions, waitOf } from './calls'
import type { Head, OutboxEntry, OwedTurns, StoredExecution, UnansweredTurn } from './head'
import type { Concern } from './views'

/** `afterTurn` counts as failing from its fifth attempt, which begins after about half a minute. */
const FAILING_FROM = 5

/** What stops a thread comes first. Stored index entries hold these ranks, so a new kind shares the rank of an old one. */
const RANKS: Record<Concern['kind'], number> = {
  blockedCheckpoint: 0,
  stuckTask: 0,
  unknownExecution: 1,
  undeliveredReply: 2,
  unansweredTurn: 2,
  failingAfterTurn: 3,
  overdueOperation: 4,
  waitingApproval: 5,
}

export type StoredConcern = { since: number } & (
  | { kind: 'blockedCheckpoint'; missingTypes: string[] }
  | { kind: 'stuckTask'; problem: string }
  | { kind: 'unknownExecution' | 'waitingApproval' | 'overdueOperation'; execution: StoredExecution }
  | { kind: 'undeliveredReply'; entry: OutboxEntry<'undelivered'> }
  | { kind: 'unansweredTurn'; unanswered: UnansweredTurn }
  | { kind: 'failingAfterTurn'; owed: OwedTurns }
)

function concernOf(execution: StoredExecution): StoredConcern | undefined {
  const { kind, status, updatedAt: since } = execution
  if (status === 'unknown') return { kind: 'unknownExecution', since, execution }
  // A form is part of its task's usual course.
  if (status === 'awaitingApproval' && kind !== 'step') return { kind: 'waitingApproval', since, execution }
  const wait = waitOf(execution)
  return wait?.overdue ? { kind: 'overdueOperation', since: wait.deadline ?? since, execution } : undefined
}

/** The most urgent first: by rank, and then the oldest. */
export function concernsIn(head: Head): StoredConcern[] {
  const { work, outbox, inbox, afterTurn: owed } = head
  const { hold } = work
  const concerns = openExecutions(head).flatMap((execution) => concernOf(execution) ?? [])
  if (hold?.reason === 'missingTypes') {
    concerns.push({ kind: 'blockedCheckpoint', since: hold.since, missingTypes: hold.missingTypes })
  }
  if (hold?.reason === 'stuckTask') concerns.push({ kind: 'stuckTask', since: hold.since, problem: hold.problem })
  for (const entry of outbox.undelivered) concerns.push({ kind: 'undeliveredReply', since: entry.at, entry })
  for (const unanswered of inbox.unanswered ?? []) {
    concerns.push({ kind: 'unansweredTurn', since: unanswered.at, unanswered })
  }
  if (owed && owed.attempts >= FAILING_FROM) concerns.push({ kind: 'failingAfterTurn', since: owed.since, owed })
  return concerns.sort((a, b) => RANKS[a.kind] - RANKS[b.kind] || a.since - b.since)
}

export const needsAttention = (head: Head): boolean => concernsIn(head).length > 0

/** Whether something other than an execution waits for an operator. */
export const isStuck = (head: Head): boolean => concernsIn(head).some((concern) => !('execution' in concern))

/** Gives the rank and the time of the thread's most urgent concern, as a text that sorts in that order. */
export function urgencyOf(head: Head): string {
  const [first] = concernsIn(head)
  return first ? `${RANKS[first.kind]}${String(Math.floor(first.since)).padStart(13, '0')}` : ''
}
