import type { TokenCredential } from '@azure/identity'
import type { DequeuedMessageItem, QueueClient } from '@azure/storage-queue'
import { TurnkeepError } from '../../errors'
import { once } from '../../once'
import type { Settings } from '../settings'

const longestDelaySeconds = 7 * 24 * 60 * 60
// A channel waits about ten seconds, so an outage must show as a refusal well before that.
const callTimeoutMs = 5000

/** It lets its holder change or delete a message, until someone has received or changed that message. */
export type MessageReceipt = Pick<DequeuedMessageItem, 'messageId' | 'popReceipt'>
export type QueueMessage = MessageReceipt & Pick<DequeuedMessageItem, 'messageText' | 'dequeueCount'>

/** One Azure Storage queue. Every failure is a `queue_unavailable` error. */
export class StorageQueue {
  readonly #client: () => Promise<QueueClient>
  readonly #createIfMissing: boolean

  constructor(
    readonly name: string,
    { connectionString, queueServiceUri }: Settings['storageAccount'],
    credential: TokenCredential,
  ) {
    this.#createIfMissing = connectionString !== undefined
    this.#client = once(async () => {
      const { QueueClient } = await import('@azure/storage-queue')
      // Repeating a send whose answer was lost only adds a spare wake-up.
      const options = { retryOptions: { maxTries: 3, retryDelayInMs: 100, maxRetryDelayInMs: 500 } }
      return connectionString
        ? new QueueClient(connectionString, name, options)
        : new QueueClient(`${queueServiceUri}/${name}`, credential, options)
    })
  }

  /** The message never expires. A delay past the service's seven days is cut to that. */
  async send(messageText: string, delaySeconds = 0): Promise<MessageReceipt> {
    const visibilityTimeout = Math.min(Math.max(Math.ceil(delaySeconds), 0), longestDelaySeconds)
    const { messageId, popReceipt } = await this.#call((client, abortSignal) =>
      client.sendMessage(messageText, { visibilityTimeout, messageTimeToLive: -1, abortSignal }),
    )
    return { messageId, popReceipt }
  }

  async receive(numberOfMessages: number, visibilityTimeout: number): Promise<QueueMessage[]> {
    const { receivedMessageItems } = await this.#call((client, abortSignal) =>
      client.receiveMessages({ numberOfMessages, visibilityTimeout, abortSignal }),
    )
    return receivedMessageItems
  }

  /** The texts of the first few messages that are due and that no worker has taken. */
  async peek(): Promise<string[]> {
    const { peekedMessageItems } = await this.#call((client, abortSignal) =>
      client.peekMessages({ numberOfMessages: 32, abortSignal }),
    )
    return peekedMessageItems.map(({ messageText }) => messageText)
  }

  /** Stores the message's text, hides it for so many seconds from now, and gives it the new receipt. */
  async hide(message: Omit<QueueMessage, 'dequeueCount'>, seconds: number): Promise<void> {
    const { messageId, messageText } = message
    const { popReceipt } = await this.#call((client, abortSignal) =>
      client.updateMessage(messageId, message.popReceipt, messageText, seconds, { abortSignal }),
    )
    message.popReceipt = popReceipt ?? message.popReceipt
  }

  async delete({ messageId, popReceipt }: MessageReceipt): Promise<void> {
    await this.#call((client, abortSignal) => client.deleteMessage(messageId, popReceipt, { abortSignal }))
  }

  /** Roughly how many messages the queue holds, hidden ones included. */
  async count(): Promise<number> {
    const properties = await this.#call((client, abortSignal) => client.getProperties({ abortSignal }))
    return properties.approximateMessagesCount ?? 0
  }

  async #call<T>(request: (client: QueueClient, abortSignal: AbortSignal) => Promise<T>): Promise<T> {
    try {
      const client = await this.#client()
      const abortSignal = AbortSignal.timeout(callTimeoutMs)
      try {
        return await request(client, abortSignal)
      } catch (error) {
        if (!this.#createIfMissing || (error as { code?: string }).code !== 'QueueNotFound') throw error
        await client.createIfNotExists({ abortSignal })
        return await request(client, abortSignal)
      }
    } catch (cause) {
      const { code, name } = cause as NodeJS.ErrnoException
      const reason = code ?? (name === 'AbortError' ? 'no answer in time' : name)
      const message = `The queue "${this.name}" could not be used (${reason}). Try again; "turnkeep doctor" finds the cause.`
      throw new TurnkeepError('queue_unavailable', message, { cause })
    }
  }
}
