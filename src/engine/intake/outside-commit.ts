import { errorCode } from '../../errors'
import type { TurnChange } from '../../protocol/draft'
import { ThreadError } from '../../record/errors'
import { listUnderOwner } from '../../record/indexes/index-writes'
import { retry } from '../retry'
import { commit, type Services } from '../services'
import { ensureWakeUps, sendWakeUp } from '../wake-ups'

const PATIENCE_MS = 60_000

/**
 * A change by someone who holds no lease, with wake-ups for whatever work the thread then has. A refused or repeated
 * change gets them too: its first attempt may have died between the commit and the wake-up.
 */
export async function commitAndWake<T>(services: Services, threadId: string, change: TurnChange<T>): Promise<T> {
  const committing = commit(services, threadId, change)
  const thread = await committing.then(
    (committed) => committed.thread,
    (error: unknown) => (error instanceof ThreadError ? services.records.read(threadId) : Promise.reject(error)),
  )
  await ensureWakeUps(services, thread)
  await listUnderOwner(services.records.storage, thread)
  return (await committing).value
}

/**
 * A change that no caller would repeat if the process died between its commit and its wake-up. So another wake-up goes
 * first, due once the commit has been made or given up.
 */
export async function commitUnasked(services: Services, threadId: string, change: TurnChange<void>): Promise<void> {
  const { clock } = services
  // While the queue is down, the change is still better stored than lost.
  await sendWakeUp(services, threadId, clock.now() + 1.5 * PATIENCE_MS).catch(() => undefined)
  const { thread } = await commit(services, threadId, change, PATIENCE_MS)
  await retry({ clock, forMs: PATIENCE_MS }, () => ensureWakeUps(services, thread)).catch((error: unknown) =>
    services.log('error', 'run.interrupted', { threadId, error: errorCode(error) }),
  )
}

/** Due once a commit that is about to begin has been made or given up. */
export async function wakeLater(services: Services, threadId: string): Promise<void> {
  await sendWakeUp(services, threadId, services.clock.now() + 3 * PATIENCE_MS)
}
