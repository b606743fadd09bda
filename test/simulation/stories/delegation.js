// A conversation with an agent that has sub-agents and a schedule: its acts, and what is promised of them.
const { z } = require('zod')
const { build } = require('../world/build')
const { call, modelOf, say } = require('../world/model')
const { People, QUIET_MS } = require('../world/people')
const { SECOND, MINUTE, HOUR, DAY } = require('../world/timeline')

const PEOPLE = ['bea', 'cy', 'di']
const bea = { id: 'bea' }
const THREAD = build.threadIdFor('simulation', bea.id)
const SCHEDULE = build.threadIdFor('turnkeep-schedules', 'digest')
const EVERY_MS = 6 * HOUR

function createAgent(host, edition = 0) {
  const doing = (options, takesMs) => ({
    ...{ inputSchema: z.object({ task: z.string() }), ...options },
    execute: ({ task }, { idempotencyKey: key }) =>
      host.call('tool', task, () => host.world.on.effect({ task, key }), { hangs: true, takesMs }).then(() => 'done'),
  })
  const tools = {
    quick: doing({ timeoutSeconds: 3 }, 100),
    /** Outlasts the parent's wait. */
    slow: doing({}, 40 * SECOND),
    asked: doing({ needsApproval: true }, 100),
    /** Its connection breaks once the other side has acted. */
    cut: {
      ...doing({ timeoutSeconds: 3 }),
      execute: (input, context) => tools.quick.execute(input, context).then(() => context.outcomeUnknown()),
    },
  }
  const clerk = { description: 'Does it.', instructions: 'clerk', tools, timeoutSeconds: 20 }
  const office = { description: 'Has it done.', instructions: 'office', agents: { clerk } }
  const run = ({ scheduledAt, send }) =>
    Promise.all(['nobody', ...PEOPLE].map((userId) => send({ userId, text: `digest ${+scheduledAt}` })))
  return { agents: { clerk, office }, schedules: edition === 0 ? { digest: { cron: '0 */6 * * *', run } } : undefined }
}

/** A task is `<sub-agent> <tool> <job>`. Each agent hands it on, and answers with what it has heard. */
function decide({ instructions, messages }) {
  const { role, content } = messages.at(-1)
  if (role === 'tool') return say(content[0].output.value.status ?? content[0].output.value)
  if (/call of cut .* is now completed/.test(content)) return call(['quick'], { task: messages[0].content })
  if (content.startsWith('[Turnkeep]')) return say(/is now \w+: "?([^"\n]*)/.exec(content)?.[1] ?? 'news')
  const [agent, tool] = content.split(' ')
  return call([{ clerk: tool, office: 'clerk' }[instructions] ?? agent], { task: content })
}

class Delegation extends People {
  tasks = []
  effects = []
  cards = new Set()
  retried = new Set()
  /** Tasks that a child had answered before their stop: an office reports that its clerk failed. */
  answeredEarly = new Set()

  constructor(world) {
    super(world)
    world.on = {
      effect: (effect) => void this.effects.push(effect),
      send: (_to, reply) => (reply.kind === 'approval' && void this.#approve(reply), {}),
    }
  }

  async #approve({ threadId, executionId, input: { task } }) {
    if (this.cards.has(task)) return
    this.cards.add(task)
    await this.time.sleep(/(stopped|erased)$/.test(task) ? 2 * DAY : this.world.chance.pick([0, MINUTE]))
    await this.insist((engine) => engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: bea }))
  }

  async ask(what, ending = '') {
    const text = `${what} j${this.tasks.length}${ending}`
    this.tasks.push(text)
    const submission = { threadId: THREAD, id: text, kind: 'message', body: { text }, user: bea }
    await this.insist((engine) => engine.submit(submission, { runForMs: 8 * SECOND }))
    return text
  }

  async stopLater(task) {
    await this.time.sleep(HOUR)
    const { items } = await this.world.observer().executions(THREAD, { limit: 100 })
    const { turn, status } = items.find(({ input }) => input.task === task) ?? {}
    if (status === 'completed') this.answeredEarly.add(task)
    if (turn) await this.insist((engine) => engine.cancel(THREAD, { input: turn }))
  }

  /** The operator looks under attention, and settles what is unknown by asking the outside system. */
  async operate() {
    const { items } = await this.world.observer().attention()
    for (const { kind, execution } of items.flatMap(({ concerns }) => concerns)) {
      if (kind !== 'unknownExecution') continue
      const { id, threadId } = execution
      const ran = this.effects.some(({ key }) => key === id)
      if (!ran) this.retried.add(id)
      await this.insist((engine) =>
        engine.settle(threadId, {
          kind: 'call',
          executionId: id,
          resolution: ran ? { result: 'done' } : { retry: true },
        }),
      )
    }
  }

  async hold(acts) {
    for (const id of PEOPLE) {
      const conversation = { channelId: 'simulation', conversationId: id, user: { id } }
      await this.insist((engine) => engine.updateAddress(build.threadIdFor('simulation', id), conversation, { to: id }))
    }
    const tick = () => this.insist((engine) => engine.tick())
    while (!(await this.world.observer().get(SCHEDULE))) await tick().then(() => this.time.sleep(MINUTE))
    this.startedAt = this.time.now
    for (const { act, pauseMs } of acts) {
      act(this).catch((error) => this.world.surprises.push(error.stack))
      await this.time.sleep(Math.min(pauseMs, QUIET_MS))
      await Promise.all([tick(), tick(), this.operate()])
    }
    for (let round = 0; round < 4; round++) await this.time.sleep(2 * HOUR).then(() => this.operate().then(tick))
    this.endedAt = this.time.now
    this.world.deploy({ edition: 1 })
  }

  async *brokenPromises() {
    for (const check of [eachTaskIsDoneOnce, eachOccurrenceIsSentOnce]) {
      for await (const text of check(this)) yield `Promise ${text}.`
    }
  }
}

