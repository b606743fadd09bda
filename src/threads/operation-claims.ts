// An operation id that a caller chose is claimed in an item of its own before the thread's commit names it.
import { findExecution } from '../record/calls'
import type { Records } from '../record/commits/records'
import { DuplicateOperationError } from '../record/errors'
import { executionView, operationIdOf, parseOperationId } from '../record/executions'
import { digest } from '../record/names'
import type { ToolExecution } from '../record/views'
import type { StorageV2 } from '../storage/contract'

/** A claim that no execution bears out after this long was left by a crash. */
const ABANDONED_MS = 3_600_000

interface Holder {
  threadId: string
  executionId: string
}

type Claim = Holder & { format: number; at: number }

const claimKey = (operationId: string): string => `operations/${digest(operationId, 48)}`

function heldBy(records: Records, operationId: string, holder: Holder): Promise<ToolExecution | undefined> {
  return records.view(holder.threadId, async (thread) => {
    const execution = await findExecution(thread, holder.executionId)
    if (!execution || operationIdOf(thread.id, execution) !== operationId) return undefined
    return executionView(thread, execution)
  })
}

export async function findByOperationId(records: Records, operationId: string): Promise<ToolExecution | undefined> {
  const key = claimKey(operationId)
  const holder = parseOperationId(operationId) ?? (await records.storage.read<Claim>([key])).value(key)
  return holder && heldBy(records, operationId, holder)
}

export async function claimOperationId(records: Records, operationId: string, holder: Holder): Promise<void> {
  const { storage, clock } = records
  if (parseOperationId(operationId)) throw new DuplicateOperationError(operationId)
  const key = claimKey(operationId)
  const claim = { [key]: { format: 1, ...holder, at: clock.now() } }
  if ((await storage.write(claim, { mode: 'createOnly' })).get(key).status === 'succeeded') return

  const { value: rival, version } = (await storage.read<Claim>([key])).get(key)
  if (!rival) return claimOperationId(records, operationId, holder)
  const own = rival.threadId === holder.threadId && rival.executionId === holder.executionId
  if (!own && (clock.now() - rival.at < ABANDONED_MS || (await heldBy(records, operationId, rival)))) {
    throw new DuplicateOperationError(operationId)
  }
  const { status } = (await storage.write(claim, { mode: 'replace', expectedVersion: version })).get(key)
  if (status !== 'succeeded') return claimOperationId(records, operationId, holder)
}

/** Frees the operation ids of executions that have gone, unless another has claimed them since. */
export async function releaseClaims(
  storage: StorageV2,
  executions: { id: string; operationId?: string }[],
): Promise<void> {
  for (const { id, operationId } of executions) {
    if (operationId === undefined) continue
    const key = claimKey(operationId)
    const { value, version } = (await storage.read<Claim>([key])).get(key)
    if (value?.executionId === id) await storage.delete([key], { expectedVersion: version })
  }
}
