// How an execution starts and ends, and how the agent comes to hear of it.
import { executionsIn, findExecution, isSettled, openCalls, readExecutions, waitOf } from '../../record/executions'
import type {
  ActiveTurn,
  Execution,
  ExecutionState,
  Head,
  Input,
  StoredExecution,
  StoredOutcome,
} from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import type { Thread } from '../../record/thread'
import { postDismissal } from '../children/thread-messages'
import type { TurnDraft } from '../draft'
import { ownInput } from '../inputs/inbox'
import { move } from '../moves'
import { closeCopies } from '../replies/card-copies'
import { effectOf } from './effects'

/** A status with its fields, less the time, which the move adds. */
type NextState = Exclude<ExecutionState, { finishedAt: number }> | StoredOutcome | { status: 'denied' }

/** The turn whose steps a handler's run uses: its own, unless it runs again after an operator's resolution. */
export function turnOfSteps({ active }: Head): number | undefined {
  return active && (active.input.stepsOf ?? active.turn)
}

/** Whether the running turn will itself report how the execution stands. */
export function isOfActiveTurn(head: Head, { id, turn, run }: StoredExecution): boolean {
  return run?.step ? turn === turnOfSteps(head) : openCalls(head).some(({ executionId }) => executionId === id)
}

/** Its calls or steps, and the earlier ones that it reports. */
export async function executionsOfTurn(draft: Thread, { input, turn }: ActiveTurn): Promise<Execution[]> {
  const reported = await Promise.all((input.executions ?? []).map((id) => findExecution(draft, id)))
  const steps = input.stepsOf ?? turn
  return [...reported, ...(await readExecutions(draft, steps, steps))].filter((one) => one?.run !== undefined)
}

/** The claim is outside the thread, so the head keeps a list of those to free until a worker has done it. */
export function freeOnceKey({ head: { ledger } }: Pick<TurnDraft, 'head'>, { id: callId, run }: Execution): void {
  if (run.once) (ledger.toFree ??= []).push({ id: run.once.id, callId })
}

/** Moves an execution, and writes down what goes with that: its times, its attempts and the turn's event. */
export function moveExecution(draft: TurnDraft, execution: Execution, next: NextState): void {
  const { head, now } = draft
  const { active } = head
  const { id: executionId, toolName, run } = execution
  const { status } = next
  if (execution.status === 'awaitingApproval') closeCopies(draft, execution)
  move(execution, { ...next, ...(isSettled(status) && { finishedAt: now }) } as ExecutionState)
  execution.updatedAt = now
  if (isSettled(status)) postDismissal(draft, execution)
  if (isSettled(status) && effectOf(execution) === 'nothing') freeOnceKey(draft, execution)
  if (status === 'inFlight') {
    execution.startedAt ??= now
    run.attempts++
  }
  if (run.step) run.step.order = status === 'inFlight' ? undefined : (run.step.order ?? head.journal.sequence)
  if (status === 'unknown') {
    run.inDoubt = true
    draft.report('execution.unknown', { executionId, toolName })
    if (run.step && active) run.step.input = { kind: active.input.kind, body: active.input.body }
  }
  if (!active || !isOfActiveTurn(head, execution) || status === 'pending' || status === 'awaitingApproval') return
  const names = { executionId, toolName }
  addEvent(
    draft,
    active.turn,
    status === 'inFlight' ? { type: 'toolStart', ...names } : { type: 'toolEnd', ...names, status },
  )
}

export const asksSomeone = (execution: StoredExecution): boolean =>
  execution.status === 'awaitingApproval' || waitOf(execution)?.for === 'signIn'

/** A sub-agent tells of its own effects, so this is never true of its call. */
export const isInDoubt = (call: Execution): boolean => !call.run.child && effectOf(call) === 'unknown'

/** Ends one that will not run now. If it was to run again, it is as uncertain as it was before. */
export function abandon(draft: TurnDraft, execution: Execution, error: string): void {
  const { inDoubt, child } = execution.run
  if (!inDoubt || child) moveExecution(draft, execution, { status: 'failed', error })
  else if (execution.status !== 'unknown') moveExecution(draft, execution, { status: 'unknown' })
}

/** The tool was never called, so this was no attempt. */
export function uncountAttempt(execution: Execution): void {
  if (--execution.run.attempts === 0) execution.startedAt = undefined
}

/** An operation's outcome that overtook the tool takes the place of however the tool ends. False if none did. */
export function endWithEarlyOutcome(draft: TurnDraft, execution: Execution): boolean {
  if (execution.status !== 'inFlight' || !execution.early) return false
  execution.resolvedBy = 'operation'
  moveExecution(draft, execution, execution.early)
  return true
}

/** Has a call run again whose end was not seen. */
export function runAgain(draft: TurnDraft, execution: Execution): void {
  const { run } = execution
  if (run.replay === 'safe' && !run.child) run.inDoubt = true
  moveExecution(draft, execution, { status: 'pending' })
}

/** Nothing runs now, so whatever is still in flight has lost its result. */
export function interruptAll(draft: TurnDraft): void {
  for (const execution of executionsIn(draft.head, 'inFlight')) {
    if (endWithEarlyOutcome(draft, execution)) continue
    if (execution.run.replay === 'never') moveExecution(draft, execution, { status: 'unknown' })
    else runAgain(draft, execution)
  }
}

/** Queues a turn for an execution that changed outside its own. Gives the input that will report it, if one will. */
export function announce(draft: TurnDraft, execution: StoredExecution): Input | undefined {
  const { head } = draft
  const { id, run, turn, toolName, displayName = toolName, requestedBy: user } = execution
  if (!run || isOfActiveTurn(head, execution)) return undefined
  if (run.step) {
    // A handler that went on without its step is run again only if the step itself must.
    const wanted = run.step.endedTurn === true || execution.status === 'pending'
    if (wanted && run.step.input && !head.inbox.waiting.some(({ stepsOf }) => stepsOf === turn)) {
      head.inbox.waiting.push({ key: '', at: draft.now, ...run.step.input, user, stepsOf: turn })
    }
    run.step.endedTurn = undefined
    return undefined
  }
  let input = head.inbox.waiting.find(({ executions }) => executions?.includes(id))
  if (!input) {
    input = ownInput(draft, { text: `News of ${displayName}` }, { kind: 'execution', user, executions: [id] })
    head.inbox.waiting.push(input)
  }
  return input
}
