// While a thread has work, a wake-up for it is in the queue. A wake-up may end only when the thread has no work, or
// when a later one is known to have been sent and is due soon enough. The head lists those, once they are sent.
import type { Rules, Services } from '../engine/services'
import type { Draft } from '../record/thread'

/** Under the queue's seven days. A wake-up that comes before its work is due sends the next. */
const MAX_DELAY_SECONDS = 6 * 86_400
/** Delays are whole seconds. */
const SLACK_MS = 1000
const MAX_NOTED = 4

export function noteWakeUp({ head }: Draft, at: number): void {
  head.wakeUps = [...new Set([...(head.wakeUps ?? []), at])].slice(-MAX_NOTED)
}

/** Whether a wake-up that has not been taken yet is due by then. */
export function isCovered({ leaseMs }: Rules, known: (number | undefined)[], dueAt: number, now: number): boolean {
  // Another instance's clock may have set the time, so one that is nearly due proves nothing.
  const untakenFrom = now + leaseMs / 6
  return known.some((at = 0) => at > untakenFrom && dueAt > now && at <= dueAt + SLACK_MS)
}

/** Gives the time before which the wake-up cannot be taken. */
export async function sendWakeUp(services: Services, threadId: string, dueAt: number, input?: number): Promise<number> {
  const now = services.clock.now()
  const seconds = Math.min(Math.max(0, Math.ceil((dueAt - now) / 1000)), MAX_DELAY_SECONDS)
  const at = now + seconds * 1000
  await services.queue.send({ threadId, at, ...(input !== undefined && { input }) }, seconds)
  return at
}
