import { OWNER_PATIENCE_MS } from '../protocol/lease'
import type { Clock } from '../record/ports'
import { StorageServiceError } from '../storage/errors'

export const TIMED_OUT = Symbol('timed out')

/** The work's result, or `TIMED_OUT`. The work is not stopped. */
export async function within<T>(clock: Clock, ms: number, work: PromiseLike<T>): Promise<T | typeof TIMED_OUT> {
  const done = new AbortController()
  try {
    return await Promise.race([work, clock.sleep(ms, done.signal).then((): typeof TIMED_OUT => TIMED_OUT)])
  } finally {
    done.abort(TIMED_OUT)
  }
}

/** Tries the work every second until it succeeds or that time has passed. */
export async function persistently<T>(clock: Clock, ms: number, work: () => Promise<T>): Promise<T> {
  for (const giveUpAt = clock.now() + ms; ; await clock.sleep(1000)) {
    try {
      return await work()
    } catch (error) {
      if (clock.now() > giveUpAt) throw error
    }
  }
}

/** Outwaits a short outage of storage. Any other error is the work's own, and `otherwise` gives what stands for it. */
export function pastOutage<T>(clock: Clock, work: () => Promise<T>, otherwise: (error: unknown) => T): Promise<T> {
  return persistently(clock, OWNER_PATIENCE_MS, () =>
    work().catch((error: unknown) => {
      if (error instanceof StorageServiceError) throw error
      return otherwise(error)
    }),
  )
}
