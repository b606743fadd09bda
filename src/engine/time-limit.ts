import type { Clock } from '../record/ports'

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
