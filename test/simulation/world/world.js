// The real engine on several hosts, with the storage, queue and channel that they share.
const { build } = require('./build')
const { brokenByCommit } = require('./commits')
const { EXCUSES } = require('./excuses')
const { readHead } = require('./head')
const { Leases } = require('./leases')
const { Mishaps } = require('./mishaps')
const { Platform } = require('./platform')
const { Punctuality } = require('./punctuality')
const { SECOND, MINUTE, START, createChance } = require('./timeline')

const { Host, Timeline, Unreachable } = build

/** For one thread, beside the two that each of its inputs may bring, and may bring again whenever it is repeated. */
const MAX_QUEUED = 80
/** How long a sender waits for an answer. */
const REQUEST_MS = 15 * SECOND
/** The errors of an outage, and the services whose lost calls can cause each. */
const UNAVAILABLE = new Map([
  // A sub-agent's wake-up that the queue refuses is reported as this too.
  ['storage_failed', ['storage', 'queue']],
  ['outcome_unknown', ['storage']],
  ['queue_unavailable', ['queue']],
])

class World {
  lossNoticedMs = SECOND
  storage = new build.MemoryStorage({ now: () => this.time.now })
  /** How many calls have been made so far, and the faults that they met. */
  calls = 0
  faults = []
  deployments = 0
  /** Which of the agent's editions the next hosts run. */
  edition = 0
  /** Errors that no fault explains, and commits that broke a rule. */
  surprises = []
  /** The names of those that this schedule needed. */
  excuses = new Set()
  /** Set by the story's people: how the channel takes a message, a sign-in, and each head's facts as it is stored. */
  on = {}
  /** The facts of the last one stored, by thread. */
  heads = new Map()
  hosts = []
  #started = 0
  /** Requests that were answered with a failure, which their senders repeat. */
  #failedRequests = 0
  #hasTypes = true
  #downUntil = {}
  #leases = new Leases(this)

  /** `plan` gives the fault for the call of that number, if it has one. `engine` holds options of `createEngine`. */
  constructor({ seed, plan, cast, trace, maxSkewMs = 0, start = START, size = 3, engine = {} }) {
    Object.assign(this, { cast, plan, maxSkewMs, size, engineOptions: engine })
    this.time = new Timeline(start)
    this.chance = createChance(seed)
    this.platform = new Platform(this)
    this.punctuality = new Punctuality(this)
    this.mishaps = new Mishaps(this.time)
    this.trace = trace && ((text) => trace(`${((this.time.now - start) / SECOND).toFixed(3).padStart(12)}  ${text}`))
  }

  latencyMs() {
    return this.chance.between(1, 8)
  }

  pollMs() {
    return this.chance.between(0, SECOND)
  }

  pickHost(hosts) {
    return this.chance.pick(hosts)
  }

  /** Whether a check that has failed may pass. excuses.js has the names. */
  excuse(name, isJustified) {
    if (!(name in EXCUSES)) throw new Error(`world/excuses.js has no excuse named ${name}.`)
    if (isJustified) this.excuses.add(name)
    return Boolean(isJustified)
  }

  onCrash(host) {
    this.mishaps.add(host, 'host', { kind: 'crash' })
    this.trace?.(`${host.name} dies`)
  }

