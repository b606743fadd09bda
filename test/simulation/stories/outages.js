// A model that is down for seconds, minutes or hours. The promise is that no accepted input is dropped.
const { z } = require('zod')
const { build } = require('../world/build')
const { call, modelOf, say } = require('../world/model')
const { People, threadOf } = require('../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../world/timeline')

const BACKUP = { modelId: 'backup', doStream() {} }

function createAgent(host, edition) {
  const execute = ({ job }) => host.call('tool', job, () => host.world.on.effect(job), { hangs: true })
  const pay = { inputSchema: z.object({ job: z.string() }), timeoutSeconds: 5, execute }
  return {
    tools: { pay },
    agents: { helper: { description: 'Helps.' } },
    ...(edition === 1 && { fallbackModels: [BACKUP] }),
  }
}

/** A message is `<verb> <job>`. */
function decide({ messages, model }, { world }) {
  const start = messages.findLastIndex(({ role, content }) => role === 'user' && /j\d+/.test(content))
  const [{ content }, ...steps] = messages.slice(start)
  const [job] = /j\d+/.exec(content)
  if (content === `help ${job}`) world.on.help(job)
  if (model !== BACKUP) world.on.ask(job, steps.at(-1)?.role === 'tool' && JSON.stringify(steps).includes('paid'))
  if (content === `help ${job}`) return say(`${job} is helped`)
  if (content === `delegate ${job}` && !JSON.stringify(steps).includes(`${job} is helped`))
    return steps.length === 0 ? call(['helper'], { task: `help ${job}` }) : say('Not yet.')
  return steps.length === 0 && content === `pay ${job}` ? call(['pay'], { job }) : say(`${job} is answered`)
}

class Outages extends People {
  /** By job: `{ chat, kind, sentAt, isAcknowledged, isStopped, notBefore }`. */
  inputs = new Map()
  effects = []
  delivered = []
  problems = []
  /** `{ from, to, retryAfterMs }`. */
  outages = []
  afterEffect = new Map()
  beforeHelp = new Map()
  /** Whether the model refuses to go on after a payment, which fails the turn. */
  isRejecting = false
  #chats = 0

  constructor(world) {
    super(world)
    world.on = {
      send: (to, { text = '' }) => (this.delivered.push({ to, text, at: this.time.now }), {}),
      effect: (job) => (this.effects.push(job), this.afterEffect.get(job)?.(), 'paid'),
      help: (job) => (this.beforeHelp.get(job)?.(), this.beforeHelp.delete(job)),
      ask: (job, hasPaid) => this.#ask(job, hasPaid),
    }
  }

  #ask(job, hasPaid) {
    const { now } = this.time
    const input = this.inputs.get(job)
    // A fault can lose the refusal, or the commit that stores it.
    if (now < input.notBefore && this.#isCalm) this.problems.push(`${job} was asked again before its Retry-After`)
    if (this.isRejecting && hasPaid) throw new build.ModelError('refused', 'The request is wrong.')
    const outage = this.outages.find(({ to }) => now < to)
    if (!outage) return
    if (this.world.edition === 0) input.notBefore = now + (outage.retryAfterMs ?? 0)
    throw new build.ModelError('unavailable', 'It is down.', outage.retryAfterMs)
  }

