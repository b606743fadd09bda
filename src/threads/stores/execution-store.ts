import pMap from 'p-map'
import { findExecution, isSettled, MAX_UNSETTLED, newExecutionId, readExecutions, roomLeft } from '../../record/calls'
import type { Records } from '../../record/commits/records'
import { executionNotFound, ThreadError } from '../../record/errors'
import { executionView, setExternalStatus, viewExecution } from '../../record/executions'
import type { ExternalExecution } from '../../record/head'
import { commitAndIndex } from '../../record/indexes/index-writes'
import { toJson } from '../../record/state/savable'
import { markActive, type Draft } from '../../record/thread'
import type { ExecutionStatus, ToolExecution } from '../../record/views'
import { claimOperationId, findByOperationId, releaseClaims } from '../operation-claims'
import { LARGE_READS_AT_ONCE } from '../paging'
import { assertTurnNumber } from './event-store'

const STATUSES: ExecutionStatus[] = [
  ...(['awaitingApproval', 'pending', 'inFlight', 'waiting'] as const),
  ...(['completed', 'failed', 'denied', 'unknown'] as const),
]

export interface ExecutionUpdate {
  status?: ExecutionStatus
  result?: unknown
  error?: string
  /** It can be given once. */
  operationId?: string
}

export interface ExecutionIntent extends Pick<ExecutionUpdate, 'status' | 'operationId'> {
  toolName: string
  displayName?: string
  input: unknown
  /** The thread's newest by default. */
  turn?: number
}

function refuse(problem: string): never {
  throw new ThreadError('invalid_execution', problem)
}

function checkText(field: string, text: string | undefined, max: number): void {
  if (text === undefined || (typeof text === 'string' && text.trim() !== '' && text.length <= max)) return
  refuse(`"${field}" is a text of 1 to ${max} characters.`)
}

function checkUpdate({ status, error, operationId }: ExecutionUpdate): void {
  if (status !== undefined && !STATUSES.includes(status)) refuse(`"status" is one of ${STATUSES.join(', ')}.`)
  checkText('error', error, 4096)
  checkText('operationId', operationId, 1024)
}

function assertRoom({ head }: Draft): void {
  if (roomLeft(head) >= 0) return
  const limit = `${MAX_UNSETTLED} unsettled executions and reminders`
  throw new ThreadError('too_many_executions', `A thread may hold ${limit}. Settle one first.`)
}

/** The ledger of tool calls: record the intent before a call, and update it after. */
export class ToolExecutionStore {
  /** @internal */
  constructor(private readonly records: Records) {}

  /** Gives the execution its id. It is `pending` by default. Throws `DuplicateOperationError`. */
  async record(threadId: string, intent: ExecutionIntent): Promise<ToolExecution> {
    const { toolName, displayName, operationId, status = 'pending' } = intent
    checkUpdate(intent)
    checkText('toolName', toolName ?? '', 256)
    checkText('displayName', displayName, 256)
    if (intent.turn !== undefined) assertTurnNumber(intent.turn)
    const input = toJson(intent.input, 'input')
    const turn = intent.turn ?? (await this.records.read(threadId)).head.journal.lastTurn
    const id = newExecutionId(this.records, turn)
    return this.#commit(threadId, { id, operationId }, (draft) => {
      const { head, items, now } = draft
      const execution: ExternalExecution = {
        ...{ id, ordinal: ++head.ledger.recorded, turn, toolName, displayName, operationId, status },
        ...{ input: items.keep(input), createdAt: now, updatedAt: now },
        kind: 'external',
      }
      setExternalStatus(draft, execution, status)
      return execution
    })
  }

  /** Throws `execution_not_found`, and `DuplicateOperationError`. The agent's own executions are not for it to change. */
  async update(threadId: string, id: string, update: ExecutionUpdate): Promise<ToolExecution> {
    checkUpdate(update)
    const { status, error, operationId } = update
    const result = update.result === undefined ? undefined : toJson(update.result, 'result')
    return this.#commit(threadId, { id, operationId }, async (draft) => {
      const execution = await findExecution(draft, id)
      if (!execution) throw executionNotFound(id)
      if (execution.kind !== 'external') refuse('The agent runs this execution. Settle it with its "resolve" route.')
      if (operationId !== undefined && (execution.operationId ??= operationId) !== operationId) {
        refuse('This execution has another operation id already.')
      }
      if (result !== undefined) execution.result = draft.items.keep(result)
      if (error !== undefined) execution.error = error
      if (status !== undefined) setExternalStatus(draft, execution, status)
      execution.updatedAt = draft.now
      return execution
    })
  }

  get(threadId: string, id: string): Promise<ToolExecution | undefined> {
    return this.records.view(threadId, (thread) => viewExecution(thread, id))
  }

  findByOperationId(operationId: string): Promise<ToolExecution | undefined> {
    return findByOperationId(this.records, operationId)
  }

  /** Oldest first. */
  list(threadId: string): Promise<ToolExecution[]> {
    return this.records.view(threadId, async (thread) =>
      pMap(await readExecutions(thread), (execution) => executionView(thread, execution), {
        concurrency: LARGE_READS_AT_ONCE,
      }),
    )
  }

  async #commit(
    threadId: string,
    { id, operationId }: Pick<ExternalExecution, 'id' | 'operationId'>,
    change: (draft: Draft) => ExternalExecution | Promise<ExternalExecution>,
  ): Promise<ToolExecution> {
    if (operationId !== undefined) await claimOperationId(this.records, operationId, { threadId, executionId: id })
    try {
      return await commitAndIndex(this.records, threadId, async (draft) => {
        markActive(draft)
        const execution = await change(draft)
        // One that has settled is reopened too. The commit moves it to the journal again.
        const open = (draft.head.ledger.external ??= [])
        if (!open.includes(execution)) open.push(execution)
        if (!isSettled(execution.status)) assertRoom(draft)
        return executionView(draft, execution)
      })
    } catch (error) {
      // After any other error the commit may have landed, and then the claim must stand.
      if (error instanceof ThreadError && operationId !== undefined && !(await this.findByOperationId(operationId))) {
        await releaseClaims(this.records.storage, [{ id, operationId }])
      }
      throw error
    }
  }
}
