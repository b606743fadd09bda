import { errorCode } from '../../errors'
import type { TurnChange } from '../../protocol/draft'
import { ThreadError } from '../../record/errors'
import { dueAt } from '../../record/work'
import { commit, type Services } from '../services'
import { persistently } from '../time-limit'
import { sendWakeUp } from '../wake-ups'

const PATIENCE_MS = 60_000

/**
 * A change by someone who holds no lease, with a wake-up for whatever work the thread then has. A refused or repeated
 * change gets one too: its first attempt may have died between the commit and the wake-up.
 */
export async function commitAndWake<T>(services: Services, threadId: string, change: TurnChange<T>): Promise<T> {
  const committing = commit(services, threadId, change)
  const { head } = await committing.then(
    ({ thread }) => thread,
    (error: unknown) => (error instanceof ThreadError ? services.records.read(threadId) : Promise.reject(error)),
  )
  const due = dueAt(head)
  if (due !== undefined) await sendWakeUp(services, threadId, due)
  return (await committing).value
}

/**
 * A change that no caller would repeat if the process died between its commit and its wake-up. So another wake-up goes
 * first, due once the commit has been made or given up.
 */
export async function commitUnasked(services: Services, threadId: string, change: TurnChange<void>): Promise<void> {
  const { clock } = services
  const wakeAt = (time: () => number): Promise<unknown> =>
    persistently(clock, PATIENCE_MS, () => sendWakeUp(services, threadId, time()))
  // While the queue is down, the change is still better stored than lost.
  const [first] = await Promise.allSettled([wakeAt(() => clock.now() + 3 * PATIENCE_MS)])
  const due = dueAt((await commit(services, threadId, change, PATIENCE_MS)).thread.head)
  if (due === undefined) return
  const second = first.status === 'rejected' ? wakeAt(() => due) : sendWakeUp(services, threadId, due)
  await second.catch((error: unknown) =>
    services.log('error', 'run.interrupted', { threadId, error: errorCode(error) }),
  )
}
