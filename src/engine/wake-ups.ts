import type { Services } from './services'

/** Under the queue's seven days. A wake-up that comes before its work is due sends the next. */
const MAX_DELAY_SECONDS = 6 * 86_400

/** Gives the time before which the wake-up cannot be taken. */
export async function sendWakeUp(services: Services, threadId: string, dueAt: number, input?: number): Promise<number> {
  const now = services.clock.now()
  const seconds = Math.min(Math.max(0, Math.ceil((dueAt - now) / 1000)), MAX_DELAY_SECONDS)
  const at = now + seconds * 1000
  await services.queue.send({ threadId, at, ...(input !== undefined && { input }) }, seconds)
  return at
}
