// What Azure Functions does around the real triggers: the queue's limits, the poison queue and the minute timer.
const { extensions } = require('../../../host.json')
const { build } = require('./build')
const { SECOND, MINUTE } = require('./timeline')

const { batchSize, newBatchThreshold = batchSize / 2, maxDequeueCount } = extensions.queues
/** How many wake-ups one instance runs at once. */
const PLACES = batchSize + newBatchThreshold
const HIDDEN_MS = 10 * MINUTE

class Platform {
  poisoned = []
  #attempts = new WeakMap()
  #ticksUntil = 0

  constructor(world) {
    this.world = world
    this.queue = new build.VirtualQueue({
      time: world.time,
      hiddenMs: HIDDEN_MS,
      pollMs: () => world.pollMs(),
      worker: () => {
        const host = world.anyHost()
        return { host, wake: (message) => this.#inPlace(host, () => this.#attempt(host, message)) }
      },
      onError: (error) => world.failed(error),
    })
  }

  /** As the real client does, it sends a copy, and reports a failure as an outage. */
  queueOf(host) {
    const { send, ...byReceipt } = this.queue.from(host)
    const unavailable = () => Promise.reject(new build.TurnkeepError('queue_unavailable', 'The queue is down.'))
    return {
      ...byReceipt,
      send: (message, seconds) =>
        send({ ...message }, seconds).catch((e) =>
          e instanceof build.Unreachable ? unavailable() : Promise.reject(e),
        ),
    }
  }

  /** The timer runs each minute, but has nothing to do unless the queue has failed. */
  tickFor(ms) {
    const { time, chance } = this.world
    const idle = time.now > this.#ticksUntil
    this.#ticksUntil = Math.max(this.#ticksUntil, time.now + ms)
    const tick = () => {
      const host = this.world.anyHost()
      // It logs what went wrong, and the world reads the log.
      build.timerTrigger(this.#runtimeOf(host)).catch(() => undefined)
      if (time.now <= this.#ticksUntil) time.after(MINUTE, tick)
    }
    if (idle) time.after(chance.between(SECOND, MINUTE), tick)
  }

  async #inPlace(host, work) {
    host.places ??= { taken: 0, waiting: [] }
    const { places } = host
    if (places.taken < PLACES) places.taken++
    else await new Promise((resolve) => places.waiting.push(resolve))
    try {
      await work()
    } finally {
      if (places.waiting.length > 0) places.waiting.shift()()
      else places.taken--
    }
  }

  async #attempt(host, message) {
    const attempt = (this.#attempts.get(message) ?? 0) + 1
    this.#attempts.set(message, attempt)
    try {
      if (attempt <= maxDequeueCount) return await build.workerTrigger(message, this.#runtimeOf(host))
    } catch (error) {
      if (attempt < maxDequeueCount) throw error
    }
    await host.call('queue', 'poison', () => {
      this.poisoned.push({ messageText: Buffer.from(JSON.stringify(message)).toString('base64'), visibleAt: 0 })
      this.tickFor(5 * MINUTE)
    })
  }

  #runtimeOf(host) {
    const { time } = this.world
    const receive = (count, seconds) =>
      this.poisoned
        .filter(({ visibleAt }) => visibleAt <= time.now)
        .slice(0, count)
        .map((message) => Object.assign(message, { visibleAt: time.now + seconds * SECOND }))
    const remove = (message) => void (this.poisoned = this.poisoned.filter((other) => other !== message))
    const poison = {
      count: () => host.call('queue', 'count poisoned', () => this.poisoned.length),
      receive: (count, seconds) => host.call('queue', 'receive poisoned', () => receive(count, seconds)),
      delete: (message) => host.call('queue', 'delete poisoned', () => remove(message)),
    }
    const storageQueues = { poison, wakeups: { peek: async () => [] } }
    return { engine: host.engine, log: host.log, queue: this.queueOf(host), storageQueues }
  }
}

module.exports = { Platform }
