// Waits out a short outage of storage or of the queue.
import { errorCode, TurnkeepError } from '../errors'
import { OWNER_PATIENCE_MS } from '../protocol/lease'
import type { Clock } from '../record/ports'
import { StorageServiceError } from '../storage/errors'

interface RetryPolicy<T> {
  clock: Clock
  /** By default, as long as the holder of a lease waits for a commit. */
  forMs?: number
  /** With this, only a failure of storage is tried again. It gives the result that stands for any other error. */
  otherwise?: (error: unknown) => T
}

/** Tries the work every second, until it succeeds or the policy's time has passed. */
export async function retry<T>(policy: RetryPolicy<NoInfer<T>>, work: () => Promise<T>): Promise<T> {
  const { clock, forMs = OWNER_PATIENCE_MS, otherwise } = policy
  for (const giveUpAt = clock.now() + forMs; ; await clock.sleep(1000)) {
    try {
      return await work()
    } catch (error) {
      if (otherwise && !(error instanceof StorageServiceError)) return otherwise(error)
      if (clock.now() > giveUpAt) throw error
    }
  }
}

/** When a turn works on another thread, a queue that is down counts as storage that is down. The turn is resumed later. */
export function asOutage<T>(work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    if (error instanceof TurnkeepError && error.code !== 'queue_unavailable') throw error
    throw new StorageServiceError('storage_failed', `The queue failed with ${errorCode(error)}.`, { cause: error })
  })
}
