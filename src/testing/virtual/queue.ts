// The Storage Queue and its trigger: a message comes back until a worker has finished with it and deleted it.
import type { WakeQueue, WakeUp } from '../../engine/ports'
import type { Host } from './host'
import type { Timeline } from './timeline'

const MAX_DELAY_SECONDS = 7 * 86_400
const RETRY_MS = 5000

export interface Worker {
  host: Host
  wake(message: WakeUp): Promise<void>
}

export interface QueueOptions {
  time: Timeline
  /** Whoever gets the next message. */
  worker(): Worker
  /** How long a message stays hidden once its worker no longer renews it. */
  hiddenMs: number
  /** How long a message that is due waits for a worker's next look. */
  pollMs?(): number
  onError(error: unknown): void
}

export class VirtualQueue {
  /** Sent, and not yet deleted, with the delay in seconds and the time due. One that is taken out is lost. */
  readonly messages: { message: WakeUp; delay: number; at: number; taken?: boolean }[] = []
  /** By receipt, for each message that nobody has received or changed: what takes it out of the queue. */
  readonly #untouched = new Map<string, () => void>()
  #sent = 0

  constructor(private readonly options: QueueOptions) {}

  /** The queue, as this host reaches it. */
  from(host: Host): Required<WakeQueue> {
    return {
      send: (message, seconds) => host.call('queue', `send +${seconds}s`, () => this.add(message, seconds)),
      replace: (receipt, message, seconds) =>
        host.call('queue', `replace +${seconds}s`, () => this.replace(receipt, message, seconds)),
      delete: (receipt) => host.call('queue', 'withdraw', () => this.delete(receipt)),
    }
  }

  replace(receipt: string, message: WakeUp, delaySeconds: number): void {
    this.delete(receipt)
    this.add(message, delaySeconds)
  }

  delete(receipt: string): void {
    const remove = this.#untouched.get(receipt)
    if (!remove) throw new Error('The receipt is no longer that of a message.')
    remove()
  }

  /** Gives the message's receipt. */
  add(message: WakeUp, delaySeconds: number): string {
    const { time, worker, hiddenMs, pollMs, onError } = this.options
    if (!(delaySeconds >= 0 && delaySeconds < MAX_DELAY_SECONDS)) {
      throw new RangeError(`The queue refuses a delay of ${delaySeconds} s.`)
    }
    const entry: VirtualQueue['messages'][number] = { message, delay: delaySeconds, at: time.now + delaySeconds * 1000 }
    const { messages } = this
    let holder: Host | undefined
    let cancel: (() => void) | undefined
    const receipt = String(++this.#sent)
    const remove = (): void => {
      if (messages.includes(entry)) messages.splice(messages.indexOf(entry), 1)
      this.#untouched.delete(receipt)
      cancel?.()
    }
    const showAfter = (ms: number): void => {
      cancel?.()
      cancel = time.after(ms + (pollMs?.() ?? 0), () => void work(), `wake-up ${message.threadId}`)
    }
    const work = async (): Promise<void> => {
      if (!messages.includes(entry)) return
      showAfter(hiddenMs)
      if (holder?.awake) return
      const { host, wake } = worker()
      holder = host
      entry.taken = true
      this.#untouched.delete(receipt)
      let finished = false
      try {
        await host.call('queue', 'receive', () => undefined)
        await wake(message)
        finished = true
        await host.call('queue', 'delete', remove)
      } catch (error) {
        onError(error)
        // A message whose deletion fails stays hidden. Only one whose function fails is given back early.
        if (host.dead || finished || !messages.includes(entry)) return
        entry.taken = false
        showAfter(RETRY_MS)
      } finally {
        if (holder === host) holder = undefined
      }
    }
    messages.push(entry)
    this.#untouched.set(receipt, remove)
    showAfter(delaySeconds * 1000)
    return receipt
  }
}
