// A call as the AI SDK's parts. What a tool's part has no place for goes into a data part beside it.
import type { DataUIPart, ToolUIPart } from 'ai'
import type { ExecutionStatus, ToolExecution } from '../../engine/door/door'
import type { ApprovalReply } from '../../engine/ports'
import { fieldView, requestIdOf, type FieldView } from '../../http/request-view'
import { UNKNOWN_OUTCOME } from '../../words/for-people'
import { MAY_REPEAT, REPEATS } from '../../words/requests'

/** How the request for a call's approval stands. Its part has the call's id. */
interface RequestData {
  /** For `/api/requests`. */
  requestId: string
  status: 'open' | 'approved' | 'denied' | 'expired' | 'withdrawn'
  /** Other people decide, so the user can only withdraw it. */
  asksOthers: boolean
  decidedBy?: string
  reason?: string
  /** Those that the user may change while it is open. */
  fields?: FieldView[]
  edits?: { by?: string; field: string; from?: unknown; to?: unknown }[]
}

/** A call of an answer that was regenerated or edited away. What it did still stands. */
interface EarlierCallData {
  toolName: string
  title?: string
  input: unknown
  status: ExecutionStatus
}

export type CallPart = ToolUIPart | DataUIPart<{ request: RequestData; 'earlier-call': EarlierCallData }>

/** What a request's card says, if the user got one, and whether the answer shows a completed call of the same tool. */
type Asking = Pick<ApprovalReply, 'repeatsUnknown' | 'fields'> & { hasCompleted: boolean }

const isOwn = ({ approval }: ToolExecution): boolean =>
  approval !== undefined && !approval.approvers && approval.threadId === undefined

function toolPart(execution: ToolExecution, asking: Asking | undefined): ToolUIPart {
  const { id, toolName, displayName: title, input, status, result = null, error, approval, waitingFor } = execution
  // The client must not take a call for one that it is to run itself.
  const call = { type: `tool-${toolName}`, toolCallId: id, title, input, providerExecuted: true } as const
  const warning = asking?.repeatsUnknown && (asking.hasCompleted ? REPEATS : MAY_REPEAT)
  const requestReason = [warning, approval?.summary].filter(Boolean).join(' ') || undefined
  const approved = isOwn(execution) &&
    approval?.decision === 'approved' && { approval: { id, requestReason, approved: true as const } }
  switch (status) {
    case 'awaitingApproval':
      if (!asking) return { ...call, state: 'input-available' }
      if (isOwn(execution)) return { ...call, state: 'approval-requested', approval: { id, requestReason } }
      return { ...call, state: 'output-available', output: { status: 'waiting', waitingFor: 'approval' } }
    case 'pending':
    case 'inFlight':
      return approved ? { ...call, state: 'approval-responded', ...approved } : { ...call, state: 'input-available' }
    case 'waiting':
      return { ...call, state: 'output-available', output: { status, waitingFor }, ...approved }
    case 'completed':
      return { ...call, state: 'output-available', output: result, ...approved }
    case 'denied':
      return { ...call, state: 'output-denied', approval: { id, requestReason, approved: false } }
    default:
      return {
        ...call,
        state: 'output-error',
        errorText: status === 'unknown' ? UNKNOWN_OUTCOME : (error ?? ''),
        ...approved,
      }
  }
}

function requestPart(execution: ToolExecution, asking: Asking | undefined): CallPart {
  const { id, threadId, approval, edits } = execution
  const isOpen = execution.status === 'awaitingApproval'
  const data: RequestData = {
    requestId: requestIdOf(threadId, id, edits?.length),
    status: isOpen ? 'open' : (approval?.decision ?? 'withdrawn'),
    asksOthers: !isOwn(execution),
    decidedBy: approval?.decidedBy?.name,
    reason: approval?.reason,
    fields: isOpen ? asking?.fields?.map(fieldView) : undefined,
    edits: edits?.flatMap(({ by, changes }) => changes.map((change) => ({ by: by.name, ...change }))),
  }
  return { type: 'data-request', id, data }
}

/** `asking` is absent until the turn that asks has ended, as a card is. */
export function callParts(execution: ToolExecution, asking: Asking | undefined): CallPart[] {
  const call = toolPart(execution, asking)
  return execution.approval ? [call, requestPart(execution, asking)] : [call]
}

export function earlierCallPart({ id, toolName, displayName: title, input, status }: ToolExecution): CallPart {
  return { type: 'data-earlier-call', id, data: { toolName, title, input, status } }
}
