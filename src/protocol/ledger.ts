// How an execution starts and ends, and how the agent comes to hear of it.
import type { TurnDraft } from '../engine/services'
import { setStatus } from '../record/executions'
import type { Head, Input, StoredExecution, StoredOutcome } from '../record/head'
import { addEvent } from '../record/journal'
import type { ExecutionStatus } from '../record/views'
import { ownInput } from './inbox'

/** The turn whose steps a handler's run uses: its own, unless it runs again after an operator's resolution. */
export function stepsTurn({ active }: Head): number | undefined {
  return active && (active.input.stepsOf ?? active.turn)
}

/** Whether the running turn will itself report how the execution stands. */
export function isOfActiveTurn(head: Head, { id, turn, run }: StoredExecution): boolean {
  return run?.step ? turn === stepsTurn(head) : (head.active?.calls.some((call) => call.executionId === id) ?? false)
}

export function inFlight(head: Head): StoredExecution[] {
  return head.executions.filter(({ status, run }) => run && status === 'inFlight')
}

export function moveTo(draft: TurnDraft, execution: StoredExecution, status: ExecutionStatus): void {
  const { active } = draft.head
  const { id: executionId, toolName, run } = execution
  setStatus(draft, execution, status)
  if (run && status === 'inFlight') run.attempts++
  if (run?.step) run.step.order = status === 'inFlight' ? undefined : (run.step.order ?? draft.head.sequence)
  if (status === 'unknown') {
    draft.report('execution.unknown', { executionId, toolName })
    if (run?.step && active) run.step.input = { kind: active.input.kind, body: active.input.body }
  }
  if (!active || !isOfActiveTurn(draft.head, execution) || status === 'pending') return
  const names = { executionId, toolName }
  addEvent(
    draft,
    active.turn,
    status === 'inFlight' ? { type: 'toolStart', ...names } : { type: 'toolEnd', ...names, status },
  )
}

export function settle(draft: TurnDraft, execution: StoredExecution, { status, result, error }: StoredOutcome): void {
  Object.assign(execution, { result, error })
  if (execution.run?.early) {
    execution.run.early = undefined
    execution.resolvedBy = 'operation'
  }
  moveTo(draft, execution, status)
}

/** For a worker that died or ran out of time in mid-call. */
export function interrupt(draft: TurnDraft, execution: StoredExecution, ifSafe: 'pending' | StoredOutcome): void {
  const { early, replay } = execution.run ?? {}
  if (early) settle(draft, execution, early)
  else if (replay !== 'safe') moveTo(draft, execution, 'unknown')
  else if (ifSafe === 'pending') moveTo(draft, execution, 'pending')
  else settle(draft, execution, ifSafe)
}

/** Queues a turn for an execution that changed outside its own. Gives the input that will report it, if one will. */
export function announce(draft: TurnDraft, execution: StoredExecution): Input | undefined {
  const { head } = draft
  const { id, run, turn, toolName, displayName = toolName, requestedBy: user } = execution
  if (!run || isOfActiveTurn(head, execution)) return undefined
  if (run.step) {
    // A handler that went on without its step is run again only if the step itself must.
    const wanted = run.step.endedTurn === true || execution.status === 'pending'
    if (wanted && run.step.input && !head.inbox.some(({ stepsOf }) => stepsOf === turn)) {
      head.inbox.push({ key: '', at: draft.now, ...run.step.input, user, stepsOf: turn })
    }
    run.step.endedTurn = undefined
    return undefined
  }
  let input = head.inbox.find(({ executions }) => executions?.includes(id))
  if (!input) {
    input = ownInput(draft, { text: `News of ${displayName}` }, { kind: 'execution', user, executions: [id] })
    head.inbox.push(input)
  }
  return input
}
