import { randomBytes } from 'node:crypto'

export interface Clock {
  now(): number
  /**
   * Resolves after `ms`, or as soon as the signal aborts. Never rejects. A `backoff`, like a sleep with no signal,
   * races no other work, so a test's clock may skip it.
   */
  sleep(ms: number, signal?: AbortSignal, options?: { backoff: true }): Promise<void>
}

export interface Ids {
  /** That many unguessable hexadecimal digits. */
  next(length: number): string
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (ms, signal) =>
    new Promise((resolve) => {
      if (signal?.aborted) return resolve()
      const done = (): void => {
        clearTimeout(timer)
        signal?.removeEventListener('abort', done)
        resolve()
      }
      const timer = setTimeout(done, ms)
      signal?.addEventListener('abort', done)
    }),
}

export const randomIds: Ids = {
  next: (length) =>
    randomBytes(Math.ceil(length / 2))
      .toString('hex')
      .slice(0, length),
}

/** A whole number from `least` to `most`. */
export function between(ids: Ids, least: number, most: number): number {
  return Math.round(least + ((most - least) * parseInt(ids.next(2), 16)) / 255)
}

/** A wait between half of `ms` and all of it, so that rivals do not retry in step. */
export function jittered(ids: Ids, ms: number): number {
  return between(ids, ms / 2, ms)
}
