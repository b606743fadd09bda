// What one instance has seen of one model. While the model is down, one turn at a time probes it for all the others.
import { ModelError, type Model } from '../../agent/model/ports'
import { someoneWaits } from '../../protocol/hold'
import type { Outage } from '../../protocol/holds/outages'
import { holdOf } from '../../record/work'
import type { Run } from '../run/run'
import { orStop } from '../run/stopping'
import type { Services } from '../services'
import { within } from '../time-limit'

/** A turn waits this long for the model before it is held. */
export const QUICK_WAIT_MS = 5000
const PROBE_EVERY_MS = 5000
/** A longer `Retry-After` may be meant for that one prompt, so it does not hold up other turns. */
const MAX_SHARED_WAIT_MS = 65_000
/** After a `Retry-After`, people who wait have the renewed quota to themselves for up to this long. */
const HEAD_START_MS = 5000
/** A model that names a wait, and has answered within this time, is throttled and not down. */
const THROTTLED_MS = 120_000

class ModelHealth {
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

const healths = new WeakMap<Services['records'], WeakMap<object, ModelHealth>>()

/** Two deployments can have one name, so a model is known by its object. Without one it is the settings' model. */
export function healthOf({ records }: Services, model: Model | undefined): ModelHealth {
  const ofInstance = healths.get(records) ?? new WeakMap<object, ModelHealth>()
  const health = ofInstance.get(model ?? records) ?? new ModelHealth()
  healths.set(records, ofInstance.set(model ?? records, health))
  return health
}

/** A turn that someone waits for outwaits a short `Retry-After`, or another turn's probe. Others go straight to a hold. */
export async function mayAsk(run: Run, health: ModelHealth): Promise<boolean> {
  const { clock } = run.services
  const isUrgent = someoneWaits(run.thread.head)
  const waitMs = health.notBefore - clock.now()
  if (isUrgent && health.probe) await orStop(run, within(clock, QUICK_WAIT_MS, health.probe))
  else if (isUrgent && !health.isDown && waitMs > 0 && waitMs <= QUICK_WAIT_MS) {
    await clock.sleep(waitMs, run.signal, { backoff: true })
  }
  return health.isOpen(clock.now(), isUrgent)
}

/** No model of the turn can be reached just now. */
export class ModelDownError extends ModelError {
  readonly outage: Outage

  /** `refusals` has each model's own error, where it was asked. */
  constructor(services: Services, models: (Model | undefined)[], refusals: (ModelError | undefined)[]) {
    const first = refusals.find(Boolean)
    super('unavailable', first?.message ?? 'The model has just refused other turns.', first?.retryAfterMs)
    this.promptInDoubt = refusals[0]?.promptInDoubt ?? false
    this.durationMs = first?.durationMs
    this.isJournaled = refusals.every((refusal) => !refusal || refusal.isJournaled)

    const now = services.clock.now()
    const seen = models.map((model) => healthOf(services, model))
    const waits = seen.map(({ notBefore }, index) => {
      const retryAfterMs = refusals[index]?.retryAfterMs
      return retryAfterMs === undefined ? notBefore : now + retryAfterMs
    })
    const notBefore = Math.min(...waits)
    this.outage = {
      wasAsked: first !== undefined,
      answeredAt: Math.max(...seen.map(({ answeredAt }) => answeredAt)),
      notBefore: notBefore > now ? notBefore : undefined,
      promptInDoubt: refusals[0]?.promptInDoubt,
      chosenModel: models[0] === services.agent.model ? undefined : models[0]?.modelId,
    }
  }
}

/** Spares a held turn its hooks, its toolsets and the reading of its history while no model would be asked anyway. */
export function assertMayAsk(run: Run): void {
  const { services, thread } = run
  const held = holdOf(thread.head, 'model')
  if (!held || held.chosenModel !== undefined) return
  const models = [services.agent.model, ...(services.agent.fallbackModels ?? [])]
  const now = services.clock.now()
  const isUrgent = someoneWaits(thread.head)
  const mayBeAsked = (health: ModelHealth): boolean =>
    health.isOpen(now, isUrgent) || (isUrgent && (health.probe !== undefined || !health.isDown))
  if (!models.some((model) => mayBeAsked(healthOf(services, model)))) throw new ModelDownError(services, models, [])
}
