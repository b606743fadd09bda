// Workflows that wait for days, through cancellations and deployments: their acts, and what is promised of them.
const { z } = require('zod')
const { build } = require('../world/build')
const { call, modelOf, say } = require('../world/model')
const { People, QUIET_MS, threadOf } = require('../world/people')
const { SECOND, MINUTE, HOUR } = require('../world/timeline')
const { askSize, channelOf, formActs, Forms } = require('./task-forms')

const bea = { id: 'bea' }
const CHAT = threadOf(bea.id)
const UNDOABLE = ['open', 'left', 'right']

const isInFlight = ({ status }) => status === 'inFlight'

/** Edition 1 has renamed a step, so it fits no task that another edition has begun. */
function createAgent(host, edition = 0) {
  const hire = build.workflow({
    inputSchema: z.object({ job: z.string() }),
    async run({ job }, flow) {
      const effect = (name, { idempotencyKey: key }) =>
        host.call('tool', `${name} ${job}`, () => host.world.on.effect({ job, name, key }), {
          hangs: true,
          takesMs: 100,
        })
      const isCut = (name) => name === 'left' && job.includes('cut')
      const step = (name, options) =>
        flow.step(name, (context) => effect(name, context).then(() => isCut(name) && context.outcomeUnknown()), {
          ...{ timeoutSeconds: 3, ...options },
          undo: UNDOABLE.includes(name) ? (_, context) => effect(`undo ${name}`, context) : undefined,
        })
      await step(edition === 1 ? 'renamed' : 'open')
      if (job.includes('pays')) await step('pay')
      if (job.includes('asks')) await askSize(flow, job).then((form) => host.world.on.heard(job, form))
      const timer = flow.sleep('timer', { hours: 1 }).then(() => 'timer')
      const winner = await Promise.race([timer, flow.waitFor('go').then(() => 'event')])
      host.world.on.winner(job, winner)
      await Promise.all([step('left'), step('right', { replay: 'safe' })])
      await flow.sleep('rest', { minutes: 90 })
      if (job.includes('fails')) throw new Error('It fails.')
      if (job.includes('delegates')) await flow.delegate('write', { agent: 'writer', task: job })
      await flow.send('tell', { threadId: CHAT, text: `told ${job}` })
      return winner
    },
  })
  return {
    workflows: { hire },
    tools: { hire, hireOnce: { ...hire, onceKey: ({ job }) => job } },
    agents: { writer: { description: 'Writes.', instructions: 'writer' } },
  }
}

function decide({ instructions, messages }) {
  const { role, content } = messages.at(-1)
  const isRequest = role === 'user' && instructions !== 'writer' && /^j\d/.test(content)
  return isRequest ? call([content.includes('pays') ? 'hireOnce' : 'hire'], { job: content }) : say('Noted.')
}

class Tasks extends People {
  jobs = []
  problems = []
  forms = new Forms(this)
  effects = []
  winners = new Map()
  retried = new Set()
  /** The jobs that were cancelled before they had ended, each with the steps that had not begun by then. */
  cancelled = new Map()

  constructor(world) {
    super(world)
    world.on = {
      effect: (effect) => void this.effects.push(effect),
      winner: (job, winner) => this.winners.set(job, new Set(this.winners.get(job)).add(winner)),
      heard: (job, form) => this.forms.onHeard(job, form),
      send: (...message) => this.forms.onSend(...message),
    }
  }

  newJob(kind) {
    return this.jobs[this.jobs.push(`j${this.jobs.length} ${kind}`) - 1]
  }

  async start(kind) {
    const job = this.newJob(kind)
    const { value } = await this.insist((engine) => engine.tasks.start('hire', { job }, { key: job }))
    return { job, id: value.id }
  }

  say(text, id = text) {
    const submission = { threadId: CHAT, id, kind: 'message', body: { text }, user: bea }
    return this.insist((engine) => engine.submit(submission, { runForMs: 8 * SECOND }))
  }

  async callFor(job) {
    return (await this.world.observer().executions(CHAT, { limit: 100 })).items.find(({ input }) => input.job === job)
  }

  giveUp({ id: executionId }) {
    return this.insist((engine) => engine.settle(CHAT, { kind: 'call', executionId, resolution: { error: 'No.' } }))
  }

  pause(...choices) {
    return this.time.sleep(this.world.chance.pick(choices))
  }

