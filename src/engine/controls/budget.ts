// Whether a budget lets the running turn ask the model.
import { activeTurn } from '../../protocol/draft'
import { someoneWaits } from '../../protocol/hold'
import type { InputBody } from '../../record/head'
import { servesTask } from '../../record/tasks'
import type { Run } from '../run/run'
import { payerOf } from './meter'
import { LOOK_AGAIN_MS, type RunningTurn } from './running-turns'

export interface OverBudget {
  whose: 'person' | 'app'
  /** The turn brings only the outcome of a call. The model may tell the user of it, and may start nothing new. */
  mayReport: boolean
}

/** Waits until the running turn has a place among this instance's, and takes it. Or gives whose budget is used up. */
async function admit(
  { services, thread, signal }: Run,
  running: RunningTurn,
): Promise<OverBudget['whose'] | undefined> {
  const { clock, contextTokens, controls } = services
  const { input, modelSteps } = activeTurn(thread)
  // A turn that has begun to call tools may finish: the user must hear what was done.
  while (modelSteps === 0) {
    const left = await controls.meter.left(input.user)
    if (left.person <= 0) return 'person'
    if (left.app <= 0) return 'app'
    if (controls.runningTurns.hasRoom(running.payer, left, contextTokens, someoneWaits(thread.head))) break
    await clock.sleep(LOOK_AGAIN_MS, signal)
    signal.throwIfAborted()
  }
  controls.runningTurns.beginStep(thread.id, running)
  return undefined
}

/** Whatever comes with a decision, even as its reason, is a new question. */
const asksMore = ({ text, messages, userInstructions, output }: InputBody): boolean =>
  Boolean(text || messages || userInstructions || output)

/** Runs one step of the model. `step` is told if a budget is used up. */
export async function underBudget(
  run: Run,
  body: InputBody,
  step: (refusal: OverBudget | undefined) => Promise<void>,
): Promise<void> {
  const { controls, log } = run.services
  const { id: threadId, head } = run.thread
  const { input, modelSteps, turn } = activeTurn(run.thread)
  const isTaskOfRunningTurn = head.parent !== undefined && input.kind === 'message' && !servesTask(head)
  if (!controls.hasBudget || isTaskOfRunningTurn) return step(undefined)

  const running = { turn, payer: payerOf(input.user) }
  const whose = await admit(run, running)
  if (whose) {
    log('warn', 'budget.exhausted', { threadId, turn, whose })
    const mayReport = input.executions !== undefined && !(input.kind === 'message' && asksMore(body))
    return step({ whose, mayReport })
  }
  try {
    await step(undefined)
  } finally {
    const { active } = run.thread.head
    controls.runningTurns.endStep(threadId, running, active?.turn === turn && active.modelSteps > modelSteps)
  }
}
