// A deployed agent in this process: one host at a time, and the storage, queue and channel that outlive it.
import type { Agent } from '../agent/agent'
import { defineAgent } from '../agent/define-agent'
import { ModelError, type ModelAnswer, type ModelRequest } from '../agent/model/ports'
import { createEngine, type Engine } from '../engine/engine'
import { errorCode, TurnkeepError } from '../errors'
import { Records } from '../record/commits/records'
import { openHead, type StoredHead } from '../record/format/stored-head'
import type { Conversation, Head } from '../record/head'
import { HEADS } from '../record/names'
import type { ToolExecution } from '../record/views'
import type { StorageV2 } from '../storage/contract'
import { StorageServiceError } from '../storage/errors'
import { MemoryStorage } from '../storage/memory-storage'
import { threadIdOfHead } from '../threads/finding/entries'
import { createStores, type Stores } from '../threads/stores/stores'
import { withProviderErrors } from './provider-errors'
import { takeMistake } from './scripted-model'
import { saying, StubbornModel } from './stubborn-model'
import { TestChannel } from './test-channel'
import { currentTrial } from './trial'
import { Unrecorded } from './unrecorded'
import { Host, Unreachable, type Fault, type Network } from './virtual/host'
import { Pace } from './virtual/pace'
import { VirtualQueue } from './virtual/queue'
import { Timeline } from './virtual/timeline'

export interface TestOptions {
  /** Takes the place of the agent's own model, and of the one that the settings would name. */
  model?: Agent['model']
  /** When the clock starts. The present by default. */
  now?: Date
}

// Short, so that recovering from a fault moves the clock too little to set off a reminder or an expiry.
const LEASE_SECONDS = 5
const HIDDEN_MS = 5000
const RECOVERY_MS = 15_000

interface Instance {
  host: Host
  engine: Engine
  died: Promise<void>
  die(): void
}

