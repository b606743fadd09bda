// Other agents, which hand tasks over in one conversation and repeat each request until it is answered.
const { z } = require('zod')
const { build } = require('../world/build')
const { call, modelOf, say } = require('../world/model')
const { People, QUIET_MS } = require('../world/people')
const { SECOND, MINUTE, HOUR } = require('../world/timeline')

const OPEN = ['working', 'waiting', 'awaitingPerson', 'needsOperator']
/** Large enough to be shared with later tasks, and not copied. */
const FILE = btoa('what the file says '.repeat(200))

function createAgent(host) {
  const execute = ({ job }, { setState }) =>
    host
      .call('tool', `pay ${job}`, () => host.world.on.effect(job), { hangs: true, takesMs: 200 })
      .then(() => setState({ [job]: true, last: job }))
  const needsApproval = ({ job }) => job.includes('asks')
  const tools = { pay: { inputSchema: z.object({ job: z.string() }), timeoutSeconds: 3, needsApproval, execute } }
  const hire = build.workflow({
    inputSchema: z.object({ job: z.string() }),
    async run({ job }, flow) {
      const pay = () => host.call('tool', `hire ${job}`, () => host.world.on.effect(job), { hangs: true })
      await flow.step('pay', pay, { timeoutSeconds: 3 })
      await flow.sleep('wait', { hours: 1 })
      throw new Error('It fails.')
    },
  })
  const commands = {
    '/paid': (turn) => turn.reply(`Paid: ${Object.keys(turn.state)}`),
    '/last': (turn) => turn.reply(`Last: ${turn.state.last}`),
  }
  return { tools: { ...tools, hire }, workflows: { hire }, commands }
}

function decide({ messages }, host) {
  const { role, content } = messages.at(-1)
  host.world.on.asked(String(content), JSON.stringify(messages))
  if (role !== 'user' || !/^j\d/.test(content) || content.includes('chats')) return say('Fine.')
  return call([content.includes('hires') ? 'hire' : 'pay'], { job: content })
}

class Delegators extends People {
  problems = []
  paid = new Set()
  /** The model's last prompt for each message. */
  prompts = new Map()
  #count = 0

  constructor(world) {
    super(world)
    world.on = {
      asked: (text, prompt) => this.prompts.set(text, prompt),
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
  async send(text, conversation, key = text, files = undefined) {
    const send = () => this.use((tasks) => tasks.send({ key, text, conversation, files }, 8 * SECOND))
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

  async hasSetState(id) {
    const { items } = await this.world.observer().executions(id)
    return items.some(({ status, resolvedBy }) => status === 'completed' && !resolvedBy)
  }

  /** Gives the model's prompt in a further task of the conversation. */
  async chat(conversation, files) {
    const text = this.name('chats')
    const id = await this.send(text, conversation, text, files)
    await this.finish(id, text)
    return { id, prompt: this.prompts.get(text) }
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
      if ((await people.hasSetState(ids[index])) && last?.state === 'completed' && !last.reply.includes(job))
        people.problems.push(`the conversation has lost the state of ${job}`)
    }
    const listed = await people.use((tasks) => tasks.list(conversation))
    if (listed.length !== 3) people.problems.push(`a conversation of three tasks lists ${listed.length}`)
  },
  /** Two open tasks change one field, in either order. The last change must stand, and the model must be told. */
  async sameField(people) {
    const [conversation, ...jobs] = ['talk', 'asks', 'asks'].map((kind) => people.name(kind))
    const tasks = []
    for (const job of jobs) tasks.push({ job, id: await people.send(job, conversation) })
    const [first, last] = people.world.chance.oneIn(3) ? tasks.toReversed() : tasks
    for (const { id, job } of [first, last]) await people.finish(id, job)
    const { prompt } = await people.chat(conversation)
    const shown = await people.finish(await people.send('/last', conversation, conversation), conversation)
    if (!(await people.hasSetState(last.id))) return
    if (shown?.state === 'completed' && shown.reply !== `Last: ${last.job}`)
      people.problems.push(`the last change was by ${last.job}, and the state says ${shown.reply}`)
    if ((await people.hasSetState(first.id)) && prompt?.includes('both changed') === false)
      people.problems.push(`the change by ${first.job} was overwritten in silence`)
  },
  /** A workflow pays and then fails. The same job comes again, after a task that had begun beside the first. */
  async afterFailure(people) {
    const [conversation, job] = ['talk', 'hires'].map((kind) => people.name(kind))
    await people.send(job, conversation)
    await people.time.sleep(20 * MINUTE)
    await people.chat(conversation)
    await people.time.sleep(2 * HOUR)
    const again = await people.send(job, conversation, `${job} again`)
    await people.time.sleep(HOUR)
    await people.use((tasks) => tasks.cancel(again))
  },
  /** The task that brought a file is erased after other tasks have read the file, on whichever hosts. */
  async erasedFile(people) {
    const conversation = people.name('talk')
    const file = { type: 'file', mediaType: 'text/plain', filename: 'a.txt', data: FILE }
    const { id } = await people.chat(conversation, [file])
    if ((await people.chat(conversation)).prompt?.includes(FILE) === false) people.problems.push('a file was lost')
    await people.insist((engine) => engine.threads.erase(id))
    for (let count = 0; count < 2; count++) {
      if ((await people.chat(conversation)).prompt?.includes(FILE)) people.problems.push('an erased file was shown')
    }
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
