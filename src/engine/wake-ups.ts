// Sends the wake-ups that protocol/wake-ups.ts asks for. One that the queue refuses leaves a marker for the timer.
import { errorCode } from '../errors'
import type { RunDeadline } from '../protocol/advance'
import type { TurnChange } from '../protocol/draft'
import { clockMargin, freedTimers, isNeedless, missingWakeUps, type Timer } from '../protocol/wake-ups'
import { ThreadError } from '../record/errors'
import { FORMAT } from '../record/head'
import { listUnderOwner } from '../record/indexes/index-writes'
import { escapeThreadId } from '../record/names'
import type { Thread } from '../record/thread'
import { dueAt } from '../record/work'
import type { StorageV2 } from '../storage/contract'
import { keysUnder } from '../threads/erase'
import type { WakeUp } from './ports'
import { retry } from './retry'
import { commit, type Services } from './services'

const MARKERS = 'unwoken/'
/** How long a commit by someone who holds no lease may take. */
const PATIENCE_MS = 60_000

type Sending = Pick<WakeUp, 'input' | 'spareAt'> & { inPlaceOf?: string }
type Guarded = { services: Services; deadline: RunDeadline; thread: Thread }

async function enqueue(services: Services, threadId: string, dueAt: number, how: Sending = {}): Promise<Timer> {
  const { clock, queue } = services
  const { inPlaceOf, ...fields } = how
  const now = clock.now()
  const seconds = Math.max(0, Math.ceil((dueAt - now) / 1000))
  const message = { threadId, at: now + seconds * 1000, ...fields }
  const { at } = message
  if (!inPlaceOf || !queue.replace) return { at, receipt: (await queue.send(message, seconds)) ?? undefined }
  return queue.replace(inPlaceOf, message, seconds).then(
    () => ({ at }),
    () => enqueue(services, threadId, dueAt, fields),
  )
}

/** Handles the error of work that a wake-up will come back to. */
export function logInterruption({ log }: Services, threadId: string): (error: unknown) => void {
  return (error) => log('error', 'run.interrupted', { threadId, error: errorCode(error) })
}

/** Leaves a marker, which the timer removes once it has sent the wake-up, and gives its key. */
export async function markForTimer(storage: StorageV2, threadId: string): Promise<string> {
  const key = MARKERS + escapeThreadId(threadId)
  await storage.write({ [key]: { format: FORMAT } })
  return key
}

/** Gives the time before which the wake-up cannot be taken, and its receipt. */
export async function sendWakeUp(services: Services, threadId: string, dueAt: number, how?: Sending): Promise<Timer> {
  try {
    return await enqueue(services, threadId, dueAt, how)
  } catch (error) {
    // If storage is down as well, the caller's own retry is what is left.
    await markForTimer(services.records.storage, threadId).catch(() => undefined)
    throw error
  }
}

/** Sees to it that whatever work the thread has will be woken. */
export async function ensureWakeUps(
  services: Services,
  { id, head }: Thread,
  { known = head.work.wakeUps ?? [], input }: { known?: number[]; input?: number | undefined } = {},
): Promise<void> {
  const at = dueAt(head)
  if (at === undefined) return
  const now = services.clock.now()
  const work = { at, held: head.work.lease !== undefined, isTask: head.task !== undefined }
  const missing = missingWakeUps(services, work, known, now)
  if (!head.task) return void (await Promise.all(missing.map((time) => sendWakeUp(services, id, time, { input }))))
  // The spare goes first, so that the other can name it, and its worker need not send a third.
  const timers = freedTimers(head, now)
  let spareAt: number | undefined
  for (const time of missing.reverse()) {
    spareAt = (await sendWakeUp(services, id, time, { input, spareAt, inPlaceOf: timers.pop()?.receipt })).at
  }
}

/** Sends the wake-up behind a run that began without one, and deletes it again if the run leaves it nothing to do. */
export async function guardRun(run: Guarded, working: Promise<void>, input?: number): Promise<void> {
  const { services, deadline } = run
  const { at, receipt } = await sendWakeUp(services, run.thread.id, services.clock.now() + services.leaseMs, { input })
  deadline.wakeUpAt = at
  // Nobody waits for the deletion. If it fails, a worker drops the wake-up.
  void working
    .then(() => (receipt && isNeedless(services, run.thread.head, at) ? services.queue.delete?.(receipt) : undefined))
    .catch(() => undefined)
}

/**
 * Commits for someone who holds no lease, and wakes whatever work the thread then has. A refused or repeated
 * change wakes it too, because its first attempt may have died between the commit and the wake-up.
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
 * Commits a change that no caller would repeat if the process died between its commit and its wake-up. So another wake-up goes
 * first, due once the commit has been made or given up.
 */
export async function commitWithGuardWakeUp(
  services: Services,
  threadId: string,
  change: TurnChange<void>,
): Promise<void> {
  const { clock } = services
  // While the queue is down, the change is still better stored than lost.
  await sendWakeUp(services, threadId, clock.now() + 1.5 * PATIENCE_MS).catch(() => undefined)
  const { thread } = await commit(services, threadId, change, PATIENCE_MS)
  await retry({ clock, forMs: PATIENCE_MS }, () => ensureWakeUps(services, thread)).catch(
    logInterruption(services, threadId),
  )
}

/** Sends a wake-up that is due once a commit which is about to begin has been made or given up. */
export async function wakeLater(services: Services, threadId: string): Promise<void> {
  await sendWakeUp(services, threadId, services.clock.now() + 3 * PATIENCE_MS)
}

/** A crash could take a long run together with the wake-up that guards it. So the next is sent before that is due. */
export async function keepWakeUpAhead(run: Guarded, signal: AbortSignal): Promise<void> {
  const { services, deadline } = run
  const { clock, leaseMs } = services
  // `guardRun` sends the first one of a request, and of a sub-agent that has just been begun.
  const first = deadline.inRequest || run.thread.head.version.revision === 1 ? clock.now() + leaseMs : 0
  while (!signal.aborted) {
    const last = Math.max(deadline.wakeUpAt ?? first, ...(run.thread.head.work.wakeUps ?? []))
    const left = last - clockMargin(services) - clock.now()
    if (left > 0) await clock.sleep(left, signal)
    else {
      await sendWakeUp(services, run.thread.id, clock.now() + leaseMs).then(
        ({ at }) => (deadline.wakeUpAt = at),
        () => clock.sleep(leaseMs, signal),
      )
    }
  }
}

/** Wakes the threads whose wake-ups the queue refused, and gives their number. */
export async function wakeMarked(services: Services, signal?: AbortSignal): Promise<number> {
  const { storage } = services.records
  let woken = 0
  for await (const keys of keysUnder(storage, MARKERS, 32)) {
    if (signal?.aborted) break
    const markers = [...(await storage.read(keys))].filter(({ value }) => value)
    await Promise.all(
      markers.map(async ({ key, version }) => {
        await enqueue(services, decodeURIComponent(key.slice(MARKERS.length)), 0)
        // A marker that has been written again since stands for later work.
        await storage.delete([key], { expectedVersion: version })
      }),
    )
    woken += markers.length
  }
  return woken
}
