// Sends the wake-ups that protocol/wake-ups.ts asks for. One that the queue refuses leaves a marker for the timer.
import type { RunDeadline } from '../protocol/advance'
import { clockMargin, missingWakeUps } from '../protocol/wake-ups'
import { FORMAT } from '../record/head'
import { escapeThreadId } from '../record/names'
import type { Thread } from '../record/thread'
import { dueAt } from '../record/work'
import { keysUnder } from '../threads/erase'
import type { Services } from './services'

const MARKERS = 'unwoken/'

function enqueue({ clock, queue }: Services, threadId: string, dueAt: number, input?: number): Promise<number> {
  const now = clock.now()
  const seconds = Math.max(0, Math.ceil((dueAt - now) / 1000))
  const at = now + seconds * 1000
  return queue.send({ threadId, at, ...(input !== undefined && { input }) }, seconds).then(() => at)
}

/** Gives the time before which the wake-up cannot be taken. */
export async function sendWakeUp(services: Services, threadId: string, dueAt: number, input?: number): Promise<number> {
  try {
    return await enqueue(services, threadId, dueAt, input)
  } catch (error) {
    const marker = { [MARKERS + escapeThreadId(threadId)]: { format: FORMAT } }
    // If storage is down as well, the caller's own retry is what is left.
    await services.records.storage.write(marker).catch(() => undefined)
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
  const missing = missingWakeUps(services, { at, held: head.work.lease !== undefined }, known, services.clock.now())
  await Promise.all(missing.map((time) => sendWakeUp(services, id, time, input)))
}

/** A crash could take a long run together with the wake-up that guards it. So the next is sent before that is due. */
export async function keepWakeUpAhead(
  run: { services: Services; deadline: RunDeadline; thread: Thread },
  signal: AbortSignal,
): Promise<void> {
  const { services, deadline } = run
  const { clock, leaseMs } = services
  // A request sends its first one beside the start of the run.
  const first = deadline.inRequest ? clock.now() + leaseMs : 0
  while (!signal.aborted) {
    const last = Math.max(deadline.wakeUpAt ?? first, ...(run.thread.head.work.wakeUps ?? []))
    const left = last - clockMargin(services) - clock.now()
    if (left > 0) await clock.sleep(left, signal)
    else {
      await sendWakeUp(services, run.thread.id, clock.now() + leaseMs).then(
        (at) => (deadline.wakeUpAt = at),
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
