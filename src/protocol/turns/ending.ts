// Every turn ends in `endTurn`. One commit closes its journal, extends the history, leaves a checkpoint and fills the outbox.
import { cardActivity, shownIn, textsOf } from '../../agent/activities'
import { callsIn, openCall } from '../../record/calls'
import type { ActiveTurn, Call, InputBody, Reply } from '../../record/head'
import { appendMessages, replaceHistory, type DatedMessage } from '../../record/logs/history'
import { addEvent, closeTurn } from '../../record/logs/journal'
import { readLog } from '../../record/logs/segment-log'
import { isOfChannel } from '../../record/names'
import { addCheckpoint } from '../../record/state/checkpoints'
import { runsWorkflow } from '../../record/tasks'
import { markActive, noteUnlinked, rootIdOf } from '../../record/thread'
import { liftHold } from '../../record/work'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import { abandon, isOfActiveTurn, moveCall, ownCallsOfTurn } from '../calls/ledger'
import { reportToParent, takeFromChildren } from '../children/child-turns'
import { activeTurn, type TurnDraft } from '../draft'
import { sendCopies } from '../replies/card-copies'
import { addressed, post } from '../replies/outbox'
import { unlessUnchecked } from '../replies/sent-files'
import { afterTaskTurn } from '../tasks/task'
import { queueResultTurn } from '../waits'
import { oweAfterTurn } from './after-turn'
import { awaitUnknownSteps, closeFailed } from './failure'
import { recordStep, type ModelStep } from './model-steps'
import type { Closing, TurnOutcome } from './outcome'
import { addTurnMessage, turnMessages } from './prompt'
import { closeStopped } from './stopped-turn'
import { effectsToTell } from './tell-effects'
import { applyPatches, keepChanged, stateOf } from './turn-state'

/** The key of the step that stands for a hosted bot's writes outside its thread: see shared-writes.ts. */
export const SHARED_WRITES = 'shared writes'

/** What the worker knows beside the outcome. It counts even if a stop takes the outcome's place. */
interface Progress {
  /** The model's last step, whose tokens have been spent. */
  step?: ModelStep
  /** `beforeTurn` has let the turn's message through. */
  isScreened?: boolean
}

export type TurnEnd = TurnOutcome & Progress

/** Ends the running turn. A stop that got in first wins, even if the caller has not heard of it. */
export async function endTurn(draft: TurnDraft, given: TurnEnd): Promise<void> {
  const { head, now } = draft
  const active = activeTurn(draft)
  const { turn, input, usage } = active
  const outcome: TurnOutcome = input.stop ? { kind: 'stopped' } : given
  if (given.step) recordStep(draft, given.step)
  // A workflow's steps outlast its turns, and it speaks only through `flow`.
  const isWorkflow = runsWorkflow(head) && outcome.kind !== 'said'
  const retries = runsWorkflow(head) ? [] : endPendingCalls(draft, outcome)

  const closing = await closingOf(draft, active, outcome, given)
  const status = outcome.kind === 'failed' ? 'failed' : 'completed'
  for (const text of closing.texts ?? textsOf(closing.replies)) addEvent(draft, turn, { type: 'text', text })
  if (active.status === 'calling') await applyPatches(draft, active)
  await takeFromChildren(draft, active)
  const body = await draft.items.load(input.body)
  const replies = await postReplies(draft, active, body, isWorkflow ? [] : closing.replies, status === 'failed')
  addEvent(draft, turn, { type: 'turnEnd', status, usage, ...(input.stop && { stopped: input.stop }) })
  await store(draft, active, body, { ...closing, replies })

  head.journal.lastTurnFailed = status === 'failed' || undefined
  head.active = undefined
  liftHold(head, 'model', 'budget', 'unreadableValue')
  if (draft.rules.hasAfterTurn) oweAfterTurn(draft, turn)
  for (const execution of retries) queueResultTurn(draft, execution)
  if (outcome.kind === 'failed') await awaitUnknownSteps(draft, active, outcome)
  afterTaskTurn(draft, outcome, closing.replies)
  draft.report('turn.finished', { turn, status, stopped: input.stop, durationMs: now - active.startedAt, ...usage })
}

/** What was still to run never will. Gives the calls that an operator asked for again, too late for this turn. */
function endPendingCalls(draft: TurnDraft, { kind }: TurnOutcome): Call[] {
  const isRetry = ({ retriedDuring }: { retriedDuring?: number }): boolean => retriedDuring === activeTurn(draft).turn
  for (const call of callsIn(draft.head, 'pending').filter((one) => isOfActiveTurn(draft.head, one))) {
    if (kind === 'hosted' && call.kind === 'step' && call.stepKey === SHARED_WRITES) moveCall(draft, call, 'complete')
    else if (!isRetry(call)) abandon(draft, call, forModel.CALL_OUTLIVED_TURN)
  }
  return callsIn(draft.head, 'pending').filter(isRetry)
}

