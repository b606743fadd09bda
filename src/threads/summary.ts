import { shownIn, textsOf } from '../agent/activities'
import { concernsIn, type StoredConcern } from '../record/concerns'
import { executionView } from '../record/executions'
import type { ParentLink } from '../record/head'
import { statusOf } from '../record/indexes/status'
import { isoTime, type Thread } from '../record/thread'
import type { Concern, StateTypes, ThreadSummary } from '../record/views'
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

async function concernView(thread: Thread, concern: StoredConcern, types: StateTypes): Promise<Concern> {
  const { head, items } = thread
  const { kind } = concern
  const since = isoTime(concern.since)
  switch (kind) {
    case 'blockedCheckpoint': {
      const checkpointId = head.checkpoint?.id ?? ''
      return { kind, since, checkpointId, missingTypes: concern.missingTypes, ...(await blockageOf(thread, types)) }
    }
    case 'stuckTask':
      return { kind, since, problem: concern.problem }
    case 'undeliveredReply': {
      const { id: replyId, turn, reason } = concern.entry
      const replies = await items.load(concern.entry.replies)
      const text = shorten(textsOf(replies).join('\n\n'), SHOWN_LENGTH)
      const attachments = shownIn(replies)?.attachments
      return { kind, since, replyId, turn, reason, text, ...(attachments && { attachments }) }
    }
    case 'unansweredTurn': {
      const { turn, reason, input } = concern.unanswered
      return { kind, since, turn, reason, text: shorten((await items.load(input.body)).text, SHOWN_LENGTH) }
    }
    case 'failingAfterTurn': {
      const { first: turn, attempts, reason = '' } = concern.owed
      return { kind, since, turn, attempts, reason }
    }
    default:
      return { kind, since, execution: await executionView(thread, concern.execution) }
  }
}

/** The most urgent first. */
export async function concernsOf(thread: Thread, types: StateTypes): Promise<Concern[]> {
  const views: Concern[] = []
  for (const concern of concernsIn(thread.head)) views.push(await concernView(thread, concern, types))
  return views
}
