// Many people, each in a chat of their own or in a group, on the same few hosts.
const { build } = require('../../world/build')
const { People, threadOf } = require('../../world/people')
const { SECOND, MINUTE } = require('../../world/timeline')
const { brokenPromises } = require('./promises')

/** Channels refuse whatever is sent to the first, and cards for the second. */
const [AWAY, PLAIN] = ['away', 'plain']

class Crowd extends People {
  /** By job: `{ chat, verb, from, kind, sentAt, acknowledgedAt?, refusal? }`. */
  inputs = new Map()
  effects = []
  /** `{ job, at }`, as each tool begins. */
  begun = []
  /** What the channel took: `{ to, reply }`. */
  delivered = []
  /** While a control was certainly set: `{ control, from, to }`. */
  spans = []
  slowJobs = new Set()
  /** Whoever talks past their budget. */
  spender = undefined
  #clicked = new Set()
  #set = new Set()
  #names = 0

  constructor(world) {
    super(world)
    world.on = {
      send: (to, reply) => this.#take(to, reply),
      effectBegins: (job) => this.begun.push({ job, at: this.time.now }),
      effect: (effect) => void this.effects.push(effect),
      takesMs: (job) => (this.slowJobs.has(job) ? 40 * SECOND : 20),
    }
  }

  /** Someone who has not been here before. */
  newcomer() {
    return `p${++this.#names}`
  }

  meet(...ids) {
    const meet = (id) => (engine) => engine.updateAddress(threadOf(id), conversationOf(id, id), { to: id })
    return Promise.all(ids.map((id) => this.insist(meet(id))))
  }

  /** A `kind` other than `message` is proactive: it has no sender, and goes to the address that is stored. */
  async say(chat, verb, { from = chat, kind = 'message', runForMs = 8 * SECOND, copies = 1, ...options } = {}) {
    const job = `j${this.inputs.size + 1}`
    const input = { chat, verb, from, kind, sentAt: this.time.now }
    this.inputs.set(job, input)
    if (options.isSlow) this.slowJobs.add(job)
    const conversation = conversationOf(chat, from)
    const sender = kind === 'message' && { user: { id: from, name: from }, conversation, address: { to: chat } }
    const text = kind === 'say' ? `${job} is announced` : `${verb} ${job}`
    const submission = { threadId: threadOf(chat), id: job, kind, body: { text }, ...sender }
    const deliver = async () => {
      const { value, refusal } = (await this.insist((engine) => engine.submit(submission, { runForMs }), options)) ?? {}
      if (value) input.acknowledgedAt ??= this.time.now
      else if (refusal) input.refusal = refusal
      else this.world.punctuality.onAbandoned(job)
    }
    await Promise.all(Array.from({ length: copies }, deliver))
  }

  /** Each host writes the times and tokens that it has counted, as its own timer would have it do. */
  flush() {
    return Promise.all(this.world.hosts.map((host) => this.world.request(({ controls }) => controls.flush(), host)))
  }

  /** An operator sets a control for a while, once. */
  async withControl(control, on, off, during) {
    if (this.#set.has(control)) return
    this.#set.add(control)
    await this.insist((engine) => engine.controls.set({ [control]: on }))
    const from = this.time.now
    await Promise.all([during(), this.time.sleep(3 * MINUTE)])
    this.spans.push({ control, from, to: this.time.now })
    await this.insist((engine) => engine.controls.set({ [control]: off }))
  }

  brokenPromises() {
    return brokenPromises(this)
  }

  #take(to, reply) {
    if (to === AWAY || (to === PLAIN && reply.kind === 'approval')) {
      throw new build.DeliveryError('refused', 'The channel answered 400.')
    }
    if (!this.isDelayNotice(reply.text)) this.delivered.push({ to, reply })
    if (reply.kind === 'approval') void this.#approve(to, reply)
    return {}
  }

  /** A card in a person's own chat is clicked by that person, and one in a group by whoever asked. */
  async #approve(chat, { threadId, executionId, requestedBy }) {
    const id = chat.startsWith('group') ? requestedBy.id : chat
    if (this.#clicked.has(executionId)) return
    this.#clicked.add(executionId)
    await this.time.sleep(this.world.chance.pick([0, 5 * SECOND]))
    await this.insist((engine) =>
      engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: { id }, runForMs: 8 * SECOND }),
    )
  }
}

const conversationOf = (chat, from) => ({
  ...{ channelId: 'simulation', conversationId: chat },
  ...(chat.startsWith('group') ? { isGroup: true } : { user: { id: from } }),
})

module.exports = { Crowd, AWAY, PLAIN }
