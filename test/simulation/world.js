// The real engine on several hosts, with the storage, queue and channel that they share.
const { createAgent } = require('./agent')
const { build } = require('./build')
const { answer } = require('./model')
const { SECOND, MINUTE, START, createChance } = require('./timeline')

const { Host, Timeline, Unreachable, VirtualQueue } = build

const HOSTS = 3
const MAX_QUEUED = 80
/** How long the platform hides a message from other workers, and how long a sender waits for an answer. */
const HIDDEN_MS = 10 * MINUTE
const REQUEST_MS = 15 * SECOND
const UNAVAILABLE = new Set(['Unreachable', 'storage_failed', 'outcome_unknown', 'thread_contended'])

class World {
  time = new Timeline(START)
  lossNoticedMs = SECOND
  storage = new build.MemoryStorage({ now: () => this.time.now })
  /** Every call made so far, and the faults that they met. */
  calls = []
  faults = []
  deployments = 0
  /** Which of the agent's two editions the next hosts run. */
  edition = 0
  /** Errors that no fault explains. */
  surprises = []
  /** Set by the conversation: how the channel takes a message, a sign-in, and each head as it is stored. */
  on = {}
  #hosts = []
  #queue = new VirtualQueue({
    time: this.time,
    hiddenMs: HIDDEN_MS,
    pollMs: () => this.chance.between(0, SECOND),
    worker: () => {
      const host = this.#anyHost()
      return { host, wake: (message) => host.engine.wake(message) }
    },
    onError: (error) => this.#failed(error),
  })
  #started = 0
  #hasTypes = true
  #downUntil = {}
  #ticksUntil = 0

  /** `plan` gives the fault for the call of that number, if it has one. */
  constructor({ seed, plan, maxSkewMs = 0, trace, cast = { createAgent, answer } }) {
    this.cast = cast
    this.chance = createChance(seed)
    this.plan = plan
    this.maxSkewMs = maxSkewMs
    this.trace = (text) => trace?.(`${((this.time.now - START) / SECOND).toFixed(3).padStart(12)}  ${text}`)
  }

  latencyMs() {
    return this.chance.between(1, 8)
  }

  onCrash(host) {
    this.trace(`${host.name} dies`)
  }

  faultAt(host, service, what) {
    if (this.#queue.messages.length === MAX_QUEUED) this.surprises.push('Wake-ups multiply.')
    const number = this.calls.push(service)
    let fault = this.plan(number)
    if (fault) this.faults.push(fault)
    if (fault && service === 'queue') this.#tickAfter(fault.ms ?? 0)
    // An outage takes one operation of a service: writes may fail while reads work.
    const operation = `${service} ${what.split(' ')[0]}`
    if (fault?.kind === 'outage') this.#downUntil[operation] = this.time.now + fault.ms
    if (this.time.now < this.#downUntil[operation]) fault = { kind: 'lostRequest' }
    this.trace(`${host.name} #${number} ${service} ${what}${fault ? `  <<< ${fault.kind} ${fault.ms ?? ''}` : ''}`)
    return fault
  }

  /** The timer runs each minute, but has work only after the queue has failed. */
  #tickAfter(faultMs) {
    const idle = this.time.now > this.#ticksUntil
    this.#ticksUntil = Math.max(this.#ticksUntil, this.time.now + Math.min(faultMs, 2 * MINUTE) + 5 * MINUTE)
    const tick = () => {
      void this.request((engine) => engine.tick())
      if (this.time.now <= this.#ticksUntil) this.time.after(MINUTE, tick)
    }
    if (idle) this.time.after(this.chance.between(0, MINUTE), tick)
  }

  /** Ends every host. The next ones run a build with or without the agent's `types`, or its other edition. */
  deploy({ hasTypes = this.#hasTypes, edition = this.edition }) {
    this.edition = edition
    this.deployments++
    this.#hasTypes = hasTypes
    for (const host of this.#hosts) host.crash()
  }

  /** One attempt by an outside caller. Gives `{ value }`, `{ refusal }` with an error's code, or nothing. */
  request(send) {
    const host = this.#anyHost()
    return new Promise((resolve) => {
      const cancel = this.time.after(REQUEST_MS, resolve)
      const reply = (outcome) => {
        if (host.dead) return
        cancel()
        resolve(outcome)
      }
      send(host.engine).then(
        (value) => reply({ value }),
        (error) =>
          reply(
            error instanceof build.TurnkeepError && !UNAVAILABLE.has(error.code)
              ? { refusal: error.code }
              : this.#failed(error),
          ),
      )
    })
  }

  /** An engine that meets no fault and has nothing cached, for looking at what is stored. */
  observer() {
    const clock = { now: () => this.time.now, sleep: (ms) => this.time.sleep(ms) }
    return build.createEngine({ agent: createAgent(), threadStorage: this.storage, clock, leaseSeconds: 30 }).threads
  }

  #failed(error) {
    if (!(error instanceof Unreachable) && !UNAVAILABLE.has(error.code)) this.surprises.push(error.stack)
  }

  #anyHost() {
    this.#hosts = this.#hosts.filter(({ dead }) => !dead)
    while (this.#hosts.filter(({ awake }) => awake).length < HOSTS) this.#hosts.push(this.#startHost())
    return this.chance.pick(this.#hosts.filter(({ awake }) => awake))
  }

  #startHost() {
    const host = new Host(this, `host${++this.#started}`, this.chance.between(-this.maxSkewMs, this.maxSkewMs))
    host.world = this
    const agent = this.cast.createAgent(host, this.edition)
    host.engine = build.createEngine({
      agent: this.#hasTypes ? agent : { ...agent, types: {} },
      threadStorage: this.#storageOf(host),
      queue: this.#queue.from(host),
      channel: {
        render: async (reply) => [{ body: reply }],
        send: ({ to }, reply) =>
          host.call('connector', `send ${reply.text ?? reply.kind}`, () => this.on.send(to, reply)),
        signIn: () => host.call('connector', 'get token', () => this.on.signIn()),
      },
      callModel: (request) => this.cast.answer(host, request),
      clock: host.clock,
      ids: { next: this.chance.hex },
      log: (_level, event, fields) => {
        this.trace(`${host.name} logs ${event} ${JSON.stringify(fields)}`)
        const code = fields?.error
        if (code && !UNAVAILABLE.has(code)) this.surprises.push(`${event}: ${code}`)
      },
      leaseSeconds: 30,
      journalRetentionDays: 365,
    })
    return host
  }

  #storageOf(host) {
    const { storage } = this
    const write = async (changes, options) => {
      const results = await storage.write(changes, options)
      for (const { key, status } of results) {
        if (status === 'succeeded' && key.startsWith('heads/')) this.on.head(build.openHead(changes[key], key))
        if (status !== 'succeeded') this.trace(`${host.name} gets ${status}`)
      }
      return results
    }
    return host.reach({
      write,
      read: (keys) => storage.read(keys),
      delete: (keys, options) => storage.delete(keys, options),
      list: (prefix, options) => storage.list(prefix, options),
    })
  }
}

module.exports = { World }
