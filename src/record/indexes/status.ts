import { isSettled, openExecutions } from '../calls'
import { concernsIn } from '../concerns'
import type { Head, StoredExecution } from '../head'
import type { ThreadSummary } from '../views'

export type ThreadStatus = ThreadSummary['status']

const isTroubled = (head: Head): boolean => concernsIn(head).some(({ kind }) => kind !== 'waitingApproval')

/** The engine's calls are pending or in flight only while it runs a turn. */
const outlastsTurn = ({ status, kind }: StoredExecution): boolean =>
  !isSettled(status) && (kind === 'external' || (status !== 'pending' && status !== 'inFlight'))

/** The status that the thread has once it stops running. A plain turn does not change it, so it can be indexed. */
export function restingStatus(head: Head): Exclude<ThreadStatus, 'running'> {
  if (isTroubled(head) || head.journal.lastTurnFailed) return 'trouble'
  return head.inbox.reminders.length > 0 || openExecutions(head).some(outlastsTurn) ? 'waiting' : 'idle'
}

export function statusOf(head: Head): ThreadStatus {
  const runs = head.active !== undefined || head.inbox.waiting.length > 0 || head.outbox.unsent.length > 0
  return runs && !isTroubled(head) ? 'running' : restingStatus(head)
}
