import { executionView, isSettled } from '../record/executions'
import type { Head } from '../record/head'
import { isoTime, type Thread } from '../record/thread'
import type { Concern, ThreadSummary } from '../record/views'
import { concernOf } from '../record/work'

function statusOf(head: Head): ThreadSummary['status'] {
  const troubled = head.executions.map(concernOf).some((concern) => concern && concern !== 'waitingApproval')
  if (troubled || head.blocked || head.undelivered.length > 0) return 'trouble'
  if (head.active || head.inbox.length > 0 || head.outbox.length > 0) return 'running'
  if (head.lastTurnFailed) return 'trouble'
  return head.reminders.length > 0 || head.executions.some(({ status }) => !isSettled(status)) ? 'waiting' : 'idle'
}

export function summaryOf({ id, head }: Thread): ThreadSummary {
  const { channelId, conversationId, user, isGroup = false } = head.conversation ?? {}
  return {
    ...{ id, channelId, conversationId, user, isGroup },
    uninstalled: head.uninstalled ?? false,
    createdAt: isoTime(head.createdAt),
    lastActivityAt: isoTime(head.activeAt),
    status: statusOf(head),
    turns: head.lastTurn,
    sequence: head.sequence,
    waitingInputs: head.inbox.length,
  }
}

export async function concernsOf(thread: Thread): Promise<Concern[]> {
  const { executions, blocked, checkpoint, undelivered } = thread.head
  const concerns: Concern[] = []
  if (blocked) {
    const { missingTypes, since } = blocked
    concerns.push({
      kind: 'blockedCheckpoint',
      since: isoTime(since),
      checkpointId: checkpoint?.id ?? '',
      missingTypes,
    })
  }
  for (const execution of executions) {
    const kind = concernOf(execution)
    const since = isoTime(execution.waiting?.dueAt ?? execution.updatedAt)
    if (kind) concerns.push({ kind, since, execution: await executionView(thread, execution) })
  }
  for (const { id, turn, at, reason } of undelivered) {
    concerns.push({ kind: 'undeliveredReply', since: isoTime(at), replyId: id, turn, reason })
  }
  return concerns
}
