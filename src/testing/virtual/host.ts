// One instance of the function app. All that it does to the outside is a call, and any call can meet a fault.
import type { Clock } from '../../record/ports'
import type { StorageV2 } from '../../storage/contract'
import type { Timeline } from './timeline'

export interface Fault {
  kind: 'crashBefore' | 'crashAfter' | 'lostRequest' | 'lostAnswer' | 'lateRequest' | 'stallBefore' | 'stallAfter'
  /** How long a stall lasts, or how late a request is. */
  ms?: number
}

export interface Network {
  readonly time: Timeline
  /** Asked once for each call, as it is made. */
  faultAt(host: Host, service: string, what: string): Fault | undefined
  /** How long a request, or an answer, is on its way. */
  latencyMs(): number
  /** How long a caller waits before it gives a call up as lost. */
  readonly lossNoticedMs: number
  onCrash?(host: Host): void
}

export interface CallOptions {
  /** How long the service works before it answers. */
  takesMs?: number
  /** A loss is silence, and not an error. */
  hangs?: boolean
}

/** What a caller sees of a lost request or answer. */
export class Unreachable extends Error {
  override name = 'Unreachable'
}

export class Host {
  dead = false
  readonly clock: Clock
  #pausedUntil = 0

  constructor(
    readonly network: Network,
    readonly name: string,
    skewMs = 0,
  ) {
    this.clock = { now: () => network.time.now + skewMs, sleep: (ms, signal) => this.#sleep(ms, signal) }
  }

  get awake(): boolean {
    return !this.dead && this.#pausedUntil <= this.network.time.now
  }

  /** Nothing happens on a dead host, and on a paused one it waits. */
  after(ms: number, happen: () => void, label?: string): () => void {
    const { time } = this.network
    const when = (): void => {
      if (this.awake) happen()
      else if (!this.dead) time.after(this.#pausedUntil - time.now, when, label)
    }
    return time.after(ms, when, label)
  }

  crash(): void {
    this.dead = true
    this.network.onCrash?.(this)
  }

  /** `act` is what the service does when the request arrives. */
  call<T>(service: string, what: string, act: () => T | Promise<T>, options: CallOptions = {}): Promise<T> {
    const { network } = this
    const { takesMs = 0, hangs = false } = options
    const label = `${this.name} ${service} ${what}`
    return new Promise((resolve, reject) => {
      if (this.dead) return
      const { kind, ms = 0 } = network.faultAt(this, service, what) ?? {}
      const lose = (): void => {
        if (!hangs) this.after(network.lossNoticedMs, () => reject(new Unreachable(`${service} ${what}`)))
      }
      const arrive = async (): Promise<void> => {
        const answer = (async () => act())()
        await Promise.allSettled([answer])
        if (kind === 'crashAfter') this.crash()
        if (kind === 'stallAfter') this.#pause(ms)
        if (kind === 'lostAnswer') lose()
        else if (kind !== 'lateRequest')
          this.after(takesMs + network.latencyMs(), () => resolve(answer), `answer ${label}`)
      }

      if (kind === 'crashBefore') return this.crash()
      if (kind === 'stallBefore') this.#pause(ms)
      if (kind === 'lostRequest' || kind === 'lateRequest') lose()
      if (kind === 'lostRequest') return
      // A request that has left arrives even if its sender dies.
      const leave = (): void =>
        void network.time.after(
          kind === 'lateRequest' ? ms : network.latencyMs(),
          () => void arrive(),
          `request ${label}`,
        )
      if (this.awake) leave()
      else this.after(0, leave)
    })
  }

  /** The storage, as this host reaches it. */
  reach(storage: StorageV2, service = 'storage'): StorageV2 {
    return {
      read: (keys, options) => this.call(service, `read ${keys}`, () => storage.read(keys, options)),
      write: (changes, options) =>
        this.call(service, `write ${Object.keys(changes)}`, () => storage.write(changes, options)),
      delete: (keys, options) => this.call(service, `delete ${keys}`, () => storage.delete(keys, options)),
      list: (prefix, options) => this.call(service, `list ${prefix}`, () => storage.list(prefix, options)),
    }
  }

  #pause(ms: number): void {
    this.#pausedUntil = Math.max(this.#pausedUntil, this.network.time.now + ms)
  }

  #sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve()
      const done = (): void => {
        cancel()
        signal?.removeEventListener('abort', done)
        resolve()
      }
      const cancel = this.after(ms, done)
      signal?.addEventListener('abort', done)
    })
  }
}
