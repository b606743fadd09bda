import { setTimeout as sleep } from 'node:timers/promises'
import { describeError } from '../../errors'
import type { QueueMessage, StorageQueue } from '../../functions/clients/storage-queue'
import { decodeMessage } from '../../functions/clients/wake-queue'
import { log } from '../../functions/telemetry/log'
import type { QueueOptions } from './queue-options'

// The platform takes this lock whatever host.json says, so a crash hides a message just as long here.
const lockSeconds = 600
const shortestPollMs = 100

interface QueueListenerOptions extends QueueOptions {
  queue: StorageQueue
  poison: StorageQueue
  invoke(message: unknown, metadata: { id: string; dequeueCount: number }): Promise<unknown>
}

/** Does for one queue what the platform's queue trigger does. */
export class QueueListener {
  readonly #held = new Map<QueueMessage, Promise<void>>()

  constructor(private readonly options: QueueListenerOptions) {}

  async run(signal: AbortSignal): Promise<void> {
    const { queue, batchSize, newBatchThreshold = Math.floor(batchSize / 2), maxPollingInterval } = this.options
    let pauseMs = shortestPollMs
    let failing = false
    while (!signal.aborted) {
      let messages: QueueMessage[] = []
      try {
        messages = await queue.receive(batchSize, lockSeconds)
        failing = false
      } catch (error) {
        if (!failing && !signal.aborted) log('warn', 'queue.unreachable', describeError(error))
        failing = true
      }
      for (const message of messages) this.#held.set(message, this.#process(message))
      while (this.#held.size > newBatchThreshold && !signal.aborted) await Promise.race(this.#held.values())

      if (messages.length > 0) {
        pauseMs = shortestPollMs
      } else {
        await sleep(pauseMs, undefined, { signal }).catch(() => {})
        pauseMs = Math.max(shortestPollMs, Math.min(pauseMs * 2, maxPollingInterval * 1000))
      }
    }
  }

  /** Gives back the messages of invocations that a shutdown cuts off. */
  async release(): Promise<void> {
    await Promise.allSettled([...this.#held.keys()].map((message) => this.options.queue.hide(message, 0)))
  }

  async #process(message: QueueMessage): Promise<void> {
    const { queue, poison, maxDequeueCount, visibilityTimeout } = this.options
    try {
      // A message whose every attempt ended in a crash gets no further one.
      const succeeded = message.dequeueCount <= maxDequeueCount && (await this.#invoke(message))
      if (!succeeded && message.dequeueCount < maxDequeueCount) {
        await queue.hide(message, Math.ceil(visibilityTimeout))
      } else {
        if (!succeeded) await poison.send(message.messageText)
        await queue.delete(message)
      }
    } catch (error) {
      log('warn', 'queue.unreachable', describeError(error))
    } finally {
      this.#held.delete(message)
    }
  }

  async #invoke(message: QueueMessage): Promise<boolean> {
    const { queue, invoke, messageEncoding } = this.options
    const renewal = setInterval(() => void queue.hide(message, lockSeconds).catch(() => {}), (lockSeconds / 2) * 1000)
    const metadata = { id: message.messageId, dequeueCount: message.dequeueCount }
    try {
      await invoke(decodeMessage(message.messageText, messageEncoding), metadata)
      return true
    } catch {
      return false
    } finally {
      clearInterval(renewal)
    }
  }
}
