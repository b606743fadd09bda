// An execution is what callers see of a call, or of a record that they made through the public store.
import { findExecution, hasStatus, isSettled } from './calls'
import type { ExternalExecution, StoredExecution } from './head'
import { childIdFor } from './names'
import { parseStepKey, runsWorkflow, stepKeyOf } from './tasks'
import { isoTime, type Draft, type Thread } from './thread'
import type { ExecutionStatus, ToolExecution } from './views'

/** An external execution takes any status after any other. */
export function setExternalStatus({ now }: Draft, execution: ExternalExecution, status: ExecutionStatus): void {
  execution.status = status
  execution.updatedAt = now
  if (status === 'inFlight') execution.startedAt ??= now
  execution.finishedAt = isSettled(status) ? now : undefined
}

/** The engine's operation ids name their own execution, so that handing one out costs no write. */
export function derivedOperationId(threadId: string, executionId: string): string {
  return `op_${threadId}_${executionId}`
}

export function parseOperationId(operationId: string): { threadId: string; executionId: string } | undefined {
  const [, threadId, executionId] = /^op_(\S{1,256})_(\d+-[0-9a-f]{24,48})$/.exec(operationId) ?? []
  return threadId && executionId ? { threadId, executionId } : undefined
}

export function operationIdOf(threadId: string, execution: StoredExecution): string | undefined {
  if (execution.kind === 'external') return execution.operationId
  return execution.kind === 'step' ? undefined : derivedOperationId(threadId, execution.id)
}

/** The thread of the sub-agent that the call has begun, or that of its task. */
function childThreadOf(threadId: string, call: StoredExecution): string | undefined {
  if (call.kind === 'tool') return call.taskId
  return call.kind === 'child' && call.attempts > 0 ? childIdFor(threadId, call.id) : undefined
}

export async function executionView(
  { id: threadId, head, items }: Thread,
  stored: StoredExecution,
): Promise<ToolExecution> {
  const { id, turn, toolName, displayName, status, resolvedBy } = stored
  const call = stored.kind === 'external' ? undefined : stored
  const { requestedBy, approval, edits } = call ?? {}
  // A view shows these for whichever status has them.
  const { result, error, finishedAt } = stored as Partial<ExternalExecution>
  const waiting = hasStatus(call, 'waiting') ? call.waiting : undefined
  const modelOutput = hasStatus(call, 'completed') ? call.modelOutput : undefined
  const view: ToolExecution = {
    ...{ id, threadId, turn, toolName, displayName, status, error, requestedBy, resolvedBy, operator: stored.operator },
    stepKind: call && runsWorkflow(head) ? parseStepKey(stepKeyOf(call)).kind : undefined,
    input: await items.load(stored.input),
    result: result && (await items.load(result)),
    edits: edits && (await Promise.all(edits.map(({ edit }) => items.load(edit)))),
    modelOutput: modelOutput && (await items.load(modelOutput)),
    operationId: operationIdOf(threadId, stored),
    childThreadId: childThreadOf(threadId, stored),
    waitingFor: waiting && (waiting.on === 'signIn' ? 'signIn' : 'operation'),
    approval: approval && {
      approvers: approval.approvers,
      threadId: approval.thread,
      deputies: approval.deputies,
      isForm: approval.form,
      reason: approval.reason,
      summary: approval.summary,
      approvalsNeeded: approval.needed,
      selfApproval: approval.selfApproval,
      approvedBy: approval.given?.map(({ user }) => user),
      expiresAt: isoTime(approval.expiresAt),
      decision: approval.decision,
      decidedBy: approval.decidedBy,
      decidedAt: isoTime(approval.decidedAt),
    },
    createdAt: isoTime(stored.createdAt),
    updatedAt: isoTime(stored.updatedAt),
    startedAt: isoTime(stored.startedAt),
    finishedAt: isoTime(finishedAt),
    dueAt: isoTime(waiting?.deadline),
  }
  return Object.fromEntries(Object.entries(view).filter(([, value]) => value !== undefined)) as unknown as ToolExecution
}

export async function viewExecution(thread: Thread, id: string): Promise<ToolExecution | undefined> {
  const execution = await findExecution(thread, id)
  return execution && executionView(thread, execution)
}