  /** The operator settles what is unknown by asking the outside system. */
  async operate() {
    const { items } = await this.world.observer().attention()
    for (const { kind, execution } of items.flatMap(({ concerns }) => concerns)) {
      if (kind !== 'unknownExecution') continue
      const { id: executionId, threadId } = execution
      const resolution = this.effects.some(({ key }) => key === executionId) ? { result: null } : { retry: true }
      if (resolution.retry) this.retried.add(executionId)
      await this.insist((engine) => engine.settle(threadId, { kind: 'call', executionId, resolution }))
    }
  }

  async hold(acts) {
    const conversation = { channelId: 'simulation', conversationId: bea.id, user: bea }
    await this.insist((engine) => engine.updateAddress(CHAT, conversation, { to: bea.id }))
    for (const { act, pauseMs } of acts) {
      act(this).catch((error) => this.world.surprises.push(error.stack))
      await this.time.sleep(Math.min(pauseMs, QUIET_MS)).then(() => this.operate())
    }
    for (let round = 0; round < 8; round++) await this.time.sleep(3 * HOUR).then(() => this.operate())
  }

  async *brokenPromises() {
    for (const text of this.problems) yield `Tasks: ${text}.`
    const { tasks } = await this.world.observingEngine().tasks.list({ limit: 100 })
    const threads = this.world.observer()
    const said = (await this.turnsIn(CHAT)).map(({ input }) => input.text)
    const calls = (await threads.executions(CHAT, { limit: 100 })).items
    for (const job of this.jobs) {
      const ofChat = calls.filter(({ input }) => input.job === job)
      const id = job.includes('chat') ? ofChat.find((one) => one.childThreadId)?.childThreadId : build.taskIdFor(job)
      const task = tasks.find((one) => one.id === id)
      const told = said.filter((text) => text === `told ${job}`).length
      if (!task && job.includes('chat') && this.world.excuse('workersLost', this.world.faults.length > 3)) continue
      for (const text of this.#broken(job, task, told)) yield `Tasks: "${job}" ${text}.`
      if (ofChat.some(({ status, result }) => status !== task?.status || result !== task.result))
        yield `Tasks: the result of "${job}" did not reach its chat.`
    }
  }

  *#broken(job, task, told) {
    if (!task?.endedAt) return yield `is ${task?.status ?? 'missing'}`
    if (job.includes('asks')) yield* this.forms.broken(job)
    const own = this.effects.filter((effect) => effect.job === job)
    const names = own.map(({ name }) => name)
    for (const name of new Set(names)) {
      const keys = own.filter((effect) => effect.name === name).map(({ key }) => key)
      // An operator's retry may cross a stalled attempt, but only ever under the same key.
      const mayRepeat = name === 'right' || this.retried.has(keys[0])
      if (new Set(keys).size > 1 || (keys.length > 1 && !mayRepeat)) yield `ran ${name} twice`
    }
    if (names.includes('renamed')) yield 'ran a step of a build that does not fit it'
    const winners = this.winners.get(job) ?? new Set()
    if (winners.size > 1 || (task.result && !winners.has(task.result))) yield 'had two winners of one race'

    const expected = this.cancelled.get(job) ? 'cancelled' : job.includes('fails') ? 'failed' : 'completed'
    const isExcused = () => this.world.excuse('childFailed', job.includes('delegates') && this.world.faults.length > 3)
    if (task.status !== expected && !isExcused()) yield `is ${task.status}, and not ${expected}`
    if (told > 1 || (task.status === 'completed' && told === 0)) yield `sent its message ${told} times`
    for (const name of UNDOABLE) {
      const [done, undone] = [names.includes(name), names.includes(`undo ${name}`)]
      if (task.status === 'completed' ? !done || undone : done !== undone)
        yield `left ${name} ${undone ? 'undone' : 'standing'}`
    }
    const undos = [...new Set(names.filter((name) => name.startsWith('undo')))]
    if (undos.length > 0 && undos.at(-1) !== 'undo open') yield 'was undone in the wrong order'
    if (this.cancelled.get(job)?.unbegun.some((name) => names.includes(name)))
      yield 'began a step after its cancellation'
  }
}

