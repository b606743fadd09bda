// What a thread still has to do, and what it needs a person for.
import type { Head, StoredExecution } from './head'

/** No turn begins while this many parcels wait, so that a channel that is down cannot grow the head. */
const MAX_OUTBOX = 50

export function hasTurnToRun(head: Head): boolean {
  return head.active !== undefined || (head.inbox.length > 0 && head.outbox.length < MAX_OUTBOX)
}

/** When an execution's approval or sign-in expires, or its operation becomes overdue. */
export function executionTimer({ status, approval, waiting }: StoredExecution): number | undefined {
  if (status === 'awaitingApproval') return approval?.expiresAt
  return status === 'waiting' && !waiting?.overdue ? waiting?.dueAt : undefined
}

/** When a worker must next look at the thread. Undefined if it has no work. */
export function dueAt(head: Head): number | undefined {
  if (head.lease) return head.lease.until
  const times = [
    head.owed && 0,
    head.outbox[0] && (head.outbox[0].notBefore ?? 0),
    hasTurnToRun(head) ? (head.blocked?.retryAt ?? 0) : undefined,
    ...head.reminders.map(({ at }) => at),
    ...head.executions.map(executionTimer),
  ].filter((time) => time !== undefined)
  return times.length > 0 ? Math.min(...times) : undefined
}

export function concernOf({
  status,
  waiting,
}: StoredExecution): 'unknownExecution' | 'waitingApproval' | 'overdueOperation' | undefined {
  if (status === 'unknown') return 'unknownExecution'
  if (status === 'awaitingApproval') return 'waitingApproval'
  return status === 'waiting' && waiting?.overdue ? 'overdueOperation' : undefined
}

export function needsAttention(head: Head): boolean {
  return head.blocked !== undefined || head.undelivered.length > 0 || head.executions.some(concernOf)
}
