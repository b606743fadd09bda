// A model and tools that are as quick as storage, so that work which begins ahead of a commit races that commit.
const { z } = require('zod')
const { build } = require('../world/build')
const { call, say } = require('../world/model')
const { People, threadOf } = require('../world/people')
const { SECOND, MINUTE } = require('../world/timeline')

/** Each run of a tool gives a result of its own, and the model quotes all that it has been shown. */
const resultsIn = (value) => JSON.stringify(value).match(/result\d+\./g) ?? []

function createAgent(host) {
  const tool = (name, options) => ({
    ...{ inputSchema: z.object({ step: z.number(), after: z.string() }), timeoutSeconds: 3, ...options },
    execute(input, context) {
      const { on, chance } = host.world
      on.begin(name, input, context)
      const takesMs = context.messages[0].content.includes('!') ? 200 : chance.pick([0, 0, 20])
      return host.call('tool', name, () => on.result(context, host), { takesMs, hangs: true })
    },
  })
  const beforeTool = ({ input }) => host.world.on.use('judged', input)
  return { tools: { look: tool('look', { readOnly: true }), pay: tool('pay', { repeatable: true }) }, beforeTool }
}

/** A message is its chat's name and then the model's steps, as in `talk1 look pay+look`. */
function answer(host, { messages, onChunk }) {
  const start = messages.findLastIndex(({ role }) => role === 'user')
  const [chat, ...steps] = /^talk[^]*/.exec(messages[start].content)?.[0].replace('!', '').split(' ') ?? ['news']
  const step = (messages.length - 1 - start) / 2
  const after = resultsIn(messages).join(' ')
  host.world.on.ask(chat, host)
  const decide = () => (steps[step] ? call(steps[step].split('+'), { step, after }) : say(`Done. ${after}`))
  return host.call('model', 'step', decide, { takesMs: host.world.chance.pick([0, 0, 300]) }).then(
    (answered) => (onChunk(answered.text), answered),
    () => Promise.reject(new build.ModelError('unavailable', 'Lost.')),
  )
}

function channelOf({ world }) {
  const idle = () => undefined
  return {
    live: async () => ({ update: (text) => world.on.use('shown', text), hold: idle, resume: idle, close: idle }),
  }
}

class Ahead extends People {
  problems = []
  /** The calls whose outcomes were refused sooner than a commit is given up. */
  refused = []
  #talks = new Map()
  #results = 0
  /** The results, and the calls in flight, that a stored head has ever held. */
  #stored = new Set()

  constructor(world) {
    super(world)
    world.on = {
      send: (_to, reply) => (world.on.use('sent', reply), {}),
      head: (head, threadId) => this.#note(head, threadId),
      use: (how, value) => {
        const unstored = resultsIn(value).find((result) => !this.#stored.has(result))
        if (unstored) this.problems.push(`an answer was ${how} that rests on a result which is not stored`)
      },
      begin: (name, input, { threadId, idempotencyKey }) => {
        world.on.use('acted on', input)
        if (name === 'pay' && !this.#stored.has(threadId + idempotencyKey))
          this.problems.push('an effect began before its intent was stored')
      },
      result: (context, host) => {
        const talk = this.#talks.get(context.threadId)
        const { meanwhile } = talk
        talk.meanwhile = undefined
        void meanwhile?.(context, host, talk)
        return `result${++this.#results}.`
      },
      ask: (chat, host) => {
        if (this.#talks.get(threadOf(chat))?.erasedBy === host)
          this.problems.push('an instance sent the model a thread that it had erased')
      },
    }
  }

  async #note({ executions }, threadId) {
    for (const { id, status } of executions) if (status === 'inFlight') this.#stored.add(threadId + id)
    const key = build.headKey(threadId)
    for (const result of resultsIn((await this.world.storage.read([key])).value(key))) this.#stored.add(result)
  }

  /** `meanwhile` begins while the first tool runs, and gets that tool's context and host. */
  async talk(steps, meanwhile) {
    const conversationId = `talk${this.#talks.size + 1}`
    const user = { id: 'bea', name: 'Bea Best' }
    const conversation = { channelId: 'simulation', conversationId, user }
    const chat = { threadId: threadOf(conversationId), conversation, address: { to: conversationId }, user }
    const send = (id, text, host) =>
      this.insist(
        (engine) => engine.submit({ ...chat, id, kind: 'message', body: { text } }, { runForMs: 8 * SECOND }),
        {
          host,
        },
      )
    this.#talks.set(chat.threadId, { meanwhile, send, conversationId })
    await send('m1', `${conversationId}${meanwhile ? '!' : ''} ${steps}`)
  }

  /** The host that runs the turn has not seen what another one commits. */
  elsewhere(host, send) {
    return this.insist(send, { host: this.world.hosts.find((other) => other !== host && other.awake) })
  }

  async *brokenPromises() {
    for (const [threadId, { isErased }] of this.#talks) {
      if (isErased) continue
      for (const { turn, of, failure } of await this.turnsIn(threadId)) {
        if (of('turnEnd').length === 0) yield `Ahead: turn ${turn} never finished.`
        if (failure && !this.excusesFailure(failure)) yield `Ahead: turn ${turn} ended with ${failure}.`
      }
    }
    if (this.refused.some((call) => this.#stored.has(call))) yield "Ahead: a stored call's outcome was refused."
    for (const text of this.problems) yield `Ahead: ${text}.`
  }
}

const acts = {
  reads: (people) => people.talk('look look+look look'),
  effects: (people) => people.talk('pay look pay+look'),
  queued: (people) =>
    people.talk('look pay', (_context, _host, talk) => talk.send('m2', `${talk.conversationId} look`)),
  stopped: (people) =>
    people.talk('look pay', ({ threadId }, host) =>
      people.elsewhere(host, (engine) => engine.cancel(threadId, { input: build.inputKey('m1'), by: 'operator' })),
    ),
  /** The operation's outcome takes the place of the tool's own result. */
  overtaken: (people) =>
    people.talk('pay pay', ({ operationId }, host) =>
      people.elsewhere(host, (engine) => engine.completeOperation(operationId, { result: 'Called back.' })),
    ),
  /** The outcome may even come before the call's intent is stored. */
  overtakesIntent: (people) =>
    people.talk('look', async ({ operationId, threadId, idempotencyKey }, host) => {
      const report = (engine) => engine.completeOperation(operationId, { result: 'Called back.' })
      const sentAt = people.time.now
      const { refusal } = await people.elsewhere(host, report)
      if (refusal && people.time.now - sentAt < 30 * SECOND) people.refused.push(threadId + idempotencyKey)
    }),
  paused: (people) =>
    people.talk('look pay', async (_context, host) => {
      await people.insist((engine) => engine.controls.set({ paused: true }), { host })
      await people.time.sleep(MINUTE)
      await people.insist((engine) => engine.controls.set({ paused: false }))
    }),
  erased: (people) =>
    people.talk('look look', ({ threadId }, host, talk) => {
      talk.isErased = true
      const erase = async (engine, by) => (await engine.threads.erase(threadId), (talk.erasedBy = by))
      return people.insist(erase, { host: people.world.chance.oneIn(3) ? undefined : host })
    }),
}

module.exports = { People: Ahead, acts, world: { cast: { createAgent, answer, channelOf } } }
