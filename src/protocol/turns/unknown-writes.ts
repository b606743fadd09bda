// After a crash, so many other conversations may have written to a hosted bot's shared state that it no longer shows
// whether this turn did. The writes then become an unknown step, which an operator resolves like any other.
import { executionsIn } from '../../record/executions'
import { isOfActiveTurn, moveExecution } from '../calls/ledger'
import { addStep } from '../calls/steps'
import type { TurnDraft } from '../draft'
import { failTurn } from './failure'

const KEY = 'shared writes'
const WHY = 'After a crash, the shared state no longer showed whether this turn had saved its changes.'

export function failWithUnknownWrites(draft: TurnDraft): Promise<void> {
  const run = { replay: 'never', timeoutMs: 0, attempts: 1, step: { key: KEY } } as const
  const step = addStep(draft, { toolName: 'save shared state', input: null, run })
  moveExecution(draft, step, { status: 'unknown', error: WHY })
  return failTurn(draft, { code: 'step_outcome_unknown', detail: WHY })
}

/** For a turn that runs again because an operator asked for that. */
export function completeRetriedWrites(draft: TurnDraft): void {
  for (const step of executionsIn(draft.head, 'pending')) {
    if (step.run.step?.key === KEY && isOfActiveTurn(draft.head, step))
      moveExecution(draft, step, { status: 'completed' })
  }
}
