import { errorCode, TurnkeepError } from '../errors'
import { StorageServiceError } from '../storage/errors'

/** For work on another thread. A queue that is down is then, like storage, no fault of the turn, which is resumed. */
export function asOutage<T>(work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    if (error instanceof TurnkeepError && error.code !== 'queue_unavailable') throw error
    throw new StorageServiceError('storage_failed', `The queue failed with ${errorCode(error)}.`, { cause: error })
  })
}
