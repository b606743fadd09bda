// Everyone outside the agent: a user, an approver, an operator, the channel and the systems that tools act on.
// They keep a record of what they did and saw, against which the promises are checked.
const { build } = require('../../world/build')
const { People, threadOf } = require('../../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../../world/timeline')

const ann = { id: 'ann' }
const boss = { id: 'boss', aadObjectId: 'boss-in-entra' }
const chief = { id: 'chief' }
const THREAD = threadOf(ann.id)
const BY_OPERATOR = 'It happened, says the operator.'

class Conversation extends People {
  /** By job: `{ verb, text, sentAt, acknowledgedAt?, answers? }`. */
  inputs = new Map()
  /** The keys of inputs, in the order in which they were first stored. */
  storedKeys = new Set()
  /** Executions that were stored as in flight, and effects that began before theirs was. */
  intents = new Set()
  unannounced = []
  effects = []
  /** Executions that someone approved, or had run again. */
  approved = new Set()
  retried = []
  /** Who pressed Approve, and the input that they were shown: `{ executionId, person, input }`. */
  consents = []
  /** By execution, the outcomes of an operation that were said to count. */
  completions = new Map()
  /** Unknown executions that the operator could not find. */
  hidden = []
  /** What the channel took, and what it was offered: `{ to, reply, at }`. */
  delivered = []
  offered = []
  #attempts = new Map()
  #watched = new Set()
  #signedIn = false

  constructor(world) {
    super(world)
    world.on = {
      attempt: (name) => this.#attempts.set(name, (this.#attempts.get(name) ?? 0) + 1).get(name),
      head: (head) => this.#watch(head),
      send: (to, reply) => this.#take(to, reply),
      signIn: () => (this.#signedIn ? { token: 'a token' } : { card: { signIn: true } }),
      effectBegins: (effect) => this.intents.has(effect.key) || this.unannounced.push(effect),
      effect: (effect) => this.#suffer(effect),
    }
  }

  #submission(user, job, text) {
    const conversation = { channelId: 'simulation', conversationId: user.id, user }
    return { threadId: threadOf(user.id), id: job, kind: 'message', body: { text }, user, conversation }
  }

  meetApprover() {
    const meet = (user) => {
      const { threadId, conversation } = this.#submission(user)
      return this.insist((engine) => engine.updateAddress(threadId, conversation, { to: user.id }))
    }
    return Promise.all([boss, chief].map(meet))
  }

  /** `copies` are delivered side by side. With `waits`, the sender takes the answer in the response. */
  async say(verb, { copies = 1, waits = false, attempts, host } = {}) {
    const job = `j${this.inputs.size + 1}`
    const input = { verb, text: `${verb} ${job}`, sentAt: this.time.now, waits, answers: [] }
    this.inputs.set(job, input)
    const submission = { ...this.#submission(ann, job, input.text), address: { to: 'ann' } }
    // Large enough for an item of its own, which cleanup may sweep only when no run of the handler needs it.
    if (verb === '/page') submission.body.value = 'x'.repeat(2100)
    const send = (engine) =>
      waits ? engine.ask(submission, { withinMs: 8 * SECOND }) : engine.submit(submission, { runForMs: 8 * SECOND })
    const deliver = async () => {
      const passing = ['turn_not_started', 'turn_still_running', 'type_not_registered']
      const { value, refusal } = (await this.insist(send, { passing, attempts, host })) ?? {}
      if (refusal) this.world.surprises.push(`${input.text} was refused with ${refusal}.`)
      if (!value) return this.world.punctuality.onAbandoned(job)
      input.acknowledgedAt ??= this.time.now
      if (waits) input.answers.push(value)
    }
    await Promise.all(Array.from({ length: copies }, deliver))
    return deliver
  }

  #take(to, reply) {
    const seen = { to, reply, at: this.time.now }
    this.offered.push(seen)
    if (reply.text?.includes('(refused)')) throw new build.DeliveryError('refused', 'The channel answered 403.')
    const attempt = reply.text?.includes('(throttled)') && this.world.on.attempt(reply.text)
    if (attempt === 1) throw new build.DeliveryError('retry', 'The channel answered 429.', 10 * SECOND)
    if (attempt === 2) throw new build.DeliveryError('retry', 'The channel answered 502.')
    if (!this.isDelayNotice(reply.text)) this.delivered.push(seen)
    if (reply.kind === 'approval') void this.#click({ ann, boss, chief }[to], reply)
    if (reply.activity?.signIn) void this.#signIn()
    return {}
  }

