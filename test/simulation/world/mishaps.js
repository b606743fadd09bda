// Which faults and crashes met which executions, so that a fault excuses only what it can have caused.
const { SECOND, MINUTE } = require('./timeline')

/** A write that failed is repeated this soon, and one that has left a host arrives sooner. */
const AFTERMATH_MS = 5 * SECOND
/** The longest that the product goes on trying, or waits, before it reports a call that has failed. */
const REPORTED_MS = MINUTE

class Mishaps {
  /** `{ host, service, kind, from, to }`. An outage is listed as each of the calls that it loses. */
  #all = []
  /** Attempts at executions, while they were stored as in flight: `{ threadId, id, attempts, host, from, to }`. */
  #flights = []

  constructor(time) {
    this.time = time
  }

  add(host, service, { kind, ms = 0 }) {
    const lastsMs = /stall|late/.test(kind) ? ms : 0
    // A call that a host makes as it begins to stand still leaves only afterwards, and so does the stall after that call.
    const stalls = kind === 'stallAfter' ? this.#all.filter((one) => one.host === host && /stall/.test(one.kind)) : []
    const from = Math.max(this.time.now, ...stalls.map(({ to }) => to - AFTERMATH_MS))
    this.#all.push({ host, service, kind, from, to: from + lastsMs + AFTERMATH_MS })
  }

  onHead(threadId, { executions }, host) {
    const { now } = this.time
    const open = this.#flights.filter((flight) => flight.threadId === threadId && flight.to === Infinity)
    const running = executions.filter(({ status }) => status === 'inFlight')
    const isAmong = (list, { id, attempts }) => list.some((one) => one.id === id && one.attempts === attempts)
    for (const flight of open) if (!isAmong(running, flight)) flight.to = now
    for (const { id, attempts } of running.filter((execution) => !isAmong(open, execution))) {
      this.#flights.push({ threadId, id, attempts, host, from: now, to: Infinity })
    }
  }

  /** What befell the hosts that ran an execution, while they ran it. */
  during(executionId) {
    const flights = this.#flights.filter(({ id }) => id === executionId)
    return this.#all.filter((one) =>
      flights.some(({ host, from, to }) => one.host === host && one.from <= to && one.to >= from),
    )
  }

  /** Whether this host has just lost a call of one of these services. The time that it stood still does not count. */
  hasJustLost(host, services) {
    const own = this.#all.filter((one) => one.host === host)
    let since = this.time.now - REPORTED_MS
    for (const { kind, from, to } of own.toReversed()) if (/stall/.test(kind) && to >= since) since -= to - from
    return own.some(({ service, kind, to }) => to >= since && /lost|late/.test(kind) && services.includes(service))
  }

  get lostModelCalls() {
    return this.#all.filter(({ service, kind }) => service === 'model' && !/crash/.test(kind)).length
  }
}

module.exports = { Mishaps }
