// How work that is under way learns that its turn has been stopped.
import { TurnStoppedError } from '../../protocol/turns/stop'
import type { Run } from './run'

export const STOPPED = Symbol('stopped')

export function isStopped({ signal }: Pick<Run, 'signal'>): boolean {
  return signal.reason instanceof TurnStoppedError
}

/** The work's result, or `STOPPED` as soon as the turn is. Users' code need not heed a signal, so it is not waited for. */
export async function untilStopped<T>(run: Run, work: PromiseLike<T>): Promise<T | typeof STOPPED> {
  const { signal } = run
  let check!: () => void
  const stopped = new Promise<typeof STOPPED>((resolve) => (check = () => isStopped({ signal }) && resolve(STOPPED)))
  check()
  signal.addEventListener('abort', check)
  try {
    return await Promise.race([stopped, work])
  } finally {
    signal.removeEventListener('abort', check)
  }
}

/** Gives the work's result, or throws as soon as the turn is stopped. */
export async function orStop<T>(run: Run, work: PromiseLike<T>): Promise<T> {
  const result = await untilStopped(run, work)
  if (result === STOPPED) throw new TurnStoppedError()
  return result
}
