import { setMaxListeners } from 'node:events'
import { TurnkeepError } from '../errors'
import { batchError } from './batch-errors'
import type { StorageResult } from './contract'
import { StorageServiceError } from './errors'
import { StorageResults } from './results'

export const BATCH_CONCURRENCY = 32

/** Runs `task` on each item, a bounded number at a time, and settles only when none is still running. */
export async function forEachBounded<T>(
  items: readonly T[],
  signal: AbortSignal | undefined,
  task: (item: T, index: number) => Promise<void>,
): Promise<void> {
  // Every request in flight listens to the signal, and Node warns past ten listeners.
  if (signal && items.length > 1) setMaxListeners(0, signal)
  const queue = items.entries()
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) await task(item, index)
  }
  const workers = await Promise.allSettled(items.slice(0, BATCH_CONCURRENCY).map(worker))
  for (const outcome of workers) if (outcome.status === 'rejected') throw outcome.reason
}

/** Gives each key its own result or error. */
export async function runBatch<Request extends { key: string }, T>(
  requests: readonly Request[],
  signal: AbortSignal | undefined,
  run: (request: Request) => Promise<StorageResult<T>>,
): Promise<StorageResults<T>> {
  signal?.throwIfAborted()
  // Most calls have one key, and need no workers.
  if (requests.length === 1) {
    const request = requests[0]!
    return run(request).then(
      (result) => new StorageResults([result]),
      (error: unknown) => settle(new StorageResults<T>(), new Map([[request.key, keyError(error, signal)]]), signal),
    )
  }
  const results = new Array<StorageResult<T> | undefined>(requests.length)
  const errors = new Map<string, TurnkeepError>()
  let failuresInARow: TurnkeepError[] = []
  await forEachBounded(requests, signal, async (request, index) => {
    // A whole round of failures means that the service is down. Waiting out every other key would take minutes.
    if (failuresInARow.length >= BATCH_CONCURRENCY) {
      const cause = failuresInARow[0]
      const message = 'The key was not tried, because the keys before it all failed.'
      errors.set(request.key, new StorageServiceError('storage_unavailable', message, { cause }))
      return
    }
    try {
      results[index] = await run(request)
      failuresInARow = []
    } catch (error) {
      const failure = keyError(error, signal)
      errors.set(request.key, failure)
      if (failure.code === 'storage_unavailable' || failure.code === 'outcome_unknown') failuresInARow.push(failure)
    }
  })
  return settle(new StorageResults(results.filter((result) => result !== undefined)), errors, signal)
}

/** An abort that got nowhere throws the signal's reason, as usual. Otherwise the caller must learn how far it got. */
export function settle<T>(
  results: StorageResults<T>,
  errors: ReadonlyMap<string, TurnkeepError>,
  signal?: AbortSignal,
): StorageResults<T> {
  if (errors.size === 0) return results
  if (results.size === 0 && [...errors.values()].every(({ code }) => code === 'storage_aborted')) throw signal?.reason
  throw batchError(results as StorageResults, errors)
}

export function keyError(error: unknown, signal?: AbortSignal): TurnkeepError {
  if (signal?.aborted && error === signal.reason) {
    return new StorageServiceError('storage_aborted', 'The call was aborted.', { cause: error })
  }
  if (error instanceof TurnkeepError) return error
  return new StorageServiceError('storage_failed', (error as Error)?.message ?? String(error), { cause: error })
}
