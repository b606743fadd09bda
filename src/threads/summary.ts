import { executionView, waitOf } from '../record/executions'
import { statusOf } from '../record/status'
import { isoTime, type Thread } from '../record/thread'
import type { Concern, ThreadSummary } from '../record/views'
import { concernOf } from '../record/work'

export function summaryOf({ id, head }: Thread): ThreadSummary {
  const { channelId, conversationId, user, title, isGroup = false } = head.chat.conversation ?? {}
  return {
    ...{ id, channelId, conversationId, user, title, isGroup },
    uninstalled: head.chat.uninstalled ?? false,
    createdAt: isoTime(head.life.createdAt),
    lastActivityAt: isoTime(head.life.activeAt),
    status: statusOf(head),
    turns: head.journal.lastTurn,
    sequence: head.journal.sequence,
    waitingInputs: head.inbox.waiting.length,
  }
}

export async function concernsOf(thread: Thread): Promise<Concern[]> {
  const {
    ledger,
    work: { blocked },
    checkpoint,
    outbox,
  } = thread.head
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
  for (const execution of ledger.open) {
    const kind = concernOf(execution)
    const since = isoTime(waitOf(execution)?.dueAt ?? execution.updatedAt)
    if (kind) concerns.push({ kind, since, execution: await executionView(thread, execution) })
  }
  for (const { id, turn, at, reason } of outbox.undelivered) {
    concerns.push({ kind: 'undeliveredReply', since: isoTime(at), replyId: id, turn, reason })
  }
  return concerns
}
