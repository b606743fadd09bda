// After any one fault, acknowledged work moves within two minutes of the fault's end. This watches every thread for it.
const { SECOND, MINUTE } = require('./timeline')

const BOUND_MS = 2 * MINUTE
/** Each further fault can hide one more wake-up, for the queue's ten minutes. */
const HIDDEN_MS = 11 * MINUTE

/** When a worker owes the thread its next step. It is worked out apart from the product's `dueAt`, which it tests. */
function owedAt({ work, inbox, active, outbox, ledger }) {
  if (work.lease) return 0
  const destinationOf = ({ approver, letter }) => (approver ?? letter)?.threadId
  const firsts = outbox.unsent.filter((p, _, all) => p === all.find((q) => destinationOf(q) === destinationOf(p)))
  return Math.min(
    active || inbox.waiting.length > 0 ? 0 : Infinity,
    ...firsts.map(({ notBefore = 0 }) => notBefore),
    ...inbox.reminders.map(({ at }) => at),
    ...ledger.open.map(({ status, approval, waiting }) =>
      status === 'awaitingApproval' ? approval.expiresAt : (!waiting?.overdue && waiting?.dueAt) || Infinity,
    ),
  )
}

/** Changes when a worker has been at the thread, be it only to find that it must wait. Another's commit leaves it. */
const markOf = ({ work: { lease, blocked, awaitsBuild, paused }, journal }) =>
  String([lease?.token, lease?.until, journal.lastTurn, ...[blocked, awaitsBuild, paused].map((wait) => wait?.retryAt)])

class Punctuality {
  late = new Set()
  /** By thread: `{ since, mark, hasLostWorker }`. */
  #owed = new Map()
  #faults = []
  #endsAt = 0
  #crashes = []
  #abandoned = new Set()

  constructor(time) {
    this.time = time
  }

  onHead(threadId, head) {
    const { now } = this.time
    const before = this.#owed.get(threadId)
    this.#check(threadId)
    const [at, mark] = [owedAt(head), markOf(head)]
    const since = at > now || before?.mark !== mark ? Math.max(at, now) : Math.min(before.since, now)
    const { stalls = 0 } = head.active ?? {}
    this.#owed.set(threadId, { since, mark, hasLostWorker: stalls > 0 })
    if (stalls > 1 && before?.mark !== mark) this.#onSuspectRun()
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
  onAbandoned(threadId) {
    this.#abandoned.add(threadId)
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

  /** A message that was stored while the queue was down is woken even though its sender has gone. */
  #isExcused(threadId) {
    const isOfQueue = ({ service, kind }) => service === 'queue' && !/crash/.test(kind)
    return this.#abandoned.has(threadId) && (this.#crashes.length > 0 || !this.#faults.every(isOfQueue))
  }

  #check(threadId) {
    const { since = Infinity } = this.#owed.get(threadId) ?? {}
    const waitedMs = this.time.now - Math.max(since, this.#endsAt)
    if (waitedMs <= BOUND_MS || this.#isExcused(threadId)) return
    const crashes = this.#crashes.filter(({ at }) => at > since - HIDDEN_MS)
    const causes = new Set(crashes.map(({ cause }) => cause))
    const faults = this.#faults.length + causes.size + Number(crashes.some(({ exposed }) => exposed.includes(threadId)))
    if (waitedMs > BOUND_MS + Math.max(0, faults - 1) * HIDDEN_MS) {
      this.late.add(`thread ${threadId} stood still for ${Math.round(waitedMs / SECOND)} s after ${faults} faults`)
    }
  }
}

module.exports = { Punctuality }