const acts = {
  ...Object.fromEntries(
    ['clerk quick', 'clerk slow', 'clerk asked', 'office quick', 'office asked'].map((what) => [
      what.replace(' ', '-'),
      (talk) => talk.ask(what),
    ]),
  ),
  stop: async (talk) => talk.stopLater(await talk.ask('office asked', ' stopped')),
  /** An operator erases the child alone: while its parent's turn waits, or long after. */
  async erase(talk) {
    const task = await talk.ask(talk.world.chance.pick(['clerk slow', 'clerk asked', 'office asked']), ' erased')
    for (let pauseMs = talk.world.chance.pick([SECOND, MINUTE]); pauseMs < HOUR; pauseMs *= 2) {
      await talk.time.sleep(pauseMs)
      const { items } = await talk.world.observer().executions(THREAD, { limit: 100 })
      const { childThreadId } = items.find(({ input }) => input.task === task) ?? {}
      if (!childThreadId || !(await talk.world.observer().get(childThreadId))) continue
      return talk.insist((engine) => engine.threads.erase(childThreadId))
    }
  },
}

const soloActs = {
  /** The operator settles the child's call only after the stop, and the child's model then wants to go on. */
  withdrawn: async (talk) => talk.stopLater(await talk.ask('clerk cut', ' withdrawn')),
}

async function* eachTaskIsDoneOnce({ world, tasks, effects, retried, answeredEarly }) {
  const threads = world.observer()
  const calls = (await threads.executions(THREAD, { limit: 100 })).items
  const events = (await threads.turns(THREAD, { limit: 1000 })).items.flatMap((turn) => turn.events.map((e) => e.event))
  const isExcused = () => world.excuse('childFailed', world.faults.length > 3 || world.mishaps.lostModelCalls > 3)
  for (const task of tasks) {
    const runs = effects.filter((effect) => effect.task === task)
    const [{ id, status, result } = {}, ...more] = calls.filter(({ input }) => input.task === task)
    const heard = events.filter((e) => e.type === 'toolEnd' && e.executionId === id && e.status === status)
    if (more.length > 0 || runs.length > (retried.has(runs[0]?.key) ? 2 : 1))
      yield `4: "${task}" was repeated by a child`
    if (task.endsWith('stopped')) {
      const expected = answeredEarly.has(task) && isExcused() ? 'completed' : 'failed'
      if (runs.length > 0 || (id && status !== expected)) yield `4: "${task}" went on after its stop`
    } else if (/(erased|withdrawn)$/.test(task)) {
      if (id && status !== 'failed' && status !== 'completed') yield `1: the call of "${task}" is still ${status}`
    } else if (status === 'completed' && result === 'done') {
      if (runs.length === 0 || heard.length !== 1) yield `1: the answer to "${task}" was heard ${heard.length} times`
    } else if (status === 'waiting' || result === 'pending' || !isExcused()) {
      yield `1: the child's final answer to "${task}" is ${result ?? status}`
    }
  }
}

async function* eachOccurrenceIsSentOnce({ world, startedAt, endedAt }) {
  for (const id of PEOPLE) {
    const { items } = await world.observer().turns(build.threadIdFor('simulation', id), { limit: 1000 })
    const times = items.flatMap(({ events }) => /^digest (\d+)/.exec(events[0].event.text)?.[1] ?? []).map(Number)
    if (new Set(times).size < times.length) yield `3: ${id} got a digest twice`
    for (let at = Math.ceil(startedAt / EVERY_MS) * EVERY_MS; at < endedAt - 2 * HOUR; at += EVERY_MS) {
      if (!times.includes(at) && !world.excuse('digestMissed', world.faults.length > 3))
        yield `1: ${id} missed the digest of ${new Date(at).toISOString()}`
    }
  }
}

module.exports = {
  People: Delegation,
  acts,
  soloActs,
  world: { cast: { createAgent, answer: modelOf(decide) } },
  /** Its operator and its timer look in only for a few hours after the last act. */
  longestFaultMs: 11 * MINUTE,
}
