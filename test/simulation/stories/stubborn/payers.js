// People who ask for payments, the bank that makes them, and an operator. Only the bank's books count as acts.
const { build } = require('../../world/build')
const { People, threadOf } = require('../../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../../world/timeline')
const { LIMIT } = require('./agent')

/** The bank's answers. It pays unless it is `refusing` or `down`. */
const STATUS = { paying: 200, refusing: 422, losing: 504, down: 503 }

const hasOnceKey = ({ tool }) => tool === 'refund' || tool === 'grant'
const sumOf = (payments) => payments.reduce((sum, { cents }) => sum + cents, 0)

class Payers extends People {
  /** By job, each of which is one act. `newJob` has the fields. */
  jobs = new Map()
  /** By chat: what its person does with a card that is not about a repeat. */
  #habits = new Map()
  #cards = new Set()
  #doubted = new Set()
  #messages = 0

  constructor(world) {
    super(world)
    world.on = {
      planOf: (job) => this.jobs.get(job),
      total: (job) => sumOf(this.jobs.get(job).payments),
      pay: (request) => this.#pay(request),
      send: (chat, reply) => (reply.kind === 'approval' && void this.#decide(chat, reply), {}),
      head: ({ executions }, threadId) => {
        for (const { id, status } of executions) if (status === 'unknown') void this.#operate(threadId, id)
      },
    }
  }

  /**
   * `bank` is how the bank takes its first requests. The model's first calls are `opening`. It then has so many `tries`
   * after errors and doubts, and so many `echoes` of a call that went well.
   */
  newJob(tool, { via, bank = [], ...plan } = {}) {
    const job = `j${this.jobs.size + 1}`
    this.jobs.set(job, {
      ...{ tool, bank: [...bank], opening: [{ via, why: 'first' }], tries: 3, echoes: 0 },
      ...{ retriesVia: [undefined, undefined, 'clerk', 'office'], payments: [], approvedRepeats: 0 },
      ...plan,
    })
    return job
  }

  /** `habit` is `approves`, `denies` or `ignores`. */
  newChat(habit = 'approves') {
    const chat = `p${this.#habits.size + 1}`
    this.#habits.set(chat, habit)
    return chat
  }

  conversationOf = (chat) => ({ channelId: 'simulation', conversationId: chat, user: { id: chat } })

  /** Gives the input's key once it is acknowledged, while its turn may still be running. */
  async say(chat, text, { host, ...more } = {}) {
    const id = `m${++this.#messages}`
    const submission = {
      ...{ threadId: threadOf(chat), id, kind: 'message', body: { text, meta: {} }, user: { id: chat } },
      ...{ conversation: this.conversationOf(chat), address: { to: chat }, ...more },
    }
    const send = (engine) => engine.submit(submission, { runForMs: 8 * SECOND, caller: 'watches' })
    await this.insist(send, { host })
    return build.inputKey(id)
  }

  #pay(request) {
    const { bank, payments } = this.jobs.get(request.job)
    const mood = bank.shift() ?? 'paying'
    const isKnown = request.name === 'charge' && payments.some(({ key }) => key === request.key)
    if (!isKnown && (mood === 'paying' || mood === 'losing')) payments.push(request)
    return STATUS[mood]
  }

  async #decide(chat, { threadId, executionId, input, repeatsUnknown }) {
    const { oneIn, pick } = this.world.chance
    const habit = this.#habits.get(chat)
    if (habit === 'ignores' || this.#cards.has(executionId)) return
    this.#cards.add(executionId)
    await this.time.sleep(pick([0, 2 * SECOND, MINUTE]))
    const approves = habit === 'approves' && (!repeatsUnknown || oneIn(4))
    if (approves && repeatsUnknown) this.jobs.get(input.job ?? input.task.split(' ')[0]).approvedRepeats++
    await this.insist((engine) =>
      engine.settle(threadId, { kind: 'approval', executionId, approved: approves, by: { id: chat } }),
    )
  }

  /** The operator may find a payment at once, but says that there is none only when no request can be on its way. */
  async #operate(threadId, id) {
    if (this.#doubted.has(id)) return
    this.#doubted.add(id)
    const { input } = (await this.world.observer().execution(threadId, id)) ?? {}
    if (!input) return
    const { payments, isSettledLate } = this.jobs.get(input.job)
    const isPaid = () => payments.some(({ key, name }) => key === id || name === 'charge')
    await this.time.sleep(this.world.chance.pick([300, SECOND, MINUTE, HOUR]))
    if (isSettledLate || !isPaid()) await this.time.sleep(3 * HOUR)
    const outcome = isPaid() ? { result: `paid ${input.job}` } : { error: 'The bank has no such payment.' }
    await this.insist((engine) => engine.settle(threadId, { kind: 'call', executionId: id, resolution: outcome }))
  }

  /** In the end a newcomer asks for each act that has a `onceKey`, and again for each fault that may have met them. */
  async hold(acts) {
    await super.hold(acts)
    await this.time.sleep(2 * DAY)
    for (const [job, plan] of [...this.jobs].filter(([, plan]) => hasOnceKey(plan))) {
      Object.assign(plan, { bank: [], opening: [{ why: 'last' }], tries: 0 })
      for (let faults = -1; faults < this.world.faults.length;) {
        faults = this.world.faults.length
        await this.say(this.newChat(), `${job} please`)
        await this.time.sleep(DAY)
      }
    }
  }

  *brokenPromises() {
    for (const [job, plan] of this.jobs)
      for (const text of this.#problemsOf(plan)) yield `Acts: ${plan.tool} ${job} ${text}.`
  }

  *#problemsOf(plan) {
    const { tool, payments, approvedRepeats } = plan
    const unapproved = payments.filter(({ isApproved }) => !isApproved)
    if (tool === 'grant' && unapproved.length > 0) yield 'was paid without approval'
    if (hasOnceKey(plan)) {
      if (payments.length > 1) yield `was paid ${payments.length} times under one onceKey`
      if (payments.length === 0) yield 'never happened, and its onceKey was never freed'
    } else if (tool === 'spend') {
      if (sumOf(unapproved) > LIMIT) yield 'passed the limit without approval'
    } else if (payments.length > 1 + approvedRepeats) {
      yield `was paid ${payments.length} times, with ${approvedRepeats} repeats approved`
    }
    // Refusing everything would keep each of the promises above.
    if (plan.isOwed && payments.length < plan.isOwed && this.world.faults.length === 0) yield 'was left unpaid'
  }
}

module.exports = { Payers }
