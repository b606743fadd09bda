// The model's tool calls become executions in the ledger, which are stored before anything runs.
import { addExecution, MAX_UNSETTLED, roomLeft } from '../record/executions'
import type { Execution, OpenCall, RunPlan } from '../record/head'
import { addEvent } from '../record/journal'
import { isoTime } from '../record/thread'
import { activeTurn, type TurnDraft } from './draft'
import { failExecution, moveExecution } from './ledger'
import { move } from './moves'

/** A call that has been checked, and may run. */
export interface Plan {
  displayName?: string
  input: unknown
  run: RunPlan
  approval?: { approvers?: string[]; threadIds?: string[]; repeatsUnknown: boolean; timeoutMs: number }
}

export type Intent = Pick<OpenCall, 'callId' | 'toolName'> & ({ refusal: string } | Plan)

function requestApproval(draft: TurnDraft, execution: Execution, { input, approval }: Plan): void {
  if (!approval) return
  const active = activeTurn(draft)
  const { id: executionId, toolName, displayName, requestedBy } = execution
  const { approvers, threadIds, repeatsUnknown } = approval
  if (threadIds?.length === 0) {
    const error = 'It did not run: no approver could be reached. An approver must first have a chat with this bot.'
    return failExecution(draft, execution, error)
  }
  const expiresAt = draft.now + approval.timeoutMs
  moveExecution(draft, execution, {
    status: 'awaitingApproval',
    approval: { approvers, expiresAt, cards: threadIds?.length },
  })
  addEvent(draft, active.turn, { type: 'approval', executionId, toolName, decision: 'requested', user: requestedBy })
  const card = { threadId: draft.id, executionId, toolName, displayName, input, requestedBy, repeatsUnknown }
  active.cards.push({
    reply: draft.items.keep({ kind: 'approval', ...card, expiresAt: isoTime(expiresAt) }),
    approvers: threadIds && { threadIds, executionId },
  })
}

export function recordIntents(draft: TurnDraft, intents: Intent[]): void {
  const active = activeTurn(draft)
  const calls: OpenCall[] = []
  move(active, { status: 'calling', calls, patches: [] })
  const full = `The tool did not run: this conversation has ${MAX_UNSETTLED} unsettled calls and reminders already.`
  for (const intent of intents) {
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
      run: { ...intent.run },
    })
    calls.push({ callId, toolName, executionId: execution.id })
    requestApproval(draft, execution, intent)
  }
}
