// Bounds the bytes that an instance has in flight, so that many large files at once cannot exhaust its memory.
import { getHeapStatistics } from 'node:v8'

/** Ordinary messages and an operator's requests are smaller than this, and never wait for room. */
export const SMALL_BYTES = 64 * 1024

/** On its way through parsing, storage and the model's client, each byte is copied several times. */
const shareOfMemory = (): number =>
  Math.min(getHeapStatistics().heap_size_limit, process.constrainedMemory() || Infinity) / 10

/** Room for a number of bytes. Whatever comes alone is let in, however large it is. */
export class Room {
  #taken = 0
  readonly #waiting = new Set<{ bytes: number; enter(): void }>()

  constructor(private readonly size = shareOfMemory()) {}

  /** `own` is the part of `bytes` that the asker has taken already. */
  fits(bytes: number, own = 0): boolean {
    return bytes <= SMALL_BYTES || this.#taken === own || this.#taken - own + bytes <= this.size
  }

  /** Takes the room whether or not it is free. */
  take(bytes: number): void {
    this.#taken += bytes
  }

  giveBack(bytes: number): void {
    this.#taken -= bytes
    this.#letIn()
  }

  /** Runs the work once there is room, in the order of asking. If the signal comes first, it throws its reason. */
  use<T>(bytes: number, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (bytes <= SMALL_BYTES) return work()
    return this.#waitFor(bytes, signal).then(() => work().finally(() => this.giveBack(bytes)))
  }

  #waitFor(bytes: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted()
      const leave = (): void => {
        this.#waiting.delete(waiter)
        this.#letIn()
        reject(signal?.reason as Error)
      }
      const waiter = { bytes, enter: () => resolve(signal?.removeEventListener('abort', leave)) }
      signal?.addEventListener('abort', leave)
      this.#waiting.add(waiter)
      this.#letIn()
    })
  }

  #letIn(): void {
    for (const next of this.#waiting) {
      if (!this.fits(next.bytes)) return
      this.#waiting.delete(next)
      this.take(next.bytes)
      next.enter()
    }
  }
}

/** For what callers have sent. Nothing waits for it: a request that finds it full is refused. */
export const requestRoom = new Room()
