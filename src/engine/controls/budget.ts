// Whether a budget lets the running turn ask the model.
import { activeTurn } from '../../protocol/draft'
import type { InputBody } from '../../record/head'
import type { Run } from '../run'

const OVER_BUDGET = {
  person: 'You have used up your allowance for today. It begins anew at midnight UTC.',
  app: 'This agent has used up its allowance for today. It begins anew at midnight UTC.',
}

export interface Refusal {
  /** For the person. */
  text: string
  /** The turn brings only the outcome of a call. The model may tell the user of it, and may start nothing new. */
  mayReport: boolean
}

/** A turn that has begun to call tools may finish: the user must hear what was done. */
async function refusalFor({ services, thread }: Run, body: InputBody): Promise<Refusal | undefined> {
  const { input, modelSteps, turn } = activeTurn(thread)
  const isTaskOfRunningTurn = thread.head.parent !== undefined && input.kind === 'message'
  if (modelSteps > 0 || isTaskOfRunningTurn) return undefined
  const whose = await services.controls.meter.exhausted(input.user)
  if (!whose) return undefined
  services.log('warn', 'budget.exhausted', { threadId: thread.id, turn, whose })
  // Whatever comes with a decision, even as its reason, is a new question.
  const asksMore = input.kind === 'message' && Boolean(body.text || body.messages)
  return { text: OVER_BUDGET[whose], mayReport: input.executions !== undefined && !asksMore }
}

/** Runs one step of the model. `step` is told if a budget is used up. */
export async function underBudget(
  run: Run,
  body: InputBody,
  step: (refusal: Refusal | undefined) => Promise<void>,
): Promise<void> {
  return step(await refusalFor(run, body))
}
