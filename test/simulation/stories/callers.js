// Callers of the HTTP API, who replace their messages or ask for threads that erase themselves.
const { z } = require('zod')
const { build } = require('../world/build')
const { call, modelOf, say } = require('../world/model')
const { People, threadOf } = require('../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../world/timeline')

const LONGEST_FAULT_MS = 100 * SECOND
/** Long enough to be an item of its own. */
const LONG = 'pay '.padEnd(3000, '.')

function createAgent(host) {
  const execute = (_input, { threadId }) =>
    host.call('tool', 'pay', () => host.world.on.effect(threadId), { hangs: true, takesMs: 500 }).then(() => 'done')
  return { tools: { pay: { inputSchema: z.object({ text: z.string() }), timeoutSeconds: 3, execute } } }
}

/** It heeds no notice, and pays again for whatever asks it to. */
function decide({ messages }) {
  const { role, content: text } = messages.at(-1)
  return role === 'user' && text.startsWith('pay') ? call(['pay'], { text }) : say('Fine.')
}

class Callers extends People {
  problems = []
  /** By temporary thread, since when it has had nothing under way. */
  settledAt = new Map()
  #paid = new Set()
  #chats = 0

  constructor(world) {
    super(world)
    world.on = {
      head: (head, threadId) => this.settledAt.has(threadId) && this.#watch(head, threadId),
      effect: (threadId) => {
        if (this.#paid.has(threadId)) this.problems.push('an effect was repeated, and nobody was asked')
        this.#paid.add(threadId)
      },
    }
  }

  newChat(more) {
    const conversationId = `c${++this.#chats}`
    const threadId = threadOf(conversationId)
    if (more?.temporary) this.settledAt.set(threadId, Infinity)
    return { threadId, conversation: { channelId: 'simulation', conversationId, ...more } }
  }

  /** Resolves once the message is acknowledged, while its turn may still be running. */
  say(chat, text, { replaces, attempts, before } = {}) {
    const submission = { ...chat, id: text, kind: 'message', body: { text, meta: {} }, replaces }
    const send = async (engine) => {
      await before?.(engine)
      return engine.submit(submission, { runForMs: 8 * SECOND, caller: 'watches' })
    }
    return this.insist(send, { attempts })
  }

  /** The caller may give up, and leave a branch that never got its input. */
  async askAside(original, { attempts }) {
    const chat = this.newChat({ temporary: true })
    const { threadId, conversation } = chat
    const before = async (engine) => {
      await engine.wakeLater(threadId)
      if (original) await engine.threads.branch(original.threadId, 1, threadId, conversation)
    }
    if (!(await this.say(chat, LONG, { attempts, before }))) this.world.punctuality.onAbandoned(LONG)
    await this.time.sleep(HOUR)
    for (const { execution } of await this.world.observer().concerns(threadId)) {
      await this.insist((engine) =>
        engine.settle(threadId, { kind: 'call', executionId: execution.id, resolution: { error: 'Never mind.' } }),
      )
      await this.time.sleep(HOUR)
    }
    if (await this.world.observer().get(threadId)) this.problems.push('a temporary thread outlived its work')
    // An erasure that a fault cut short leaves its items to cleanup.
    for (let day = 0; day < 3 && this.world.faults.length > 0; day++) {
      await this.time.sleep(DAY + HOUR)
      await this.insist((engine) => engine.cleanup())
    }
    const { keys } = await this.world.storage.list(build.itemsPrefix(threadId))
    if (keys.length > 0) this.problems.push('a temporary thread left items')
  }

  #watch({ turn, waiting, executions, isErased, generation, isListed }, threadId) {
    if (isListed && !executions.some(({ status }) => status === 'unknown'))
      this.problems.push('a temporary thread is listed')
    const since = this.settledAt.get(threadId)
    const isBusy = turn || waiting.length + executions.length > 0
    if (!isErased) this.settledAt.set(threadId, isBusy ? Infinity : Math.min(since, this.time.now))
    // Its time is taken before the write, which may stall. A thread that never existed has no time.
    else if (generation === 1 && this.time.now < since + 10 * MINUTE - 2 * LONGEST_FAULT_MS) {
      this.problems.push('a temporary thread was erased early')
    }
  }

  brokenPromises() {
    return this.problems.map((text) => `Callers: ${text}.`)
  }
}

const acts = {
  /** Each replacement may come before, during or after the turn that it replaces. */
  async replace(people, { copies = 1 } = {}) {
    const chat = people.newChat()
    await people.say(chat, 'hello')
    for (const text of ['pay 1', 'pay 2', 'pay 3']) {
      const replaces = text === 'pay 1' ? undefined : build.inputKey('pay 1')
      await Promise.all(Array.from({ length: copies }, () => people.say(chat, text, { replaces })))
      await people.time.sleep(people.world.chance.pick([0, 400, 900, 2 * SECOND, MINUTE]))
    }
    await people.time.sleep(HOUR)
    const { items } = await people.world.observer().messages(chat.threadId)
    const said = items.map(({ content }) => content).filter((content) => /^(hello|pay)/.test(content))
    // A turn that lost all of its workers is left out of the history.
    const failures = (await people.turnsIn(chat.threadId)).flatMap(({ failure }) => failure ?? [])
    const hasFailed = failures.length > 0
    for (const failure of failures)
      if (!people.excusesFailure(failure)) people.problems.push(`a turn ended with ${failure}`)
    const isRight = hasFailed ? !said.includes('pay 1') && !said.includes('pay 2') : String(said) === 'hello,pay 3'
    if (!isRight) people.problems.push(`the history holds ${said}`)
  },
  aside: (people, options = {}) => people.askAside(undefined, options),
  async branchAside(people, options = {}) {
    const original = people.newChat()
    await people.say(original, LONG.replace('pay', 'say'))
    await people.time.sleep(HOUR)
    await people.askAside(original, options)
    if (!(await people.world.observer().get(original.threadId))) people.problems.push('a stored thread was erased')
  },
}

module.exports = {
  People: Callers,
  acts,
  longestFaultMs: LONGEST_FAULT_MS,
  world: { cast: { createAgent, answer: modelOf(decide) } },
}
