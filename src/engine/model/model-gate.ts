// What one instance has seen of one model. While the model is down, one turn at a time probes it for all the others.
import type { Model, ModelError } from '../../agent/model/ports'
import type { Services } from '../services'

const PROBE_EVERY_MS = 5000
/** A longer `Retry-After` may be meant for that one prompt, so it does not hold up other turns. */
const MAX_SHARED_WAIT_MS = 65_000
/** After a `Retry-After`, people who wait have the renewed quota to themselves for up to this long. */
const HEAD_START_MS = 5000
/** A model that names a wait, and has answered within this time, is throttled and not down. */
const THROTTLED_MS = 120_000

export class ModelGate {
  answeredAt = 0
  /** The end of the latest `Retry-After`. */
  notBefore = 0
  /** Resolves once the probe that is under way has its verdict. */
  probe: Promise<void> | undefined
  #headStartUntil = 0
  /** Set while the model is down. */
  #probeAt: number | undefined
  /** The last thread that it has refused since it last answered. */
  #refusedThread: string | undefined

  get isDown(): boolean {
    return this.#probeAt !== undefined
  }

  /** `isUrgent` is for a turn that someone waits for. */
  isOpen(now: number, isUrgent: boolean): boolean {
    return !this.probe && now >= Math.max(this.#probeAt ?? 0, isUrgent ? this.notBefore : this.#headStartUntil)
  }

  /** While the model is down, the call that begins now is the probe. Gives the function that ends it. */
  beginCall(): () => void {
    if (!this.isDown || this.probe) return () => undefined
    let end!: () => void
    const probe = (this.probe = new Promise((resolve) => (end = resolve)))
    return () => {
      if (this.probe === probe) this.probe = undefined
      end()
    }
  }

  /** Any word from the model counts, and so does an error about the prompt. */
  noteAnswer(now: number): void {
    this.answeredAt = now
    this.#probeAt = this.#refusedThread = undefined
  }

  /** `isFinal` if the turn will make no further quick attempt. */
  noteRefusal(now: number, threadId: string, { retryAfterMs = Infinity }: ModelError, isFinal: boolean): void {
    const namesWait = retryAfterMs <= MAX_SHARED_WAIT_MS
    if (namesWait) {
      this.notBefore = Math.max(this.notBefore, now + retryAfterMs)
      this.#headStartUntil = Math.max(this.#headStartUntil, this.notBefore + Math.min(retryAfterMs, HEAD_START_MS))
    }
    if (!isFinal || (namesWait && now - this.answeredAt < THROTTLED_MS)) return
    // The refusals of a single thread may be about its prompt.
    if (this.isDown || (this.#refusedThread ?? threadId) !== threadId) this.#probeAt = now + PROBE_EVERY_MS
    this.#refusedThread = threadId
  }
}

const gates = new WeakMap<Services['records'], WeakMap<object, ModelGate>>()

/** Two deployments can have one name, so a model is known by its object. Without one it is the settings' model. */
export function gateOf({ records }: Services, model: Model | undefined): ModelGate {
  const ofInstance = gates.get(records) ?? new WeakMap<object, ModelGate>()
  const gate = ofInstance.get(model ?? records) ?? new ModelGate()
  gates.set(records, ofInstance.set(model ?? records, gate))
  return gate
}