  async #click(user, { executionId, input, repeatsUnknown, expiresAt }) {
    const { verb } = this.inputs.get(input.job)
    if (verb === 'ignore' || this.world.on.attempt(`card ${executionId} ${user.id} ${expiresAt}`) > 1) return
    const outlastsBuild = verb === 'assign' || verb === 'settle'
    await this.time.sleep(outlastsBuild ? 2 * MINUTE : this.world.chance.pick([0, 2 * SECOND, MINUTE]))
    if (verb === 'vote' && user === chief) await this.time.sleep(this.world.chance.pick([0, 2 * MINUTE]))
    const approves = repeatsUnknown ? this.world.chance.oneIn(2) : verb !== 'deny'
    if (approves) this.approved.add(executionId)
    if (approves) this.consents.push({ executionId, person: user.id, input })
    // The boss also clicks under another id, and the asker and an operator try to make up the quorum.
    const operator = { operator: { actor: 'operator' } }
    const others = { grant: [user], vote: user === boss ? [{ ...boss, id: 'boss-on-phone' }, ann, operator] : [] }
    const click = (by) =>
      this.insist((engine) => engine.settle(THREAD, { kind: 'approval', executionId, approved: approves, by }))
    await Promise.all([user, ...(others[verb] ?? [])].map(click))
  }

  async #signIn() {
    await this.time.sleep(20 * SECOND)
    this.#signedIn = true
    await this.insist((engine) => engine.signedIn(THREAD, ann.id, 'mail'))
  }

  #suffer(effect) {
    this.effects.push(effect)
    const complete = async (afterMs, result) => {
      await this.time.sleep(afterMs)
      const { value } = await this.insist((engine) => engine.completeOperation(effect.operationId, { result }))
      if (value?.changed) this.completions.set(effect.key, [...(this.completions.get(effect.key) ?? []), result])
    }
    if (effect.name === 'rush') void complete(0, 'rushed')
    if (effect.name === 'order') for (const result of ['shipped', 'lost']) void complete(2 * DAY, result)
  }

  #watch({ turn, waiting, executions }) {
    for (const input of [turn, ...waiting]) if (input?.key) this.storedKeys.add(input.key)
    for (const { id, status, attempts, error } of executions) {
      if (status === 'inFlight') this.intents.add(id)
      // A retry that was refused counts as no attempt, and only the error tells of it.
      const attempt = `${id} ${attempts} ${error}`
      if (status !== 'unknown' || this.#watched.has(attempt)) continue
      this.#watched.add(attempt)
      void this.#operate(id)
    }
  }

  /** The operator asks the outside system what happened, and records that or has the call run again. */
  async #operate(id) {
    const afterMs = this.world.chance.pick([SECOND, 2 * MINUTE, 3 * HOUR])
    await this.time.sleep(afterMs)
    const threads = this.world.observer()
    const { status, error } = (await threads.execution(THREAD, id)) ?? {}
    if (status !== 'unknown') return
    const concerns = (await threads.attention()).items.flatMap((item) => item.concerns)
    if (afterMs > HOUR && !concerns.some(({ execution }) => execution?.id === id)) this.hidden.push(id)
    await this.insist((engine) => {
      if (this.effects.some(({ key }) => key === id))
        return engine.settle(THREAD, { kind: 'call', executionId: id, resolution: { result: BY_OPERATOR } })
      if (error?.includes('not run again'))
        return engine.settle(THREAD, { kind: 'call', executionId: id, resolution: { error } })
      this.retried.push(id)
      return engine.settle(THREAD, { kind: 'call', executionId: id, resolution: { retry: true } })
    })
  }
}

module.exports = { Conversation, THREAD, BY_OPERATOR }
