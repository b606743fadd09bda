// A hosted bot's writes to shared state cannot be in its thread's commit, so its turn is prepared first.
import type { EncodedState, TurnResult } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { moveCall } from '../calls/ledger'
import { addStep } from '../calls/steps'
import { activeTurn, type TurnDraft } from '../draft'
import { move } from '../moves'
import { endTurn, SHARED_WRITES } from './ending'
import { assertNotStopped } from './stop'
import { keepChanged } from './turn-state'

const WHY = 'After a crash, the shared state no longer showed whether this turn had saved its changes.'

export function prepareTurn(draft: TurnDraft, outcome: TurnResult & { shared: unknown }, changed?: EncodedState): void {
  assertNotStopped(draft)
  const state = keepChanged(draft, changed)
  move(activeTurn(draft), 'prepare', {
    prepared: { id: draft.ids.next(16), outcome: draft.items.keep(outcome), state },
  })
}

/** Another conversation changed the shared state first, so the bot runs again. */
export function recordConflict(draft: TurnDraft, attempt: number): void {
  const active = move(activeTurn(draft), 'conflict')
  active.conflicts = attempt
  addEvent(draft, active.turn, { type: 'retry', cause: 'conflict', attempt })
}

/**
 * After a crash, so many other conversations may have written to the shared state that it no longer shows whether this
 * turn did. The writes then become an unknown step, which an operator resolves like any other.
 */
export function failWithUnknownWrites(draft: TurnDraft): Promise<void> {
  const plan = { kind: 'step', stepKey: SHARED_WRITES, replay: 'never', timeoutMs: 0, attempts: 1 } as const
  const step = addStep(draft, { toolName: 'save shared state', ...plan })
  moveCall(draft, step, 'lose', { error: WHY })
  return endTurn(draft, { kind: 'failed', code: 'step_outcome_unknown', detail: WHY })
}
