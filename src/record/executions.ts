// The ledger: unsettled executions stand in the head, and settled ones move to the journal.
import { childIdFor } from './children'
import type {
  Execution,
  ExecutionFields,
  Head,
  OpenCall,
  Payload,
  RecordedExecution,
  RunPlan,
  StoredExecution,
  Wait,
} from './head'
import { addRecord, readRecords, turnsBetween } from './logs/journal'
import { API_CHANNELS, isOfChannel } from './names'
import { isoTime, noteUnlinked, type Draft, type Thread } from './thread'
import type { ExecutionStatus, ToolExecution } from './views'

export const MAX_UNSETTLED = 100

export function isSettled(status: ExecutionStatus): boolean {
  return status === 'completed' || status === 'failed' || status === 'denied'
}

/** Whether it is one that the engine runs, and has that status. */
export function hasStatus<Status extends ExecutionStatus>(
  execution: StoredExecution | undefined,
  status: Status,
): execution is Execution<Status> {
  return execution?.run !== undefined && execution.status === status
}

/** The engine's open executions of one status. */
export function executionsIn<Status extends ExecutionStatus>({ ledger }: Head, status: Status): Execution<Status>[] {
  return ledger.open.filter((execution) => hasStatus(execution, status))
}

/** The calls that the running turn has yet to report. */
export function openCalls({ active }: Head): OpenCall[] {
  return active?.status === 'calling' ? active.calls : []
}

export function waitOf(execution: StoredExecution): Wait | undefined {
  return hasStatus(execution, 'waiting') ? execution.waiting : undefined
}

/** How many more executions and reminders the thread can take. */
export function roomLeft({ ledger, inbox }: Head): number {
  return MAX_UNSETTLED - inbox.reminders.length - ledger.open.filter(({ status }) => !isSettled(status)).length
}

/** An id begins with its turn, which finds it in the journal. */
export function newExecutionId({ ids }: Pick<Draft, 'ids'>, turn: number): string {
  return `${turn}-${ids.next(24)}`
}

/** Clients of the HTTP API refer to a call by its id alone, so there it names the conversation's thread too. */
function engineExecutionId(draft: Draft, turn: number): string {
  const threadId = draft.head.parent?.rootId ?? draft.id
  const isOfApi = API_CHANNELS.some((channelId) => isOfChannel(threadId, channelId))
  return isOfApi ? `${turn}-${threadId}${draft.ids.next(16)}` : newExecutionId(draft, turn)
}

export function threadOfExecution(id: string): string | undefined {
  return /^\d+-([0-9a-f]{32})[0-9a-f]{16}$/.exec(id)?.[1]
}

type Given = Omit<ExecutionFields, 'id' | 'ordinal' | 'createdAt' | 'updatedAt'>

/** Every execution begins as pending. */
export function addExecution(draft: Draft, fields: Given & { run: RunPlan }): Execution
export function addExecution(draft: Draft, fields: Given & { operationId?: string }, id: string): RecordedExecution
export function addExecution(draft: Draft, fields: Given, id = engineExecutionId(draft, fields.turn)): StoredExecution {
  const { head, now } = draft
  const execution = {
    id,
    ordinal: ++head.ledger.recorded,
    ...fields,
    status: 'pending',
    createdAt: now,
    updatedAt: now,
  } as const
  head.ledger.open.push(execution)
  return execution
}

/** The public store's executions take any status after any other. */
export function setRecordedStatus({ now }: Draft, execution: RecordedExecution, status: ExecutionStatus): void {
  execution.status = status
  execution.updatedAt = now
  if (status === 'inFlight') execution.startedAt ??= now
  execution.finishedAt = isSettled(status) ? now : undefined
}

export function keepResult({ items }: Draft, { run }: Execution, value: unknown): Payload {
  return run.personal ? items.keepBriefly(value) : items.keep(value)
}

/** All that is kept of a personal call's result or error once its turn has had it. */
export const NOT_KEPT = {
  result: undefined,
  modelOutput: undefined,
  error: "What it gave was fetched with one person's sign-in, and is not kept in a shared conversation.",
}

export function retireExecutions(draft: Draft): void {
  const { head } = draft
  const awaited = new Set([
    ...openCalls(head).map(({ executionId }) => executionId),
    ...head.inbox.waiting.flatMap(({ executions }) => executions ?? []),
  ])
  const stays = ({ id, status }: StoredExecution): boolean => !isSettled(status) || awaited.has(id)
  for (const execution of head.ledger.open) {
    if (stays(execution)) continue
    if (execution.run?.personal) {
      const { result, modelOutput } = execution as Execution<'completed'>
      for (const payload of [result, modelOutput]) draft.items.discard(payload)
      noteUnlinked(draft)
      Object.assign(execution, NOT_KEPT)
    }
    if (execution.run?.source) {
      if ('item' in execution.run.source) noteUnlinked(draft)
      execution.run.source = undefined
    }
    addRecord(draft, execution.turn, { kind: 'execution', execution })
  }
  head.ledger.open = head.ledger.open.filter(stays)
}

export async function readExecutions(thread: Thread, first = 0, last = Infinity): Promise<StoredExecution[]> {
  const settled = await readRecords(thread, 'execution', turnsBetween(first, last))
  const open = thread.head.ledger.open.filter(({ turn }) => turn >= first && turn <= last)
  // One that was updated after it had settled is there twice, and the later counts.
  const byId = new Map([...settled.map(({ data }) => data.execution), ...open].map((one) => [one.id, one]))
  return [...byId.values()].sort((a, b) => a.turn - b.turn || a.ordinal - b.ordinal)
}

export function openExecution(head: Head, id: string | undefined): StoredExecution | undefined {
  return head.ledger.open.find((execution) => execution.id === id)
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
  const [, threadId, executionId] = /^op_(\S{1,256})_(\d+-[0-9a-f]{24,48})$/.exec(operationId) ?? []
  return threadId && executionId ? { threadId, executionId } : undefined
}

export function operationIdOf(threadId: string, execution: StoredExecution): string | undefined {
  if (!execution.run) return execution.operationId
  return execution.run.step ? undefined : derivedOperationId(threadId, execution.id)
}

export async function executionView({ id: threadId, items }: Thread, stored: StoredExecution): Promise<ToolExecution> {
  const { id, turn, toolName, displayName, status, requestedBy, resolvedBy, approval } = stored
  // A view shows these for whichever status has them.
  const { result, error, finishedAt } = stored as Partial<RecordedExecution>
  const waiting = waitOf(stored)
  const modelOutput = hasStatus(stored, 'completed') ? stored.modelOutput : undefined
  const view: ToolExecution = {
    ...{ id, threadId, turn, toolName, displayName, status, error, requestedBy, resolvedBy, operator: stored.operator },
    input: await items.load(stored.input),
    result: result && (await items.load(result)),
    modelOutput: modelOutput && (await items.load(modelOutput)),
    operationId: operationIdOf(threadId, stored),
    childThreadId: stored.run?.child && stored.run.attempts > 0 ? childIdFor(threadId, id) : undefined,
    waitingFor: waiting?.for,
    approval: approval && {
      approvers: approval.approvers,
      threadId: approval.thread,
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
    dueAt: isoTime(waiting?.dueAt),
  }
  return Object.fromEntries(Object.entries(view).filter(([, value]) => value !== undefined)) as unknown as ToolExecution
}

export async function viewExecution(thread: Thread, id: string): Promise<ToolExecution | undefined> {
  const execution = await findExecution(thread, id)
  return execution && executionView(thread, execution)
}
