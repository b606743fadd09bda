import { z } from 'zod'
import type { Log, WakeQueue, WakeUp } from '../../engine/ports'
import { describeError } from '../../errors'
import type { MessageReceipt, StorageQueue } from './storage-queue'

/** The rest of a wake-up is the engine's business, and passes through. */
export const wakeUpSchema = z.looseObject({ threadId: z.string().min(1) })

/** The queue trigger expects base64, and the SDK leaves encoding to its caller. */
const encode = (message: WakeUp): string => Buffer.from(JSON.stringify(message)).toString('base64')

const opened = (receipt: string): MessageReceipt => JSON.parse(receipt) as MessageReceipt

export const storageWakeQueue = (queue: StorageQueue): Required<WakeQueue> => ({
  send: async (message, delaySeconds) => JSON.stringify(await queue.send(encode(message), delaySeconds)),
  replace: (receipt, message, delaySeconds) =>
    queue.hide({ ...opened(receipt), messageText: encode(message) }, delaySeconds),
  delete: (receipt) => queue.delete(opened(receipt)),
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
export function memoryWakeQueue(wake: (message: WakeUp) => Promise<unknown>, log: Log): Required<WakeQueue> {
  const timers = new Map<string, NodeJS.Timeout>()
  let sent = 0
  const send = async (message: WakeUp, delaySeconds = 0): Promise<string> => {
    const receipt = String(++sent)
    const deliver = (): void => {
      timers.delete(receipt)
      wake(message).catch((error: unknown) => {
        log('error', 'wakeup.failed', { threadId: message.threadId, ...describeError(error) })
        return send(message, retrySeconds)
      })
    }
    timers.set(receipt, setTimeout(deliver, Math.min(delaySeconds * 1000, longestTimeoutMs)).unref())
    return receipt
  }
  const remove = async (receipt: string): Promise<void> => {
    clearTimeout(timers.get(receipt))
    timers.delete(receipt)
  }
  return { send, delete: remove, replace: (receipt, ...sending) => remove(receipt).then(() => void send(...sending)) }
}
