// People who are erased, or whose words grow too old. Each message holds a marker, which storage is searched for.
const { text: textOf } = require('node:stream/consumers')
const { z } = require('zod')
const { build } = require('../world/build')
const { call, modelOf, say } = require('../world/model')
const { People, threadOf } = require('../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../world/timeline')

const RETENTION_DAYS = 30
const MARKER = /secret-\d+-/

function createAgent(host) {
  const echoing = (timeoutSeconds, takesMs) => ({
    ...{ inputSchema: z.object({ text: z.string() }), timeoutSeconds },
    execute: ({ text }) => host.call('tool', 'echo', () => text.padEnd(3000, '.'), { hangs: true, takesMs }),
  })
  return { tools: { slow: echoing(60, 20 * SECOND), late: echoing(2, 30 * SECOND) } }
}

function decide({ messages, tools }) {
  const { role, content } = messages.at(-1)
  const [text = 'news'] = MARKER.exec(JSON.stringify(content)) ?? []
  const verb = role === 'user' && content.split(' ')[0]
  return tools[verb] ? call([verb], { text }) : say(`You said ${text}`)
}

const storesOf = ({ threads, controls }, storage) => ({
  threads,
  usage: controls.usage,
  threadStorage: storage,
  dataStorage: storage,
})

class Erasures extends People {
  /** `{ marker, verb, chat, from, owner, sentAt, acknowledgedAt?, givenUpAt? }` */
  messages = []
  /** Markers that must go, and why. */
  doomed = new Map()
  problems = []
  #names = 0

  constructor(world) {
    super(world)
    world.on = { send: () => ({}) }
  }

  newcomer() {
    return `p${++this.#names}`
  }

  /** A `long` one is stored in an item of its own, before the head that links it. */
  async say(from, verb, { chat = from, owner = from, inCopilot, attempts, runForMs = 8 * SECOND } = {}) {
    const marker = `secret-${this.messages.length + 1}-`
    const message = { marker, verb, chat, from, owner, sentAt: this.time.now }
    this.messages.push(message)
    const user = { id: from, name: 'Sam Lee' }
    const submission = {
      ...{ threadId: threadOf(chat), id: `m${this.messages.length}`, kind: 'message', user, address: { to: chat } },
      body: { text: `${verb} ${marker}`.padEnd(verb === 'long' ? 3000 : 0, '.') },
      conversation: {
        channelId: 'simulation',
        conversationId: chat,
        ...(inCopilot ? { isGroup: true, soleMember: user } : { user }),
      },
    }
    const outcome = await this.insist((engine) => engine.submit(submission, { runForMs }), { attempts })
    message[outcome ? 'acknowledgedAt' : 'givenUpAt'] = this.time.now
    if (!outcome) this.world.punctuality.onAbandoned(submission.id)
    return message
  }

  /** Hands the agent a task in the person's one conversation. */
  delegate(from, text) {
    const caller = { owner: from, user: { id: from } }
    const message = { key: `key ${++this.#names}`, text, conversation: 'talk' }
    return this.insist(async (engine) => (await engine.delegation(caller)).send(message, 8 * SECOND))
  }

  async delegateSecret(from) {
    const message = { marker: `secret-${this.messages.length + 1}-`, chat: from, from, owner: from }
    this.messages.push(message)
    await this.delegate(from, `chat ${message.marker}`)
    message.acknowledgedAt = this.time.now
  }

