// One attempt at a step of a handler or of a workflow.
import { AsyncLocalStorage } from 'node:async_hooks'
import type { StepContext } from '../../agent/agent'
import { outcomeUnknown } from '../../agent/tools/outcome'
import { recordAttempt } from '../../protocol/calls/outcomes'
import type { Call } from '../../record/head'
import type { Run } from '../run/run'
import { attempt, type Action } from '../tools/attempt'
import { runStepFunction } from './step-values'

export type StepFunction = (context: StepContext) => unknown

const runningStepOf = new AsyncLocalStorage<object>()

/** Whether the caller runs inside the function of one of this owner's steps. */
export const isInsideStep = (owner: object): boolean => runningStepOf.getStore() === owner

/** `started` is in flight. `owner` stands for the run of the handler or workflow whose step it is. */
export function attemptStep(run: Run, owner: object, started: Call, work: StepFunction): Promise<Call | undefined> {
  const action: Action = (abortSignal) => {
    const context = { idempotencyKey: started.id, abortSignal, outcomeUnknown }
    return runStepFunction(() => runningStepOf.run(owner, work, context), run.services.types)
  }
  return attempt(run, started, action, (outcome) => run.save((draft) => recordAttempt(draft, started.id, outcome)))
}
