// The one commit that closes a turn's journal, extends the history, leaves a checkpoint and fills the outbox.
import { executionsIn } from '../../record/executions'
import type { Reply, StoredState, TurnResult } from '../../record/head'
import { appendMessages, type DatedMessage } from '../../record/logs/history'
import { addEvent, closeTurn } from '../../record/logs/journal'
import { addCheckpoint } from '../../record/state/checkpoints'
import { markActive, noteUnlinked } from '../../record/thread'
import { liftHold } from '../../record/work'
import { abandon, announce, isOfActiveTurn } from '../calls/ledger'
import { reportToParent, takeFromChildren } from '../children/child-turns'
import { activeTurn, type TurnDraft } from '../draft'
import { addressed } from '../replies/addressing'
import { post } from '../replies/outbox'
import { oweAfterTurn } from './after-turn'
import { shownIn } from './shown'
import { applyPatches, stateOf } from './turn-state'

export interface TurnEnding extends TurnResult {
  messages?: DatedMessage[]
  state?: StoredState | undefined
}

export function textsOf(replies: Reply[]): string[] {
  const textOf = (reply: Reply): unknown =>
    reply.kind === 'activity' ? (reply.activity as { text?: unknown }).text : reply.kind === 'text' && reply.text
  return replies.map(textOf).filter((text): text is string => typeof text === 'string' && text !== '')
}

export function addTextEvents(draft: TurnDraft, texts: string[]): void {
  for (const text of texts) if (text !== '') addEvent(draft, activeTurn(draft).turn, { type: 'text', text })
}

/** What was still to run never will, unless an operator asked for it too late for this turn. */
export function abandonPending(draft: TurnDraft): void {
  for (const execution of executionsIn(draft.head, 'pending')) {
    if (!isOfActiveTurn(draft.head, execution) || execution.retriedDuring === activeTurn(draft).turn) continue
    abandon(draft, execution, 'Its turn ended before it could finish.')
  }
}

export async function finishTurn(draft: TurnDraft, ending: TurnEnding, failed = false): Promise<void> {
  const { head, items, now } = draft
  const active = activeTurn(draft)
  const { turn, input, usage } = active
  const body = await items.load(input.body)
  const { meta, messages: given, replyTo, sendsReplies } = body
  abandonPending(draft)
  const retries = executionsIn(head, 'pending').filter(({ retriedDuring }) => retriedDuring === turn)
  if (active.status === 'calling') await applyPatches(draft, active)

  await takeFromChildren(draft, active)
  const replies = [...ending.replies]
  for (const { reply, approvers } of active.cards) if (!approvers) replies.push(await items.load(reply))
  const waits = input.deadline !== undefined
  if (head.parent) await reportToParent(draft, active, replies, failed)
  else if ((!waits || sendsReplies) && head.chat.address)
    post(draft, turn, addressed(head, active, body, replies), { kind: 'replies', replyTo })
  for (const { reply, approvers: { threadIds = [], executionId = '' } = {} } of active.cards) {
    for (const destination of threadIds)
      post(draft, turn, [await items.load(reply)], { kind: 'request', destination, executionId })
  }

  const status = failed ? 'failed' : 'completed'
  addEvent(draft, turn, { type: 'turnEnd', status, usage, ...(input.stop && { stopped: input.stop }) })
  const answered = waits || meta !== undefined
  const answer = answered ? items.keep({ replies, result: ending.result, meta, acceptedAt: input.at }) : undefined
  const shown = shownIn(replies)
  await closeTurn(draft, turn, {
    ...(answer && { input: input.key, answer, body: given && input.body, files: given && input.files }),
    ...(shown && { shown: items.keep(shown) }),
  })
  appendMessages(draft, ending.messages ?? [])
  addCheckpoint(draft, ending.state ?? stateOf(head), turn)
  for (const { message } of active.personal ?? []) items.discard(message)
  if (active.personal || 'item' in input.body || active.messages.links.length > 0) noteUnlinked(draft)
  markActive(draft)
  head.journal.lastTurnFailed = failed || undefined
  head.active = undefined
  liftHold(head, 'model', 'budget', 'unreadableValue')
  if (draft.rules.hasAfterTurn) oweAfterTurn(draft, turn)
  for (const execution of retries) announce(draft, execution)
  draft.report('turn.finished', { turn, status, stopped: input.stop, durationMs: now - active.startedAt, ...usage })
}
