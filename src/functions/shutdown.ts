// What an instance does when it is told to stop.
import { setTimeout as sleep } from 'node:timers/promises'

/** Storage that does not answer must not keep a process alive that was told to end. */
const GRACE_MS = 4000

export async function withinGrace(work: (Promise<void> | undefined)[]): Promise<void> {
  const finished = Promise.allSettled(work.filter((part) => part !== undefined))
  await Promise.race([finished, sleep(GRACE_MS, undefined, { ref: false })])
}

/** When it scales in, the platform may end a worker with this signal, and then runs no `appTerminate` hook. */
export function beforeSigterm(finish: () => Promise<void>): void {
  process.once('SIGTERM', () => {
    const isHandledElsewhere = process.listenerCount('SIGTERM') > 0
    // A listener takes the place of the signal's usual effect, so the signal is sent again.
    void finish().then(() => isHandledElsewhere || process.kill(process.pid, 'SIGTERM'))
  })
}
