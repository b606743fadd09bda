// The model's tool calls become executions in the ledger, which are stored before anything runs.
import { addExecution, MAX_UNSETTLED, roomLeft } from '../../record/executions'
import type { OpenCall, RunPlan } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { activeTurn, type TurnDraft } from '../draft'
import { move } from '../moves'
import { requestApproval, type ApprovalRequest } from './approvals'
import { abandon } from './ledger'

const MAX_CALLS_A_STEP = 100
const TOO_MANY = `The tool did not run: one step may make ${MAX_CALLS_A_STEP} calls. Ask for it again in the next.`

/** A call that has been checked, and may run. */
export interface Plan {
  displayName?: string
  input: unknown
  run: RunPlan
  /** Becomes the plan's `source`. */
  source?: object
  approval?: ApprovalRequest | { unreachable: string }
}

export type Intent = Pick<OpenCall, 'callId' | 'toolName'> & ({ refusal: string } | Plan)

export function recordIntents(draft: TurnDraft, intents: Intent[]): void {
  const active = activeTurn(draft)
  const calls: OpenCall[] = []
  move(active, { status: 'calling', calls, patches: [] })
  const full = `The tool did not run: this conversation has ${MAX_UNSETTLED} unsettled calls and reminders already.`
  for (const [index, asked] of intents.entries()) {
    const intent: Intent = index < MAX_CALLS_A_STEP ? asked : { ...asked, refusal: TOO_MANY }
    const { callId, toolName } = intent
    if ('refusal' in intent || roomLeft(draft.head) <= 0) {
      const refusal = 'refusal' in intent ? intent.refusal : full
      calls.push({ callId, toolName, refusal })
      addEvent(draft, active.turn, { type: 'error', code: 'tool_refused', message: `${toolName}: ${refusal}` })
      continue
    }
    const execution = addExecution(draft, {
      ...{ turn: active.turn, toolName, displayName: intent.displayName, requestedBy: active.input.user },
      input: draft.items.keep(intent.input),
      run: { ...structuredClone(intent.run), source: intent.source && draft.items.keep(intent.source) },
    })
    calls.push({ callId, toolName, executionId: execution.id })
    if (intent.run.child) draft.head.children ??= {}
    const { approval } = intent
    if (approval && 'unreachable' in approval) abandon(draft, execution, `It did not run: ${approval.unreachable}`)
    else if (approval) requestApproval(draft, execution, approval)
  }
}
