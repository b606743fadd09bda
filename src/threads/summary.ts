import { shownIn, textsOf } from '../agent/activities'
import { openExecutions } from '../record/calls'
import { executionView } from '../record/executions'
import type { ParentLink } from '../record/head'
import { statusOf } from '../record/indexes/status'
import { concernSince, urgency } from '../record/indexes/urgency'
import { isoTime, type Thread } from '../record/thread'
import type { Concern, StateTypes, ThreadSummary } from '../record/views'
import { concernOf, holdOf, isFailing } from '../record/work'
import { shorten } from '../words/shorten'
import { blockageOf } from './blockage'

/** Of an undelivered reply, or an unanswered input. Its turn has the whole. */
const SHOWN_LENGTH = 4000

function parentOf({ threadId, executionId, path }: ParentLink): ThreadSummary['parent'] {
  return { threadId, turn: parseInt(executionId, 10), executionId, agent: path.at(-1) ?? '' }
}

export function summaryOf({ id, head }: Thread): ThreadSummary {
  const { channelId, conversationId, user, title, isGroup = false } = head.chat.conversation ?? {}
  const { lastSubmitted } = head.inbox
  const { hold } = head.work
  return {
    ...{ id, channelId, conversationId, user, title, isGroup },
    uninstalled: head.chat.uninstalled ?? false,
    createdAt: isoTime(head.life.createdAt),
    lastActivityAt: isoTime(head.life.activeAt),
    status: statusOf(head),
    turns: head.journal.lastTurn,
    sequence: head.journal.sequence,
    waitingInputs: head.inbox.waiting.length,
    ...(hold && { hold: { reason: hold.reason, since: isoTime(hold.since), retryAt: isoTime(hold.retryAt) } }),
    ...(head.parent && { parent: parentOf(head.parent) }),
    ...(channelId === 'responses' &&
      lastSubmitted &&
      !head.parent && { lastResponseId: `resp_${id}_${lastSubmitted}` }),
  }
}

/** The most urgent first. */
export async function concernsOf(thread: Thread, types: StateTypes): Promise<Concern[]> {
  const { inbox, checkpoint, outbox } = thread.head
  const concerns: Concern[] = []
  const blocked = holdOf(thread.head, 'missingTypes')
  if (blocked) {
    const { missingTypes, since } = blocked
    concerns.push({
      kind: 'blockedCheckpoint',
      since: isoTime(since),
      checkpointId: checkpoint?.id ?? '',
      missingTypes,
      ...(await blockageOf(thread, types)),
    })
  }
  const stuck = holdOf(thread.head, 'stuckTask')
  if (stuck) concerns.push({ kind: 'stuckTask', since: isoTime(stuck.since), problem: stuck.problem })
  for (const execution of openExecutions(thread.head)) {
    const kind = concernOf(execution)
    const since = isoTime(concernSince(execution))
    if (kind) concerns.push({ kind, since, execution: await executionView(thread, execution) })
  }
  for (const { id, turn, at, reason, replies: stored } of outbox.undelivered) {
    const replies = await thread.items.load(stored)
    const text = shorten(textsOf(replies).join('\n\n'), SHOWN_LENGTH)
    const attachments = shownIn(replies)?.attachments
    concerns.push({
      kind: 'undeliveredReply',
      since: isoTime(at),
      replyId: id,
      turn,
      reason,
      text,
      ...(attachments && { attachments }),
    })
  }
  for (const { turn, at, reason, input } of inbox.unanswered ?? []) {
    const text = shorten((await thread.items.load(input.body)).text, SHOWN_LENGTH)
    concerns.push({ kind: 'unansweredTurn', since: isoTime(at), turn, reason, text })
  }
  const { afterTurn } = thread.head
  if (isFailing(afterTurn)) {
    const { first: turn, since, attempts, reason = '' } = afterTurn
    concerns.push({ kind: 'failingAfterTurn', since: isoTime(since), turn, attempts, reason })
  }
  const order = ({ kind, since }: Concern): string => urgency(kind, Date.parse(since))
  return concerns.sort((a, b) => order(a).localeCompare(order(b)))
}
