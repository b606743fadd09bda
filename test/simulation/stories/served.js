// Other agents, which hand tasks over in one conversation and repeat each request until it is answered.
const { z } = require('zod')
const { call, modelOf, say } = require('../world/model')
const { People, QUIET_MS } = require('../world/people')
const { SECOND, MINUTE } = require('../world/timeline')

const OPEN = ['working', 'waiting', 'awaitingPerson', 'needsOperator']

function createAgent(host) {
  const execute = ({ job }, { setState }) =>
    host
      .call('tool', `pay ${job}`, () => host.world.on.effect(job), { hangs: true, takesMs: 200 })
      .then(() => setState({ [job]: true }))
  const needsApproval = ({ job }) => job.includes('asks')
  const tools = { pay: { inputSchema: z.object({ job: z.string() }), timeoutSeconds: 3, needsApproval, execute } }
  return { tools, commands: { '/paid': (turn) => turn.reply(`Paid: ${Object.keys(turn.state)}`) } }
}

function decide({ messages }) {
  const { role, content } = messages.at(-1)
  return role === 'user' && /^j\d/.test(content) ? call(['pay'], { job: content }) : say('Fine.')
}

class Delegators extends People {
  problems = []
  paid = new Set()
  #count = 0

  constructor(world) {
    super(world)
    world.on = {
      effect: (job) => {
        if (this.paid.has(job)) this.problems.push(`${job} was paid twice`)
        this.paid.add(job)
      },
    }
  }

  name(kind) {
    return `j${this.#count++} ${kind}`
  }

  async use(act) {
    let value
    await this.insist(async (engine) => (value = await act(await engine.delegation({ owner: 'caller' }))))
    return value
  }

  /** Two copies of the request race each other. */
  async send(text, conversation, key = text) {
    const send = () => this.use((tasks) => tasks.send({ key, text, conversation }, 8 * SECOND))
    const [one, other] = await Promise.all([send(), send()])
    if (one.threadId !== other.threadId) this.problems.push(`${text} began two tasks`)
    return one.threadId
  }

  /** An operator approves what is asked, and says truthfully what became of an unknown call. */
  async finish(id, job) {
    for (let round = 0; round < 4; round++) {
      await this.time.sleep(round === 0 ? 20 * MINUTE : QUIET_MS / 2)
      const task = await this.use((tasks) => tasks.get(id))
      if (task.state === 'failed' && this.paid.has(job)) this.problems.push(`${job} was paid, and reads as failed`)
      if (!OPEN.includes(task.state)) return task
      for (const { id: executionId, status } of (await this.world.observer().executions(id)).items) {
        const resolution = this.paid.has(job) ? { result: 'paid' } : { error: 'Not paid.' }
        const what = {
          unknown: { kind: 'call', executionId, resolution },
          awaitingApproval: { kind: 'approval', executionId, approved: true, by: { operator: { actor: 'operator' } } },
        }[status]
        if (what) await this.insist((engine) => engine.settle(id, what))
      }
    }
    this.problems.push(`${job} never ended`)
  }

  brokenPromises() {
    return this.problems.map((text) => `Served: ${text}.`)
  }
}

const acts = {
  /** The second task begins while the first is open. A third must have the state that both have left. */
  async sideBySide(people) {
    const [conversation, ...jobs] = ['talk', 'asks', 'plain'].map((kind) => people.name(kind))
    const ids = [await people.send(jobs[0], conversation), await people.send(jobs[1], conversation)]
    await Promise.all(ids.map((id, index) => people.finish(id, jobs[index])))
    const last = await people.finish(await people.send('/paid', conversation, conversation), conversation)
    for (const [index, job] of jobs.entries()) {
      const { items } = await people.world.observer().executions(ids[index])
      const hasSetState = items.some(({ status, resolvedBy }) => status === 'completed' && !resolvedBy)
      if (hasSetState && last?.state === 'completed' && !last.reply.includes(job))
        people.problems.push(`the conversation has lost the state of ${job}`)
    }
    const listed = await people.use((tasks) => tasks.list(conversation))
    if (listed.length !== 3) people.problems.push(`a conversation of three tasks lists ${listed.length}`)
  },
  async cancel(people) {
    const job = people.name('plain')
    const id = await people.send(job)
    await people.time.sleep(people.world.chance.pick([0, 300, SECOND]))
    await people.use((tasks) => tasks.cancel(id))
    const task = await people.finish(id, job)
    if (people.paid.has(job) && task?.acted.length === 0) people.problems.push(`${job} hides its payment`)
  },
}

module.exports = {
  People: Delegators,
  acts,
  longestFaultMs: 100 * SECOND,
  world: { cast: { createAgent, answer: modelOf(decide) } },
}