const acts = {
  ...formActs,
  timer: (people) => people.start('waits'),
  fails: (people) => people.start('fails'),
  delegates: (people) => people.start('delegates'),
  /** The event comes early, during the wait, or just as the timer does. */
  async event(people) {
    const { id } = await people.start('races')
    await people.pause(0, 10 * MINUTE, HOUR, HOUR + SECOND)
    await people.insist((engine) => engine.tasks.signal(id, 'go'))
  },
  async cancel(people) {
    const { id, job } = await people.start('cancelled')
    await people.pause(0, SECOND, 10 * MINUTE, HOUR + SECOND, 2 * HOUR, 150 * MINUTE + 2 * SECOND)
    const { value } = await people.insist((engine) => engine.tasks.cancel(id))
    if (value.status !== 'cancelled' && !value.ending) return
    const { items } = await people.world.observer().executions(id, { limit: 100 })
    people.cancelled.set(job, { unbegun: UNDOABLE.filter((name) => !items.some(({ toolName }) => toolName === name)) })
  },
  chat: (people) => people.say(people.newJob('chat')),
  /** Every host ends: in a step, or during a wait. */
  async deploy(people) {
    await people.start('deployed')
    await people.pause(SECOND, 10 * MINUTE, HOUR + SECOND)
    people.world.deploy({})
  },
}

const soloActs = {
  /** The model's task fails after a step that has no undo, and the person asks for the same act again. */
  async again(people) {
    const text = people.newJob('chat pays fails')
    for (const id of ['first', 'second']) {
      await people.say(text, id)
      await people.time.sleep(4 * HOUR)
    }
  },
  /** An operator says that the call has failed while its task runs, and the person asks for the same act again. */
  async givenUp(people) {
    const text = people.newJob('chat pays fails')
    await people.say(text, 'first')
    await people.time.sleep(20 * MINUTE)
    await people.giveUp(await people.callFor(text))
    await people.time.sleep(10 * MINUTE)
    await people.say(text, 'second')
  },
  /** Another system says that the call has failed as soon as it starts, which may be before it has begun its task. */
  async overtaken(people) {
    const job = 'j0 overtaken'
    const started = new Promise((resolve) => {
      people.world.on.head = (head, id) => id === CHAT && head.executions.some(isInFlight) && resolve()
    })
    const failing = started.then(async () => {
      const { operationId } = await people.callFor(job)
      await people.insist((engine) => engine.completeOperation(operationId, { error: 'No.' }))
    })
    await Promise.all([people.say(job), failing])
    await people.time.sleep(4 * HOUR)
    const { resolvedBy } = await people.callFor(job)
    if (resolvedBy === 'operation' && people.effects.length > 0) people.problems.push('a failed call began its task')
  },
  /** The model's task is erased as soon as it is stored, which may be before its call has begun to wait. */
  async erased(people) {
    const job = 'j0 erased'
    const stored = new Promise((resolve) => (people.world.on.head = (_head, id) => id !== CHAT && resolve(id)))
    const erasing = stored.then((id) => people.insist((engine) => engine.threads.erase(id)))
    await Promise.all([people.say(job), erasing])
    await people.time.sleep(HOUR)
    const call = await people.callFor(job)
    if (call.status !== 'unknown') people.problems.push(`the call of an erased task is ${call.status}`)
    await people.giveUp(call)
    if ((await people.callFor(job)).status !== 'failed') people.problems.push('such a call could not be resolved')
  },
  /** A step has had its effect and lost its answer, and the task is cancelled before the operator has looked. */
  async unknown(people) {
    const { id, job } = await people.start('cut')
    await people.time.sleep(2 * HOUR)
    await people.insist((engine) => engine.tasks.cancel(id))
    people.cancelled.set(job, { unbegun: [] })
  },
  /** A build that does not fit is deployed during a wait, and is taken back an hour after that wait has ended. */
  async misfit(people) {
    const { id } = await people.start('misfit')
    const isWaiting = async () => (await people.world.observingEngine().tasks.get(id)).status === 'waiting'
    do await people.time.sleep(10 * MINUTE)
    while (!(await isWaiting()))
    people.world.deploy({ edition: 1 })
    await people.time.sleep(2 * HOUR)
    people.world.deploy({ edition: 0 })
  },
}

module.exports = {
  People: Tasks,
  acts,
  soloActs,
  world: { cast: { createAgent, channelOf, answer: modelOf(decide) } },
  /** Its operator looks in only for a day after the last act. */
  longestFaultMs: 11 * MINUTE,
}