export class TestApp implements Network {
  readonly time: Timeline
  readonly pace: Pace
  readonly lossNoticedMs = 0
  /** A scenario's `approve()` must not hit upon a repeat that the stubborn model has asked for. */
  readonly channel = new TestChannel(
    (reply) => reply.kind === 'approval' && Boolean(reply.repeatsUnknown && this.#stubborn?.hasTried),
  )
  readonly dataStorage = new MemoryStorage({ now: () => this.time.now })
  /** By thread: resolves once its latest message has been accepted, which a stop must not overtake. */
  readonly accepting = new Map<string, Promise<void>>()
  readonly #threadStorage = new MemoryStorage({ now: () => this.time.now })
  readonly #answers = new Unrecorded<ModelAnswer>()
  readonly #queue: VirtualQueue
  readonly #trial = currentTrial()
  readonly #stubborn = this.#trial?.isStubborn ? new StubbornModel() : undefined
  /** What is wrong with the test itself. Its next action throws the first. */
  readonly #mistakes: unknown[] = []
  readonly #threadIds = new Set<string>()
  readonly #installed = new Set<string>()
  readonly #installs: (() => Promise<void>)[] = []
  #installing = Promise.resolve()
  #faults = 0
  #agent!: Agent
  #model: Agent['model']
  #instance: Instance | undefined

  constructor(agent: Agent, { model, now = new Date() }: TestOptions) {
    if (Number.isNaN(new Date(now).getTime())) throw new TurnkeepError('invalid_test', '"now" is a Date.')
    this.time = new Timeline(new Date(now).getTime())
    this.pace = new Pace(this.time)
    this.#queue = new VirtualQueue({
      time: this.time,
      hiddenMs: HIDDEN_MS,
      worker: () => {
        const { host, engine } = this.#running()
        return {
          host,
          wake: (message) =>
            this.pace.during(
              host,
              engine.wake(message).then(() => this.#atWaits(host)),
            ),
        }
      },
      onError: (error) => void (isLoss(error) || this.#mistakes.push(error)),
    })
    this.deploy(agent, model)
  }

  /** For reading. They meet no fault. */
  get stores(): Stores {
    return createStores(this.#threadStorage, { types: this.#agent.types })
  }

  /** For reading too. */
  get records(): Records {
    return new Records(this.#threadStorage)
  }

  /** Those of every chat, task and sub-agent. */
  async executions(): Promise<ToolExecution[]> {
    return (await Promise.all([...this.#threadIds].map((id) => this.stores.executions.list(id)))).flat()
  }

  /** Ends the host, whatever it is doing. The next one runs this build. */
  deploy(agent: Agent, model: Agent['model'] = this.#model): void {
    if (typeof agent !== 'object' || agent === null || 'default' in agent) {
      throw new TurnkeepError('invalid_test', 'Pass the agent itself: the default export of its module.')
    }
    if (agent.hosted) throw new TurnkeepError('invalid_test', 'A hosted bot needs the local host, and not testAgent().')
    this.#agent = defineAgent(agent)
    this.#model = model
    this.#instance?.host.crash()
    if (agent.schedules) this.#installs.push(() => this.#tick())
  }

  /** Starts a build's schedules. Each occurrence then sets the next, so only a fault calls for another tick. */
  async #tick(): Promise<void> {
    for (let before = -1; before !== this.#faults;) {
      before = this.#faults
      await this.request((engine) => engine.tick())
    }
  }

  /** Repeats a request until it is answered, as Bot Service does. Time must be running. */
  async request<T>(send: (engine: Engine) => Promise<T>): Promise<T> {
    for (;;) {
      const { host, engine, died } = this.#running()
      const answered = this.pace.during(host, send(engine)).then((value) => ({ value }))
      const answer = await Promise.race([answered, died]).catch((error: unknown) => {
        if (!isLoss(error)) throw error
      })
      if (answer) return answer.value
    }
  }

  /** Installs the bot in a person's own chat, before the next action. */
  install(threadId: string, conversation: Conversation): void {
    if (this.#installed.has(threadId)) return
    this.#installed.add(threadId)
    this.#installs.push(() => this.request((engine) => engine.updateAddress(threadId, conversation, { to: threadId })))
  }

  /** Does something to the app, and waits for all that follows from it. */
  async act(action: () => unknown): Promise<void> {
    for (const install of this.#installs.splice(0))
      this.#installing = this.#installing.then(() => this.#settle(install))
    await this.#installing
    await this.#settle(action)
  }

  async #settle(action: () => unknown): Promise<void> {
    const outcomes = await Promise.allSettled([(async () => action())(), this.pace.rest()])
    if (this.#mistakes.length > 0) throw this.#mistakes.splice(0)[0]
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  }

  latencyMs(): number {
    return 0
  }

  faultAt(_host: Host, service: string, what: string): Fault | undefined {
    const fault = this.#trial?.faultAt(service, what)
    if (fault) this.pace.extend(RECOVERY_MS)
    if (fault) this.#faults++
    return fault
  }

  onCrash(): void {
    if (this.#queue.messages.length > 0) this.pace.extend(RECOVERY_MS)
    this.#interrupted()
    this.#instance?.die()
    this.#instance = undefined
    this.time.onChange?.()
  }

  /** Once a worker has left a task waiting, `checkCrashes` may restart the app. */
  #atWaits(host: Host): void {
    for (const waits of this.#trial?.takeNewWaits() ?? []) if (this.faultAt(host, 'task', waits)) host.crash()
  }

  #interrupted(): void {
    this.#answers.interrupted()
    this.channel.unrecorded.interrupted()
  }

  #running(): Instance {
    if (this.#instance) return this.#instance
    const host = new Host(this, 'host')
    const threads = host.reach(this.#watched(this.#threadStorage))
    const writes = new Set<Promise<unknown>>()
    const write: StorageV2['write'] = (...call) => {
      for (const [key, stored] of Object.entries(call[0])) {
        if (key.startsWith(HEADS)) this.#trial?.committing(threadIdOfHead(key), headIn(stored, key))
      }
      const writing = threads.write(...call).finally(() => writes.delete(writing))
      writes.add(writing)
      return writing
    }
    const engine = createEngine({
      agent: this.#agent,
      threadStorage: withProviderErrors({ ...threads, write }),
      dataStorage: withProviderErrors(host.reach(this.dataStorage, 'data')),
      queue: this.#queue.from(host),
      channel: this.channel.from(host),
      clock: this.pace.clockOf(host),
      model: () => Promise.reject(new Error('The model is called through callModel.')),
      callModel: (request) => this.#callModel(host, request, writes),
      log: (_level, event) => void (event === 'run.interrupted' && this.#interrupted()),
      leaseSeconds: LEASE_SECONDS,
      requestsRoute: 'local',
      journalRetentionDays: 365,
    })
    let die!: () => void
    const died = new Promise<void>((resolve) => (die = resolve))
    return (this.#instance = { host, engine, died, die })
  }

  #watched(storage: StorageV2): StorageV2 {
    return {
      read: (...call) => storage.read(...call),
      delete: (...call) => storage.delete(...call),
      list: (...call) => storage.list(...call),
      write: async (...call) => {
        const results = await storage.write(...call)
        for (const { key, status } of results) {
          if (status !== 'succeeded' || !key.startsWith(HEADS)) continue
          const threadId = threadIdOfHead(key)
          this.#threadIds.add(threadId)
          this.#answers.committed(threadId)
          this.channel.unrecorded.committed(threadId)
          await this.#trial?.committed(key, threadId, headIn(call[0][key], key), this)
        }
        return results
      },
    }
  }

  async #callModel(host: Host, request: ModelRequest, writes: Set<unknown>): Promise<ModelAnswer> {
    const { callAiSdk } = await import('../agent/model/ai-sdk-model')
    // A fallback that is not scripted would reach a real service.
    const isScriptedFallback = request.fallback && request.model?.provider === 'turnkeep'
    const model = (isScriptedFallback ? request.model : this.#model) ?? request.model ?? this.#agent.model
    if (!model) {
      const advice = 'Give the test one: testAgent(agent, { model: scriptedModel([...]) }).'
      throw this.#refusal(new TurnkeepError('invalid_test', `This turn needs a model. ${advice}`))
    }
    // A model is real work, which no virtual call may hold. So the fault comes on the way to it, or at the next commit.
    await host.call('model', 'ask', () => undefined).catch(() => Promise.reject(new ModelError('unavailable', 'Lost.')))
    // The engine may ask ahead of a commit, and drop the answer if that fails. No line of a script is spent on that.
    while (writes.size > 0) {
      await new Promise<void>((resolve) => host.after(0, resolve))
      request.signal.throwIfAborted()
    }
    const retry = this.#trial?.struck && this.#stubborn?.answer(this.#agent, request)
    if (retry) return retry
    const question = JSON.stringify(request.messages)
    try {
      const answer = await this.#answers.once(question, undefined, () => callAiSdk(model, { ...request, model }))
      if (!host.dead) this.#answers.heard(question)
      return answer
    } catch (error) {
      const mistake = takeMistake(model)
      // The retries may have led to turns that the script does not foresee.
      if (this.#stubborn?.hasTried && errorCode(mistake) === 'script_ended') return saying('I have nothing to add.')
      throw mistake ? this.#refusal(mistake) : error
    }
  }

  #refusal(mistake: unknown): ModelError {
    this.#mistakes.push(mistake)
    return new ModelError('refused', 'The test has no answer for this.')
  }
}

const headIn = (stored: unknown, key: string): Head => openHead(structuredClone(stored) as StoredHead, key)

function isLoss(error: unknown): boolean {
  return error instanceof Unreachable || error instanceof StorageServiceError
}
