// What is written down when a call changes its status, and which turn a call belongs to.
import { callsIn, callsToReport, claimantOf, findCall, isSettled, namesOf, readCalls } from '../../record/calls'
import type { ActiveTurn, Call, CallPlan, Head, RunPlan, StoredOutcome } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { runsWorkflow } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import { postDismissal } from '../children/thread-messages'
import type { TurnDraft } from '../draft'
import { move, type FieldsAfter, type MoveEvent } from '../moves'
import { closeCopies } from '../replies/card-copies'
import { effectOf } from './effects'

/** The turn whose steps a handler's run uses: its own, unless it runs again after an operator's resolution. */
export function turnOfSteps({ active }: Head): number | undefined {
  return active && (active.input.stepsOf ?? active.turn)
}

/** Whether the running turn will itself report how the call stands. */
export function isOfActiveTurn(head: Head, { id, turn, kind }: Call): boolean {
  if (runsWorkflow(head)) return head.active !== undefined
  return kind === 'step'
    ? turn === turnOfSteps(head)
    : callsToReport(head).some(({ executionId }) => executionId === id)
}

/** The turn's calls or steps, and the earlier ones that it reports. */
export async function ownCallsOfTurn(draft: Thread, { input, turn }: ActiveTurn): Promise<Call[]> {
  const reported = await Promise.all((input.executions ?? []).map((id) => findCall(draft, id)))
  const steps = input.stepsOf ?? turn
  return [...reported, ...(await readCalls(draft, steps, steps))].filter((one) => one !== undefined)
}

/** The claim is outside the thread, so the head keeps a list of those to free until a worker has done it. */
export function freeOnceKey({ head: { ledger } }: Pick<TurnDraft, 'head'>, call: Call): void {
  if (call.kind === 'tool' && call.once)
    (ledger.toFree ??= []).push({ id: call.once.id, callId: claimantOf(call.id, call.once) })
}

/** A workflow is told of each outcome in this order. It is not told of a wait that the task's ending has withdrawn. */
function orderOutcome({ task }: Head, call: Call, event: MoveEvent): void {
  if (!task || call.kind === 'tool' || !isSettled(call.status) || (event === 'abandon' && task.ending)) return
  call.order = ++task.outcomes
}

/** Moves a call, and records what goes with that: its times, its attempts, the turn's event and its cards' edits. */
export function moveCall<Event extends MoveEvent>(
  draft: TurnDraft,
  call: Call,
  event: Event,
  ...fields: FieldsAfter<Event>
): void {
  const { head, now } = draft
  const { active } = head
  if (call.status === 'awaitingApproval') closeCopies(draft, call)
  // The detail of an operation is dropped here. If it is personal, its item must not wait for cleanup.
  if (call.status === 'waiting') draft.items.discard(call.result)
  move(call, event, ...fields)
  const { status } = call
  call.updatedAt = now
  if (isSettled(status)) {
    Object.assign(call, { finishedAt: now })
    postDismissal(draft, call)
    if (effectOf(call) === 'nothing') freeOnceKey(draft, call)
  } else if (status === 'inFlight') {
    call.startedAt ??= now
    call.attempts++
  } else if (status === 'unknown') {
    call.inDoubt = true
    draft.report('execution.unknown', namesOf(call))
    if (call.kind === 'step' && active) call.handlerInput = { kind: active.input.kind, body: active.input.body }
  }
  if (runsWorkflow(head)) orderOutcome(head, call, event)
  else if (call.kind === 'step') call.order = status === 'inFlight' ? undefined : (call.order ?? head.journal.sequence)
  if (!active || !isOfActiveTurn(head, call) || status === 'pending' || status === 'awaitingApproval') return
  if (status === 'inFlight') addEvent(draft, active.turn, { type: 'toolStart', ...namesOf(call) })
  else addEvent(draft, active.turn, { type: 'toolEnd', ...namesOf(call), status })
}

export function endCall(draft: TurnDraft, call: Call, outcome: StoredOutcome): void {
  if (outcome.status === 'completed') moveCall(draft, call, 'complete', outcome)
  else moveCall(draft, call, 'fail', outcome)
}

/** A sub-agent tells of its own effects, so this is never true of its call. */
export const isInDoubt = (call: Call): boolean => call.kind !== 'child' && effectOf(call) === 'unknown'

/** Ends a call that will not run now. If it was to run again, it is as uncertain as it was before. */
export function abandon(draft: TurnDraft, call: Call, error: string): void {
  if (!call.inDoubt || call.kind === 'child') moveCall(draft, call, 'abandon', { error })
  else if (call.status !== 'unknown') moveCall(draft, call, 'lose')
}

/** An outcome from outside that overtook the tool takes the place of however the tool ends. False if none did. */
export function endWithEarlyOutcome(draft: TurnDraft, call: Call): boolean {
  if (call.status !== 'inFlight' || !call.early) return false
  if (call.early.status === 'unknown') moveCall(draft, call, 'lose', call.early)
  else {
    call.resolvedBy = 'operation'
    endCall(draft, call, call.early)
  }
  return true
}

/** Has a call run again whose end was not seen. */
export function runAgain(draft: TurnDraft, call: Call): void {
  if (call.replay === 'safe' && call.kind !== 'child') call.inDoubt = true
  moveCall(draft, call, 'runAgain')
}

/** Of the build that stored the call and the one that runs it, the more careful counts. */
export function keepMoreCareful(call: Call, replay: RunPlan['replay']): void {
  if (call.replay !== 'never' && replay !== 'readOnly') call.replay = replay
}

/** Whether a call that may have acted is to run again as a safe one, although this build no longer says that it is. */
export function isNoLongerSafe(call: CallPlan<Call['kind']>, replay: RunPlan['replay']): boolean {
  const isRetriedUnasked = call.inDoubt === true && call.resolvedBy !== 'operator'
  return isRetriedUnasked && call.replay === 'safe' && replay === 'never'
}

/** No worker is running the thread's calls, so whatever is still in flight has lost its result. */
export function interruptAll(draft: TurnDraft): void {
  for (const call of callsIn(draft.head, 'inFlight')) {
    if (endWithEarlyOutcome(draft, call)) continue
    if (call.replay === 'never') moveCall(draft, call, 'lose')
    else runAgain(draft, call)
  }
}
