// How a handler's step starts. The handler is the author's own code, so nobody is asked to approve one.
import { addExecution, findExecution, hasStatus, roomLeft } from '../../record/executions'
import type { Execution, RunPlan, StoredExecution } from '../../record/head'
import { isDismissed } from '../children/thread-messages'
import { activeTurn, type TurnDraft } from '../draft'
import { assertNotStopped } from '../turns/stop'
import { moveExecution, turnOfSteps } from './ledger'

export interface StepPlan {
  toolName: string
  input: unknown
  run: RunPlan
}

/** Why a step was not stored: the thread has no room, or the request may be a repeat whose first run we cannot see. */
export type StepRefusal = 'full' | 'mayRepeat'

export function addStep(draft: TurnDraft, { toolName, input, run }: StepPlan): Execution {
  const fields = { turn: turnOfSteps(draft.head) ?? 0, toolName, requestedBy: activeTurn(draft).input.user }
  return addExecution(draft, { ...fields, input: draft.items.keep(input), run: structuredClone(run) })
}

/** `knownId` is the step's id if an earlier attempt has stored it. Gives nothing if the turn ends here. */
export async function startStep(
  draft: TurnDraft,
  plan: StepPlan,
  knownId: string | undefined,
): Promise<StoredExecution | StepRefusal | undefined> {
  const { head } = draft
  assertNotStopped(draft)
  if (knownId === undefined) {
    // A sub-agent that was dismissed gets here when an operator has settled a step that it had begun.
    if (isDismissed(head)) return void (activeTurn(draft).input.stop = 'user')
    if (roomLeft(head) <= 0) return 'full'
    const mayRepeat = head.ledger.doubts?.some(({ tool, lasting }) => tool === undefined && !lasting)
    if (mayRepeat && plan.run.replay !== 'readOnly') return 'mayRepeat'
  }
  const step = knownId === undefined ? addStep(draft, plan) : await findExecution(draft, knownId)
  if (hasStatus(step, 'pending')) moveExecution(draft, step, { status: 'inFlight' })
  return step
}
