import { z } from 'zod'
import type { Log, WakeQueue, WakeUp } from '../../engine/ports'
import { describeError } from '../../errors'
import type { StorageQueue } from './storage-queue'

/** The rest of a wake-up is the engine's business, and passes through. */
export const wakeUpSchema = z.looseObject({ threadId: z.string().min(1) })

/** The queue trigger expects base64, and the SDK leaves encoding to its caller. */
export const storageWakeQueue = (queue: StorageQueue): WakeQueue => ({
  send: (message, delaySeconds) => queue.send(Buffer.from(JSON.stringify(message)).toString('base64'), delaySeconds),
})

/** What the queue trigger hands to a function: JSON already parsed, anything else as text. */
export function decodeMessage(messageText: string, encoding = 'base64'): unknown {
  const text = encoding === 'base64' ? Buffer.from(messageText, 'base64').toString() : messageText
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}

const longestTimeoutMs = 2 ** 31 - 1
const retrySeconds = 5

/** Stands in for the Storage Queue when everything lives in one process's memory. */
export function memoryWakeQueue(wake: (message: WakeUp) => Promise<unknown>, log: Log): WakeQueue {
  const schedule = (message: WakeUp, delaySeconds = 0): void => {
    const deliver = (): void =>
      void wake(message).catch((error: unknown) => {
        log('error', 'wakeup.failed', { threadId: message.threadId, ...describeError(error) })
        schedule(message, retrySeconds)
      })
    setTimeout(deliver, Math.min(delaySeconds * 1000, longestTimeoutMs)).unref()
  }
  return { send: async (message, delaySeconds) => schedule(message, delaySeconds) }
}
