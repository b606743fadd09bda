import { describeError } from '../../errors'
import { toProblem } from '../../http/problems'
import { wakeUpSchema } from '../clients/wake-queue'
import type { Runtime } from '../runtime'

const outageRetrySeconds = 5

export async function handle(message: unknown, { engine, queue, log }: Runtime): Promise<void> {
  const { data: wakeUp } = wakeUpSchema.safeParse(message)
  // Throwing would only pass it between this queue and the poison queue for ever.
  if (!wakeUp) return log('warn', 'wakeup.unreadable', {})

  try {
    await engine.wake(wakeUp)
  } catch (error) {
    log('error', 'wakeup.failed', { threadId: wakeUp.threadId, ...describeError(error) })
    if (toProblem(error).status !== 503) throw error
    // An outage would use up the message's attempts, and leave the thread waiting for the timer.
    await queue.send(wakeUp, outageRetrySeconds)
  }
}