  async erase(userId) {
    const own = this.messages.filter(({ owner }) => owner === userId)
    const acknowledged = own.filter(({ acknowledgedAt }) => acknowledgedAt)
    // One that was given up may be on its way still, if a fault has held it up.
    const givenUp = own.filter(({ givenUpAt }) => givenUpAt && !this.world.excuse('lateWriter', this.#isDelayed()))
    // A short first message is in the user index only by its acknowledgement, and until then counts as sent later.
    const lost = givenUp.filter(({ verb, chat }) => verb === 'long' || acknowledged.some((one) => one.chat === chat))
    await this.insist((engine, { storage }) => build.erasePerson(storesOf(engine, storage), userId, () => undefined))
    for (const { marker, chat } of acknowledged) {
      if ((await this.#exportOf(chat)).includes(marker))
        this.problems.push(`${marker} was acknowledged, and outlived its erasure`)
    }
    const markers = [...acknowledged, ...lost].map(({ marker }) => marker)
    for (const marker of markers) this.doomed.set(marker, 'its erasure')
    await this.time.sleep(HOUR)
    await this.cleanUp()
    // Only a writer that was held up for longer than the second pass waits may leave something for the sweep.
    const { faults } = this.world
    await this.#expectGone(
      markers,
      'an hour after its erasure',
      faults.length > 2 || faults.some(({ ms }) => ms >= 2 * MINUTE),
    )
  }

  /** An erasure that lists the person's threads and stores its plan, but fails before it has erased any. */
  async beginErasure(userId) {
    const stores = storesOf(this.world.observingEngine(), this.world.storage)
    const cutShort = new Error('The erasure was cut short.')
    const threads = { ownedBy: (id) => stores.threads.ownedBy(id), erase: () => Promise.reject(cutShort) }
    await build
      .erasePerson({ ...stores, threads }, userId, () => undefined)
      .catch((error) => {
        if (error !== cutShort) throw error
      })
  }

  async expectKept({ marker, chat, acknowledgedAt }) {
    if (acknowledgedAt && !(await this.#exportOf(chat)).includes(marker)) this.problems.push(`${marker} was lost`)
  }

  async expectNoChat(userId, { marker }) {
    const stores = storesOf(this.world.observingEngine(), this.world.storage)
    const exported = await textOf(await build.exportPerson(stores, userId, () => undefined))
    if (exported.includes(marker)) this.problems.push(`the export of ${userId} holds another's chat`)
  }

  /** The timer's next run takes up whatever this one could not finish. */
  async cleanUp() {
    while ((await this.insist((engine) => engine.cleanup())).value.failures > 0) await this.time.sleep(MINUTE)
  }

  async hold(acts) {
    const running = []
    await super.hold(acts.map((step) => ({ ...step, act: (...all) => running[running.push(step.act(...all)) - 1] })))
    await Promise.allSettled(running)
    for (let day = 0; day < 3; day++) await this.time.sleep(DAY + HOUR).then(() => this.cleanUp())
  }

  async brokenPromises() {
    for (const [marker, cause] of this.doomed) await this.#expectGone([marker], `days after ${cause}`)
    return this.problems.map((text) => `Erasure: ${text}.`)
  }

  #isDelayed() {
    return this.world.faults.some(({ kind }) => /stall|late|outage/.test(kind))
  }

  async #exportOf(chat) {
    const exported = await this.world.observer().export(threadOf(chat))
    return exported ? textOf(exported) : ''
  }

  async #expectGone(markers, when, mayBeLate = false) {
    const { storage } = this.world
    for (const { key, value } of await storage.read((await storage.list('', { limit: 1000 })).keys)) {
      const found = markers.find((marker) => JSON.stringify(value).includes(marker))
      if (found && !this.world.excuse('lateWriter', mayBeLate)) this.problems.push(`${found} is in ${key} ${when}`)
    }
  }
}

const thenErased = (verb, options, afterMs = 0) =>
  async function (people, { attempts } = {}) {
    const person = people.newcomer()
    await people.say(person, verb, { attempts, ...options })
    await people.time.sleep(afterMs)
    await people.erase(person)
  }

/** A second person writes in a chat that was made for one, which is then nobody's. */
const thenJoined = (between) =>
  async function (people) {
    const [first, second] = [people.newcomer(), people.newcomer()]
    const options = { chat: first, owner: 'nobody', inCopilot: true }
    await people.say(first, 'chat', options)
    await between?.(people, first)
    const joining = await people.say(second, 'chat', options)
    await people.time.sleep(20 * MINUTE)
    await people.expectNoChat(first, joining)
    await people.erase(first)
    await people.expectKept(joining)
  }

const acts = {
  firstMessage: thenErased('chat', { runForMs: 0 }),
  unanswered: thenErased('long', { attempts: 1 }),
  duringTool: thenErased('slow', {}, 5 * SECOND),
  beforeLateResult: thenErased('late', {}, 5 * SECOND),
  async twoChats(people) {
    const [person, bystander] = [people.newcomer(), people.newcomer()]
    const sayings = [
      [person, 'long'],
      [person, 'chat', { chat: `${person}-phone` }],
      [bystander, 'long'],
    ]
    const [, , kept] = await Promise.all(sayings.map((saying) => people.say(...saying)))
    await people.erase(person)
    await people.expectKept(kept)
  },
  /** The second message races the erasure, and may fall on either side of it. The third begins a new chat. */
  async comesBack(people) {
    const person = people.newcomer()
    await people.say(person, 'long')
    const racing = people.time.sleep(people.world.chance.between(0, 150)).then(() => people.say(person, 'long'))
    await Promise.all([people.erase(person), racing])
    await people.time.sleep(DAY + 2 * HOUR)
    await people.expectKept(await people.say(person, 'chat'))
  },
  /** Two new tasks copy the person's conversation while the person is being erased. */
  async copies(people) {
    const person = people.newcomer()
    await people.delegateSecret(person)
    await people.time.sleep(20 * MINUTE)
    const soon = (act) => people.time.sleep(people.world.chance.between(0, 150)).then(act)
    const copy = () => people.delegate(person, 'chat')
    await Promise.all([soon(copy), soon(copy), soon(() => people.erase(person))])
  },
  copilot: thenErased('long', { inCopilot: true }),
  joined: thenJoined(),
  joinedDuringErasure: thenJoined((people, first) => people.beginErasure(first)),
  async guest(people) {
    const [owner, guest] = [people.newcomer(), people.newcomer()]
    const first = await people.say(owner, 'chat')
    await people.say(guest, 'chat', { chat: owner, owner })
    await people.expectNoChat(guest, first)
    await people.erase(guest)
    await people.expectKept(first)
    await people.erase(owner)
  },
  /** One chat falls silent, and another goes on. */
  async retention(people) {
    const [silent, talker] = [people.newcomer(), people.newcomer()]
    const old = await Promise.all([people.say(silent, 'long'), people.say(talker, 'long')])
    await people.time.sleep(20 * DAY)
    const recent = await people.say(talker, 'chat')
    await people.time.sleep((RETENTION_DAYS - 17) * DAY)
    const [, latest] = await Promise.all([people.cleanUp(), people.say(talker, 'chat')])
    for (const message of [recent, latest]) await people.expectKept(message)
    for (const { marker } of old) people.doomed.set(marker, 'its retention')
  },
}

module.exports = {
  People: Erasures,
  acts,
  world: { cast: { createAgent, answer: modelOf(decide) }, engine: { threadRetentionDays: RETENTION_DAYS } },
}
