// After any one fault, acknowledged work moves within two minutes of the fault's end. This watches every thread for it.
const { build } = require('./build')
const { SECOND, MINUTE } = require('./timeline')

const BOUND_MS = 2 * MINUTE
/** Each further fault can hide one more wake-up, for the queue's ten minutes. */
const HIDDEN_MS = 11 * MINUTE
/** A task that its build does not fit looks again within this time, whatever time its head names. */
const MISFIT_MS = 10 * MINUTE

/** When a worker owes the thread its next step. It is worked out apart from the product's `dueAt`, which it tests. */
function owedAt({ lease, stuckUntil = 0, isMisfit, turn, waiting, reminderTimes, unsent, executions }, now) {
  if (lease) return 0
  const destinationOf = ({ toPerson, toThread }) => toPerson ?? toThread
  const firsts = unsent.filter((p, _, all) => p === all.find((q) => destinationOf(q) === destinationOf(p)))
  return Math.min(
    turn || waiting.length > 0 ? stuckUntil : Infinity,
    isMisfit && turn ? now + MISFIT_MS : Infinity,
    ...firsts.map(({ notBefore = 0 }) => notBefore),
    ...reminderTimes,
    ...executions.map(({ approvalExpiresAt, waitEndsAt }) => approvalExpiresAt ?? waitEndsAt ?? Infinity),
  )
}

/** Changes when a worker has been at the thread, be it only to find that it must wait. Another's commit leaves it. */
const markOf = ({ lease, counts, retryTimes }) => String([lease?.token, lease?.until, counts.turns, ...retryTimes])

class Punctuality {
  late = new Set()
  /** By thread: `{ since, mark, hasLostWorker }`, and the keys of the inputs that it `holds` and has `held` since it last rested. */
  #owed = new Map()
  #faults = []
  #endsAt = 0
  #crashes = []
  /** The keys of inputs whose senders gave up. */
  #abandoned = new Set()

  constructor(world) {
    this.world = world
    this.time = world.time
  }

  onHead(threadId, head) {
    const { now } = this.time
    const before = this.#owed.get(threadId)
    this.#check(threadId)
    const [at, mark] = [owedAt(head, now), markOf(head)]
    const holds = [head.turn, ...head.waiting].flatMap((input) => input?.key || [])
    const isJoined = holds.some((key) => !before?.held.has(key))
    // The time of an input that joins unacknowledged work counts from its own arrival.
    const isAfresh = at > now || before?.mark !== mark || (this.#isUnacknowledged(threadId) && isJoined)
    const since = isAfresh ? Math.max(at, now) : Math.min(before.since, now)
    const { takeovers = 0 } = head.turn ?? {}
    const held = new Set(at === Infinity ? [] : [...(before?.held ?? []), ...holds])
    this.#owed.set(threadId, { since, mark, holds, held, hasLostWorker: takeovers > 0 })
    if (takeovers > 1 && before?.mark !== mark) this.#onSuspectRun()
  }

  /** Turns that may have killed a worker run one after another, so those in that line move when one of them does. */
  #onSuspectRun() {
    this.checkAll()
    for (const owed of this.#owed.values()) if (owed.hasLostWorker) owed.since = Math.max(owed.since, this.time.now)
  }

  onFault(fault) {
    const lasts = /stall|late|outage/.test(fault.kind)
    this.#trouble(lasts ? fault.ms : SECOND)
    this.#faults.push(fault)
  }

  /**
   * A host that a story ends. Crashes of one cause, such as a deployment or a killing input, are one fault. A later one
   * is a second for those threads alone whose last wake-up it may hide: all but the `awaited`.
   */
  onCrash(cause, awaited = []) {
    this.#trouble(0)
    const { now } = this.time
    const isLater = this.#crashes.some((crash) => crash.cause === cause && crash.at < now)
    const exposed = isLater ? [...this.#owed.keys()].filter((threadId) => !awaited.includes(threadId)) : []
    this.#crashes.push({ cause, at: now, exposed })
  }

  /** A sender has given up, so what it sent may have been stored without being acknowledged. */
  onAbandoned(inputId) {
    this.#abandoned.add(build.inputKey(inputId))
  }

  checkAll() {
    for (const threadId of this.#owed.keys()) this.#check(threadId)
  }

  isStranded(threadId) {
    return this.#owed.get(threadId)?.since < Infinity
  }

  /** Once nothing more will happen, whatever is owed is stranded for ever. */
  *broken() {
    for (const threadId of this.#owed.keys()) {
      if (this.isStranded(threadId) && !this.#isExcused(threadId)) this.late.add(`thread ${threadId} was never woken`)
    }
    for (const text of this.late) yield `Two minutes: ${text}.`
  }

  #trouble(ms) {
    this.checkAll()
    this.#endsAt = Math.max(this.#endsAt, this.time.now + ms)
  }

  /** Nothing is owed to a sender who gave up, but that excuses no delay to another's input. */
  #isUnacknowledged(threadId) {
    const { holds, held } = this.#owed.get(threadId)
    const isAbandoned = (key) => this.#abandoned.has(key)
    return [...held].some(isAbandoned) && holds.every(isAbandoned)
  }

  /** A message that was stored while the queue was down is woken even though its sender has gone. */
  #isExcused(threadId) {
    const isOfQueue = ({ service, kind }) => service === 'queue' && !/crash/.test(kind)
    const mayLackWakeUp = this.#crashes.length > 0 || !this.#faults.every(isOfQueue)
    return this.world.excuse('unacknowledged', this.#isUnacknowledged(threadId) && mayLackWakeUp)
  }

  #check(threadId) {
    const { since = Infinity } = this.#owed.get(threadId) ?? {}
    const waitedMs = this.time.now - Math.max(since, this.#endsAt)
    if (waitedMs <= BOUND_MS || this.#isExcused(threadId)) return
    const crashes = this.#crashes.filter(({ at }) => at > since - HIDDEN_MS)
    const causes = new Set(crashes.map(({ cause }) => cause))
    const faults = this.#faults.length + causes.size + Number(crashes.some(({ exposed }) => exposed.includes(threadId)))
    if (!this.world.excuse('hiddenWakeUp', waitedMs <= BOUND_MS + (faults - 1) * HIDDEN_MS)) {
      this.late.add(`thread ${threadId} stood still for ${Math.round(waitedMs / SECOND)} s after ${faults} faults`)
    }
  }
}

module.exports = { Punctuality }