const asMessages = (replies: Reply[]): DatedMessage[] =>
  textsOf(replies).map((content) => ({ data: { role: 'assistant', content } }))

/** The person's message may be the very thing that must be kept from the model, so it stays out of the history. */
async function withoutModel({ items }: TurnDraft, { messages }: ActiveTurn, replies: Reply[]): Promise<Closing> {
  const earlier = await readLog(items, messages)
  return { replies, messages: [...earlier, { data: forModel.ANSWERED_WITHOUT_YOU }, ...asMessages(replies)] }
}

async function closingOf(
  draft: TurnDraft,
  active: ActiveTurn,
  outcome: TurnOutcome,
  known: Progress,
): Promise<Closing> {
  switch (outcome.kind) {
    case 'answered':
      for (const message of outcome.messages) addTurnMessage(draft, active, message)
      return { ...outcome, messages: await turnMessages(draft, active) }
    case 'handled': {
      const { replies, state, history } = outcome
      if (history === 'cleared') replaceHistory(draft, [])
      const messages = history === 'extended' ? [...(await turnMessages(draft, active)), ...asMessages(replies)] : []
      return { replies, messages, state: keepChanged(draft, state) }
    }
    case 'hosted':
      return { ...outcome, state: outcome.stored ?? keepChanged(draft, outcome.state) }
    case 'intercepted':
      return withoutModel(draft, active, outcome.replies)
    case 'overBudget': {
      // A call that was approved together with the question has run all the same.
      const effects = effectsToTell(await ownCallsOfTurn(draft, active), active.input.executions)
      return withoutModel(draft, active, [{ kind: 'text', text: forPeople.overBudget(outcome.whose, effects) }])
    }
    case 'said': {
      const { text, card } = outcome
      const replies: Reply[] = text === '' && card ? [] : [{ kind: 'text', text }]
      const messages = [...asMessages(replies), ...(card ? [{ data: forModel.wasShown([card]) }] : [])]
      if (card) replies.push({ kind: 'activity', activity: cardActivity(card) })
      return { replies, messages: draft.rules.hosted ? [] : messages }
    }
    case 'silent':
    case 'waiting':
      return { replies: [] }
    case 'failed':
      return closeFailed(draft, active, outcome)
    case 'stopped':
      return closeStopped(draft, active, known.isScreened)
  }
}

/** Puts the replies and the turn's cards into the outbox. Gives those that are for the thread's own conversation. */
async function postReplies(
  draft: TurnDraft,
  active: ActiveTurn,
  body: InputBody,
  words: Reply[],
  failed: boolean,
): Promise<Reply[]> {
  const { head, items } = draft
  const { turn, input, cards } = active
  const replies = [...words]
  for (const { reply, approvers } of cards)
    if (!approvers) replies.push(unlessUnchecked(draft, await items.load(reply)))
  const goesToChannel = input.deadline === undefined || body.sendsReplies
  if (head.parent) await reportToParent(draft, active, replies, failed)
  else if (goesToChannel && head.chat.address)
    post(draft, turn, addressed(head, active, body, replies), { kind: 'replies', replyTo: body.replyTo })
  for (const { reply, approvers: { threadIds = [], executionId = '' } = {} } of cards) {
    for (const destination of threadIds)
      post(draft, turn, [await items.load(reply)], { kind: 'request', destination, executionId })
    // The card that others decide on is elsewhere, so the asker gets one with which to withdraw the request.
    const call = draft.rules.offersWithdrawal && head.chat.address && openCall(head, executionId)
    if (call && call.status === 'awaitingApproval' && call.requestedBy)
      sendCopies(draft, call, 'asker', [rootIdOf(draft)])
  }
  return replies
}

/** Closes the turn's journal, with the answer if a caller will read it, and stores the history and the state. */
async function store(draft: TurnDraft, active: ActiveTurn, body: InputBody, closing: Closing): Promise<void> {
  const { head, items } = draft
  const { turn, input, personal } = active
  const { meta, messages: given } = body
  const { replies, result, messages = [], state = stateOf(head) } = closing
  const isRead = (input.deadline ?? head.task?.conversation) !== undefined || meta !== undefined
  // A web chat also shows the turns that no caller began, such as a late result's, with their files and requests.
  const isKept = isRead || isOfChannel(draft.id, 'chat')
  const shown = shownIn(replies)
  const { version } = draft.rules
  await closeTurn(draft, turn, {
    ...((version ?? active.provenance) && { provenance: { version, ...active.provenance } }),
    ...(isKept && { answer: items.keep({ replies, result, meta }) }),
    ...(isRead && { input: input.key, body: given && input.body, files: given && input.files }),
    ...(shown && { shown: items.keep(shown) }),
  })
  appendMessages(draft, messages)
  addCheckpoint(draft, state, turn)
  for (const { message } of personal ?? []) items.discard(message)
  if (personal || 'item' in input.body || active.messages.links.length > 0) noteUnlinked(draft)
  markActive(draft)
}
