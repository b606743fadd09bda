// The model's tool calls are stored in the ledger before anything runs.
import { addCall, MAX_UNSETTLED, roomLeft } from '../../record/calls'
import type { CallPlan, CallToReport } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { activeTurn, type TurnDraft } from '../draft'
import { move } from '../moves'
import { applyVerdict, type Verdict } from './gate'

const MAX_CALLS_A_STEP = 100
const TOO_MANY = `The tool did not run: one step may make ${MAX_CALLS_A_STEP} calls. Ask for it again in the next.`

/** A call that has been checked, and may run. */
export interface Plan {
  plan: CallPlan
  input: unknown
  /** Becomes the plan's `source`. */
  source: object
  verdict: Verdict
}

/** `warnsOf` is the earlier call that the refusal tells the model not to repeat. */
export interface Refused {
  refusal: string
  warnsOf?: string
}

export type Intent = Pick<CallToReport, 'callId' | 'toolName'> & (Refused | Plan)

export function recordIntents(draft: TurnDraft, intents: Intent[]): void {
  const active = activeTurn(draft)
  const calls: CallToReport[] = []
  move(active, 'call', { calls, patches: [] })
  const full = `The tool did not run: this conversation has ${MAX_UNSETTLED} unsettled calls and reminders already.`
  for (const [index, asked] of intents.entries()) {
    const intent: Intent = index < MAX_CALLS_A_STEP ? asked : { ...asked, refusal: TOO_MANY }
    const { callId, toolName } = intent
    if ('refusal' in intent || roomLeft(draft.head) <= 0) {
      const refusal = 'refusal' in intent ? intent.refusal : full
      calls.push({ callId, toolName, refusal })
      if ('refusal' in intent && intent.warnsOf) (active.warnedOf ??= []).push(intent.warnsOf)
      addEvent(draft, active.turn, { type: 'error', code: 'tool_refused', message: `${toolName}: ${refusal}` })
      continue
    }
    const call = addCall(draft, active.turn, { ...intent.plan, source: draft.items.keep(intent.source) }, intent.input)
    calls.push({ callId, toolName, executionId: call.id })
    if (call.kind === 'child') draft.head.children ??= {}
    if (intent.verdict.kind !== 'claim') applyVerdict(draft, call.id, intent.verdict)
  }
}
