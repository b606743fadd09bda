// How a handler's step starts. The handler is the author's own code, so nobody is asked to approve one.
import { addCall, findCall, hasStatus, openCall, roomLeft } from '../../record/calls'
import type { Call, CallPlan, RunPlan } from '../../record/head'
import { isDismissed } from '../children/thread-messages'
import { activeTurn, type TurnDraft } from '../draft'
import { OWNER_PATIENCE_MS } from '../lease'
import { assertNotStopped } from '../turns/stop'
import { isNoLongerSafe, keepMoreCareful, moveCall, turnOfSteps } from './ledger'

export type StepPlan = CallPlan<'step'> & { input?: unknown }

/** Why a step was not stored: the thread has no room, or the request may be a repeat whose first run we cannot see. */
export type StepRefusal = 'full' | 'mayRepeat'

export function addStep(draft: TurnDraft, { input = null, ...plan }: StepPlan): Call {
  return addCall(draft, turnOfSteps(draft.head) ?? 0, { ...plan, requestedBy: activeTurn(draft).input.user }, input)
}

/** A step that may have acted, and is no longer safe, becomes unknown unless an operator has asked for it again. */
export function startAsPlanned(draft: TurnDraft, step: Call, { replay }: RunPlan): void {
  moveCall(draft, step, isNoLongerSafe(step, replay) ? 'lose' : 'start')
  keepMoreCareful(step, replay)
}

/** `knownId` is the step's id if an earlier attempt has stored it. Gives nothing if the turn ends here. */
export async function startStep(
  draft: TurnDraft,
  plan: StepPlan,
  knownId: string | undefined,
): Promise<Call | StepRefusal | undefined> {
  const { head } = draft
  assertNotStopped(draft)
  if (knownId === undefined) {
    // A sub-agent that was dismissed gets here when an operator has settled a step that it had begun.
    if (isDismissed(head)) return void (activeTurn(draft).input.stop = 'user')
    if (roomLeft(head) <= 0) return 'full'
    const mayRepeat = head.ledger.doubts?.some(({ tool, lasting }) => tool === undefined && !lasting)
    if (mayRepeat && plan.replay !== 'readOnly') return 'mayRepeat'
  }
  const step = knownId === undefined ? addStep(draft, plan) : await findCall(draft, knownId)
  if (hasStatus(step, 'pending')) startAsPlanned(draft, step, plan)
  return step
}

export const SEND_PLAN = {
  kind: 'step',
  toolName: 'send',
  replay: 'safe',
  timeoutMs: OWNER_PATIENCE_MS,
  attempts: 0,
} as const

/** Starts the step that records one of a schedule's sends, which is never refused. */
export function startSend(draft: TurnDraft, stepKey: string, target: object, knownId: string | undefined): Call {
  assertNotStopped(draft)
  const step = openCall(draft.head, knownId) ?? addStep(draft, { ...SEND_PLAN, stepKey, input: target })
  if (step.status === 'pending') moveCall(draft, step, 'start')
  return step
}
