// People in one group, whose mail a tool reads with their own tokens. Each result is for the turn that asked for it.
const { z } = require('zod')
const { call, modelOf, say } = require('../world/model')
const { People, threadOf } = require('../world/people')
const { SECOND, HOUR, DAY } = require('../world/timeline')

const threadId = threadOf('group')
const conversation = { channelId: 'simulation', conversationId: 'group', isGroup: true }

function createAgent(host) {
  const execute = async ({ job, length }, { getToken }) => {
    await getToken('graph')
    return host.call('tool', 'mail', () => `mail of ${job};`.padEnd(length, '.'), { takesMs: 500 })
  }
  const inputSchema = z.object({ job: z.string(), length: z.number() })
  return { tools: { mail: { inputSchema, readOnly: true, timeoutSeconds: 3, execute } } }
}

/** It reads the mail that it is asked for, and repeats none of it. */
function decide({ messages }, { world }) {
  const { role, content } = messages.at(-1)
  const [, job, length] = /read (j\d+) (\d+)/.exec(messages.findLast((one) => one.role === 'user').content) ?? []
  world.on.prompt(job, messages)
  return role === 'user' && job && !content.startsWith('[')
    ? call(['mail'], { job, length: Number(length) })
    : say('Fine.')
}

class Groups extends People {
  problems = []
  #jobs = 0

  constructor(world) {
    super(world)
    world.on = {
      send: () => ({}),
      signIn: () => ({ token: 'secret-token' }),
      prompt: (job, messages) => {
        for (const [, owner] of JSON.stringify(messages).matchAll(/mail of (j\d+);/g)) {
          if (owner !== job) this.problems.push(`the mail of ${owner} was in another turn's prompt`)
        }
        const last = messages.at(-1)
        if (last.role === 'tool' && JSON.stringify(last).includes('is not kept')) {
          this.problems.push(`the mail of ${job} was kept from its own turn`)
        }
      },
    }
  }

  /** A long result is an item of its own. */
  read(length) {
    const id = `j${++this.#jobs}`
    const user = { id: `person${this.#jobs % 2}` }
    const body = { text: `read ${id} ${length}` }
    const submission = { threadId, conversation, address: { to: 'group' }, id, kind: 'message', body, user }
    const send = (engine) => engine.submit(submission, { runForMs: 8 * SECOND, caller: 'watches' })
    return this.insist(send)
  }

  /** A fault can leave an item that nothing links, which cleanup removes after a day. */
  async hold(acts) {
    await super.hold(acts)
    for (let day = 0; day < 3; day++) {
      await this.time.sleep(DAY + HOUR)
      if (this.world.faults.length > 0) await this.insist((engine) => engine.cleanup())
    }
  }

  async *brokenPromises() {
    const { world } = this
    yield* this.problems.map((problem) => `Groups: ${problem}.`)
    for (const { failure, of } of await this.turnsIn(threadId)) {
      if (of('turnEnd').length !== 1) yield 'Groups: a turn never finished.'
      if (failure && !this.excusesFailure(failure)) yield `Groups: a turn ended with ${failure}.`
    }
    const { keys } = await world.storage.list('items/', { limit: 1000 })
    const threads = world.observer()
    const kept = [await world.storage.read(keys), await threads.messages(threadId), await threads.executions(threadId)]
    if (JSON.stringify(kept).includes('mail of j')) yield 'Groups: a result outlived its turn.'
  }
}

const acts = {
  async mail(people) {
    for (const length of [20, 5000, 20]) await people.read(length)
  },
  async stopped(people) {
    await people.read(5000)
    await people.time.sleep(SECOND)
    await people.insist((engine) => engine.cancel(threadId))
    await people.read(20)
  },
}

module.exports = { People: Groups, acts, world: { cast: { createAgent, answer: modelOf(decide) } } }
