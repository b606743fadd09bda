import { metrics } from '@opentelemetry/api'
import { decodeMessage, wakeUpSchema } from '../clients/wake-queue'
import type { Runtime } from '../runtime'

const batchSize = 32
const lockSeconds = 120

/** Gives each wake-up that ran out of attempts another round, and says so, since its thread has been waiting. */
export async function revivePoisoned({ storageQueues, queue, log }: Runtime, signal: AbortSignal): Promise<void> {
  if (!storageQueues) return
  const { poison } = storageQueues
  const poisoned = metrics.getMeter('turnkeep').createCounter('turnkeep.wakeups.poisoned')

  // Only as many as are there now, or one that fails again at once would keep this loop going.
  for (let left = await poison.count(); left > 0 && !signal.aborted; left -= batchSize) {
    const messages = await poison.receive(Math.min(left, batchSize), lockSeconds)
    if (messages.length === 0) return
    for (const message of messages) {
      const { data: wakeUp } = wakeUpSchema.safeParse(decodeMessage(message.messageText))
      // Sent before it is deleted: a crash in between leaves two, which is harmless.
      if (wakeUp) await queue.send(wakeUp, 0)
      log('error', 'wakeup.poisoned', { threadId: wakeUp?.threadId, revived: wakeUp !== undefined })
      poisoned.add(1)
      await poison.delete(message)
    }
  }
}