  faultAt(host, service, what) {
    let fault = this.plan(++this.calls)
    if (fault) {
      this.faults.push({ ...fault, service })
      this.punctuality.onFault({ ...fault, service })
      if (service === 'queue') this.platform.tickFor(Math.min(fault.ms, 2 * MINUTE) + 5 * MINUTE)
    }
    // An outage takes one operation of a service: writes may fail while reads work.
    const operation = `${service} ${what.split(' ')[0]}`
    if (fault?.kind === 'outage') this.#downUntil[operation] = this.time.now + fault.ms
    if (this.time.now < this.#downUntil[operation]) fault = { kind: 'lostRequest' }
    if (fault) this.mishaps.add(host, service, fault)
    this.trace?.(
      `${host.name} #${this.calls} ${service} ${what}${fault ? `  <<< ${fault.kind} ${fault.ms ?? ''}` : ''}`,
    )
    return fault
  }

  /** A crash that belongs to the story. It never returns. */
  kill(host, cause) {
    const toCome = this.platform.queue.messages.filter(({ at }) => at > this.time.now)
    const awaited = toCome.map(({ message }) => message.threadId)
    if (!host.dead) this.punctuality.onCrash(cause, awaited)
    return new Promise(() => host.crash())
  }

  /** Ends every host. The next ones run a build with or without the agent's `types`, or its other edition. */
  deploy({ hasTypes = this.#hasTypes, edition = this.edition }) {
    this.edition = edition
    this.deployments++
    this.#hasTypes = hasTypes
    for (const host of this.hosts) void this.kill(host, `deployment ${this.deployments}`)
  }

  /** A rolling update: for so long, a host of that edition runs beside the others. Then those get no new work. */
  async roll(edition, overlapMs) {
    this.edition = edition
    const host = this.#startHost()
    this.hosts.push(host)
    await this.time.sleep(overlapMs)
    this.hosts = this.hosts.filter((other) => other.edition === edition)
  }

  /** Items that were stored by hosts that `cause` has ended. */
  async restore(items, cause) {
    this.punctuality.onCrash(cause)
    await this.storage.write(items)
    for (const key of Object.keys(items)) this.#onStored(key, items[key])
  }

  /** One attempt by an outside caller. Gives `{ value }`, `{ refusal }` with an error's code, or nothing. */
  request(send, host = this.anyHost()) {
    return new Promise((resolve) => {
      const cancel = this.time.after(REQUEST_MS, resolve)
      const reply = (outcome) => {
        if (host.dead) return
        cancel()
        if (!outcome) this.#failedRequests++
        resolve(outcome)
      }
      send(host.engine, host).then(
        (value) => reply({ value }),
        (error) =>
          reply(
            error instanceof build.TurnkeepError && !UNAVAILABLE.has(error.code)
              ? { refusal: error.code }
              : this.failed(error, host),
          ),
      )
    })
  }

  /** For looking at what is stored. It meets no fault, and has nothing cached. */
  observer() {
    return this.observingEngine().threads
  }

  observingEngine() {
    const clock = { now: () => this.time.now, sleep: (ms) => this.time.sleep(ms) }
    const agent = this.cast.createAgent(undefined, this.edition)
    return build.createEngine({ agent, threadStorage: this.storage, clock, leaseSeconds: 30 })
  }

  /** The platform's own calls, and a trigger's errors that were judged when it logged them, come with no `host`. */
  failed(error, host) {
    this.#judge(error instanceof Unreachable ? 'Unreachable' : error.code, host, error.stack)
  }

  #judge(code, host, what) {
    // Only the stand-ins for other services throw this, and never the product.
    if (code === 'Unreachable') return
    const services = UNAVAILABLE.get(code)
    if (!services) this.surprises.push(what)
    else if (host && !this.excuse('callLost', this.mishaps.hasJustLost(host, services))) {
      this.surprises.push(`${host.name} met no fault that explains ${what}`)
    }
  }

  anyHost() {
    this.hosts = this.hosts.filter(({ dead }) => !dead)
    while (this.hosts.filter(({ awake }) => awake).length < this.size) this.hosts.push(this.#startHost())
    return this.pickHost(this.hosts.filter(({ awake }) => awake))
  }

  #onStored(key, value, writer) {
    if (!key.startsWith('heads/')) return
    const threadId = key.slice('heads/'.length)
    const { facts: head, invalid } = readHead(value, key)
    if (invalid) this.surprises.push(`Commit ${head.revision} was stored. ${invalid}`)
    this.surprises.push(...brokenByCommit(this.heads.get(threadId), head))
    this.#leases.onHead(threadId, head, writer)
    this.mishaps.onHead(threadId, head, writer)
    this.heads.set(threadId, head)
    this.punctuality.onHead(threadId, head)
    this.on.head?.(head, threadId)
    // One that a worker has taken stays beside its successor until it is deleted, which a fault can prevent.
    const queued = this.platform.queue.messages.filter((one) => one.message.threadId === threadId && !one.taken)
    const deliveries = head.counts.inputs + this.#failedRequests
    if (queued.length > MAX_QUEUED + 2 * deliveries) this.surprises.push('Wake-ups multiply.')
  }

  newHost(name, skewMs) {
    return new Host(this, name, skewMs)
  }

  #startHost() {
    const host = this.newHost(`host${++this.#started}`, this.chance.between(-this.maxSkewMs, this.maxSkewMs))
    Object.assign(host, { world: this, edition: this.edition, storage: this.#storageOf(host) })
    host.log = (_level, event, fields) => {
      this.trace?.(`${host.name} logs ${event} ${JSON.stringify(fields)}`)
      if (event === 'lease.lost') this.#leases.onLost(fields.threadId, host)
      if (fields?.error) this.#judge(fields.error, host, `${event}: ${JSON.stringify(fields)}`)
    }
    const agent = this.cast.createAgent(host, this.edition)
    host.engine = build.createEngine({
      agent: this.#hasTypes ? agent : { ...agent, types: {} },
      threadStorage: host.storage,
      queue: this.platform.queueOf(host),
      channel: {
        render: async (reply) => (this.cast.partsOf?.(reply) ?? [reply]).map((body) => ({ body })),
        send: ({ to }, reply) =>
          host.call('connector', `send ${reply.text?.slice(0, 99) ?? reply.kind}`, () => this.on.send(to, reply)),
        signIn: () => host.call('connector', 'get token', () => this.on.signIn()),
        ...this.cast.channelOf?.(host),
      },
      callModel: (request) => this.cast.answer(host, request),
      clock: host.clock,
      ids: { next: this.chance.hex },
      log: host.log,
      leaseSeconds: 30,
      journalRetentionDays: 365,
      ...this.engineOptions,
    })
    return host
  }

  #storageOf(host) {
    const { storage } = this
    const write = async (changes, options) => {
      const results = await storage.write(changes, options)
      for (const { key, status } of results) {
        if (status !== 'succeeded') this.trace?.(`${host.name} gets ${status}`)
        else this.#onStored(key, changes[key], host)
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
