// After a crash, so many other conversations may have written to a hosted bot's shared state that it no longer shows
// whether this turn did. The writes then become an unknown step, which an operator resolves like any other.
import { moveCall } from '../calls/ledger'
import { addStep } from '../calls/steps'
import type { TurnDraft } from '../draft'
import { endTurn, SHARED_WRITES } from './ending'

const WHY = 'After a crash, the shared state no longer showed whether this turn had saved its changes.'

export function failWithUnknownWrites(draft: TurnDraft): Promise<void> {
  const plan = { kind: 'step', stepKey: SHARED_WRITES, replay: 'never', timeoutMs: 0, attempts: 1 } as const
  const step = addStep(draft, { toolName: 'save shared state', ...plan })
  moveCall(draft, step, 'lose', { error: WHY })
  return endTurn(draft, { kind: 'failed', code: 'step_outcome_unknown', detail: WHY })
}
