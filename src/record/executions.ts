// The ledger: unsettled executions stand in the head, and settled ones move to the journal.
import type { Head, StoredExecution } from './head'
import { addRecord, readRecords, turnsBetween } from './journal'
import { isoTime, type Draft, type Thread } from './thread'
import type { ExecutionStatus, ToolExecution } from './views'

export const MAX_UNSETTLED = 100

export function isSettled(status: ExecutionStatus): boolean {
  return status === 'completed' || status === 'failed' || status === 'denied'
}

/** How many more executions and reminders the thread can take. */
export function roomLeft({ executions, reminders }: Head): number {
  return MAX_UNSETTLED - reminders.length - executions.filter(({ status }) => !isSettled(status)).length
}

type NewExecution = Omit<StoredExecution, 'id' | 'ordinal' | 'createdAt' | 'updatedAt'>

/** An id begins with its turn, which finds it in the journal. */
export function newExecutionId({ ids }: Pick<Draft, 'ids'>, turn: number): string {
  return `${turn}-${ids.next(24)}`
}

export function addExecution(
  draft: Draft,
  fields: NewExecution,
  id = newExecutionId(draft, fields.turn),
): StoredExecution {
  const execution = { id, ordinal: ++draft.head.recorded, ...fields, createdAt: draft.now, updatedAt: draft.now }
  draft.head.executions.push(execution)
  return execution
}

export function setStatus({ now }: Draft, execution: StoredExecution, status: ExecutionStatus): void {
  execution.status = status
  execution.updatedAt = now
  if (status === 'inFlight') execution.startedAt ??= now
  if (status !== 'waiting') execution.waiting = undefined
  execution.finishedAt = isSettled(status) ? now : undefined
}

export function retireExecutions(draft: Draft): void {
  const { head } = draft
  const awaited = new Set([
    ...(head.active?.calls ?? []).map(({ executionId }) => executionId),
    ...head.inbox.flatMap(({ executions }) => executions ?? []),
  ])
  const stays = ({ id, status }: StoredExecution): boolean => !isSettled(status) || awaited.has(id)
  for (const execution of head.executions) {
    if (!stays(execution)) addRecord(draft, execution.turn, { kind: 'execution', execution })
  }
  head.executions = head.executions.filter(stays)
}

export async function readExecutions(thread: Thread, first = 0, last = Infinity): Promise<StoredExecution[]> {
  const settled = await readRecords(thread, 'execution', turnsBetween(first, last))
  const open = thread.head.executions.filter(({ turn }) => turn >= first && turn <= last)
  // One that was updated after it had settled is there twice, and the later counts.
  const byId = new Map([...settled.map(({ data }) => data.execution), ...open].map((one) => [one.id, one]))
  return [...byId.values()].sort((a, b) => a.turn - b.turn || a.ordinal - b.ordinal)
}

export function openExecution(head: Head, id: string | undefined): StoredExecution | undefined {
  return head.executions.find((execution) => execution.id === id)
}

export async function findExecution(thread: Thread, id: string): Promise<StoredExecution | undefined> {
  const turn = parseInt(id, 10)
  return openExecution(thread.head, id) ?? (await readExecutions(thread, turn, turn)).find((one) => one.id === id)
}

/** The engine's operation ids name their own execution, so that handing one out costs no write. */
export function derivedOperationId(threadId: string, executionId: string): string {
  return `op_${threadId}_${executionId}`
}

export function parseOperationId(operationId: string): { threadId: string; executionId: string } | undefined {
  const [, threadId, executionId] = /^op_(\S{1,256})_(\d+-[0-9a-f]{24})$/.exec(operationId) ?? []
  return threadId && executionId ? { threadId, executionId } : undefined
}

export function operationIdOf(threadId: string, { id, operationId, run }: StoredExecution): string | undefined {
  return operationId ?? (run && !run.step ? derivedOperationId(threadId, id) : undefined)
}

export async function executionView({ id: threadId, items }: Thread, stored: StoredExecution): Promise<ToolExecution> {
  const { id, turn, toolName, displayName, status, error, requestedBy, resolvedBy, approval, waiting } = stored
  const view: ToolExecution = {
    ...{ id, threadId, turn, toolName, displayName, status, error, requestedBy, resolvedBy },
    input: await items.load(stored.input),
    result: stored.result && (await items.load(stored.result)),
    operationId: operationIdOf(threadId, stored),
    waitingFor: waiting?.for,
    approval: approval && {
      approvers: approval.approvers,
      expiresAt: isoTime(approval.expiresAt),
      decision: approval.decision,
      decidedBy: approval.decidedBy,
      decidedAt: isoTime(approval.decidedAt),
    },
    createdAt: isoTime(stored.createdAt),
    updatedAt: isoTime(stored.updatedAt),
    startedAt: isoTime(stored.startedAt),
    finishedAt: isoTime(stored.finishedAt),
    dueAt: isoTime(waiting?.dueAt),
  }
  return Object.fromEntries(Object.entries(view).filter(([, value]) => value !== undefined)) as unknown as ToolExecution
}

export async function viewExecution(thread: Thread, id: string): Promise<ToolExecution | undefined> {
  const execution = await findExecution(thread, id)
  return execution && executionView(thread, execution)
}
