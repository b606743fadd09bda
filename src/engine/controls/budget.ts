// Whether a budget lets the running turn ask the model.
import { activeTurn } from '../../protocol/draft'
import { someoneWaits } from '../../protocol/hold'
import { holdForBudget } from '../../protocol/holds/outages'
import type { InputBody } from '../../record/head'
import { servesTask } from '../../record/tasks'
import type { Run } from '../run/run'
import { payerOf } from './meter'
import { LOOK_AGAIN_MS, type RunningTurn } from './running-turns'

/** Whose budget is used up. */
export type Whose = 'person' | 'app'

/** Waits until the running turn has a place among this instance's, and takes it. Or gives whose budget is used up. */
async function admit({ services, thread, signal }: Run, running: RunningTurn): Promise<Whose | undefined> {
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

/** Runs one step of the model. If a budget is used up, the turn is held or ended, or `step` is told so. */
export async function underBudget(
  run: Run,
  body: InputBody,
  step: (overBudget?: Whose) => Promise<void>,
): Promise<void> {
  const { controls, log } = run.services
  const { id: threadId, head } = run.thread
  const { input, modelSteps, turn } = activeTurn(run.thread)
  const isTaskOfRunningTurn = head.parent !== undefined && input.kind === 'message' && !servesTask(head)
  if (!controls.hasBudget || isTaskOfRunningTurn) return step()

  const running = { turn, payer: payerOf(input.user) }
  const whose = await admit(run, running)
  if (whose) {
    log('warn', 'budget.exhausted', { threadId, turn, whose })
    // Nobody can send a reminder, a schedule's prompt or a task again, so it waits for the budget.
    if (input.kind === 'prompt' || servesTask(head)) return run.proceed(holdForBudget)
    // If the turn brings only the outcome of a call, the model may still tell the user of it.
    const mayReport = input.executions !== undefined && !(input.kind === 'message' && asksMore(body))
    return mayReport ? step(whose) : run.endTurn({ kind: 'overBudget', whose })
  }
  try {
    await step()
  } finally {
    const { active } = run.thread.head
    controls.runningTurns.endStep(threadId, running, active?.turn === turn && active.modelSteps > modelSteps)
  }
}