  get #isCalm() {
    return this.world.faults.length === 0
  }

  newChat() {
    return `p${++this.#chats}`
  }

  goDown(ms, retryAfterMs) {
    this.outages.push({ from: this.time.now, to: this.time.now + ms, retryAfterMs })
  }

  async say(chat, verb, { kind = 'message', runForMs = 8 * SECOND, afterEffect, beforeHelp, ...options } = {}) {
    const job = `j${this.inputs.size + 1}`
    const input = { chat, kind, sentAt: this.time.now }
    this.inputs.set(job, input)
    this.afterEffect.set(job, afterEffect)
    this.beforeHelp.set(job, beforeHelp)
    const submission = {
      ...{ threadId: threadOf(chat), id: job, kind, body: { text: `${verb} ${job}` }, user: { id: chat } },
      ...{ conversation: { channelId: 'simulation', conversationId: chat, user: { id: chat } }, address: { to: chat } },
    }
    input.isAcknowledged = (await this.insist((engine) => engine.submit(submission, { runForMs }), options))?.value
    if (!input.isAcknowledged) this.world.punctuality.onAbandoned(job)
    return job
  }

  async stop(chat, job) {
    this.inputs.get(job).isStopped = true
    await this.insist((engine) => engine.cancel(threadOf(chat), { input: build.inputKey(job) }))
  }

  /** An operator looks every few minutes, and runs again whatever is held or has failed. */
  async runAgain(chat, looks) {
    for (let look = 0; look < looks; look++) {
      await this.time.sleep(3 * MINUTE)
      this.isRejecting = false
      const { value: turns = [] } = await this.insist((engine) => engine.threads.retryableTurns(threadOf(chat)))
      for (const turn of turns) await this.insist((engine) => engine.settle(threadOf(chat), { kind: 'turn', turn }))
    }
  }

  /** Two days after the last act, an operator runs again whatever is listed as unanswered. */
  async hold(acts) {
    await super.hold(acts)
    await this.time.sleep(2 * DAY)
    const { value } = await this.insist((engine) => engine.threads.attention({ limit: 100 }))
    for (const { thread, concerns } of value.items) {
      for (const { turn } of concerns.filter(({ kind }) => kind === 'unansweredTurn')) {
        await this.insist((engine) => engine.settle(thread.id, { kind: 'unansweredTurn', turn, action: 'retry' }))
      }
    }
  }

  async *brokenPromises() {
    for (const text of this.problems) yield `Outages: ${text}.`
    for (const [job, input] of this.inputs) {
      for (const text of this.#ofInput(job, input, await this.turnsIn(threadOf(input.chat)))) yield `Outages: ${text}.`
    }
  }

  *#ofInput(job, { chat, kind, sentAt, isAcknowledged, isStopped }, turns) {
    if (this.effects.filter((other) => other === job).length > 1) yield `${job} was paid twice`
    if (!isAcknowledged || isStopped) return
    const own = turns.filter(({ input }) => input.text.includes(job))
    const answer = this.delivered.find(({ text }) => text === `${job} is answered`)
    const { failure } = own.at(-1) ?? {}
    if (!answer && !(failure === 'worker_lost' && this.excusesFailure(failure))) yield `${job} was dropped`
    if (!this.#isCalm) return

    // Outages that follow each other closely are one, for a turn that did not look in between.
    const endsAt = this.outages.reduce(
      (end, { from, to }) => (from < end + 2 * MINUTE ? Math.max(end, to) : end),
      sentAt,
    )
    const hasFailed = own.some((turn) => turn.failure)
    const hasRunOut = own.some((turn) => turn.failure && turn.failure !== 'model_refused')
    if (hasRunOut && endsAt - sentAt < (kind === 'message' ? HOUR : DAY)) yield `${job} failed before its time was up`
    if (!hasFailed && answer?.at > endsAt + 2 * MINUTE) yield `${job} was answered late`
    const notices = this.delivered.filter(({ to, text }) => to === chat && text.includes('delayed'))
    if (notices.length > 1) yield `${chat} was told of the delay ${notices.length} times`
  }
}

const acts = {
  async seconds(people, options) {
    people.goDown(20 * SECOND)
    await Promise.all([0, 1, 2].map(() => people.say(people.newChat(), 'chat', options)))
  },
  /** A person writes twice, behind a reminder's prompt that is already held. */
  async minutes(people, options) {
    const chat = people.newChat()
    people.goDown(5 * MINUTE)
    await people.say(chat, 'remind', { ...options, kind: 'prompt', runForMs: 0 })
    await people.time.sleep(MINUTE)
    await people.say(chat, 'pay', options)
    await people.say(chat, 'chat', options)
  },
  async throttled(people, options) {
    people.goDown(MINUTE, 25 * SECOND)
    await Promise.all([0, 1].map(() => people.say(people.newChat(), 'chat', options)))
  },
  midTurn: (people, options) =>
    people.say(people.newChat(), 'pay', { ...options, afterEffect: () => people.goDown(2 * MINUTE) }),
  /** The sub-agent is held for longer than its parent waits. */
  delegated: (people, options) =>
    people.say(people.newChat(), 'delegate', { ...options, beforeHelp: () => people.goDown(3 * MINUTE) }),
  async stopped(people) {
    const chat = people.newChat()
    people.goDown(MINUTE)
    const job = await people.say(chat, 'chat')
    await people.time.sleep(20 * SECOND)
    await people.stop(chat, job)
    await people.time.sleep(3 * MINUTE)
    await people.say(chat, 'chat')
  },
}

const soloActs = {
  /** The messages fail after their hour, one of them after it has paid. The prompt outlasts the outage. */
  async hours(people) {
    await people.say(people.newChat(), 'pay', { afterEffect: () => people.goDown(1.5 * HOUR) })
    await people.time.sleep(MINUTE)
    await people.say(people.newChat(), 'chat')
    await people.say(people.newChat(), 'remind', { kind: 'prompt', runForMs: 0 })
  },
  /** The turn fails after its tool has paid, and is held when it runs again. */
  async runAgain(people, options) {
    const chat = people.newChat()
    const afterEffect = () => ((people.isRejecting = true), people.goDown(8 * MINUTE))
    await people.say(chat, 'pay', { ...options, afterEffect })
    await people.runAgain(chat, 10)
  },
  async fallback(people) {
    people.world.deploy({ edition: 1 })
    people.goDown(3 * HOUR)
    await Promise.all(['chat', 'pay'].map((verb) => people.say(people.newChat(), verb)))
  },
}

module.exports = { People: Outages, acts, soloActs, world: { cast: { createAgent, answer: modelOf(decide) } } }
