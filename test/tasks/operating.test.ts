import { z } from 'zod'
import { workflow, type Flow } from '../../src'
import { callChecker } from '../../src/engine/tools/open-calls'
import { scriptedModel } from '../../src/testing'
import { ann, createWorld, DAY, dump, gate, idOf } from '../engine/world'

function agentOf(run: (flow: Flow) => unknown, more = {}) {
  const job = workflow({ inputSchema: z.object({ note: z.string() }), run: (_, flow) => run(flow) })
  return { workflows: { job }, tools: { job }, ...more }
}

async function begin(run: (flow: Flow) => unknown, more = {}, options = {}) {
  const world = createWorld(agentOf(run, more), options)
  const { id } = await world.engine.tasks.start('job', { note: 'a secret' }, { key: 'k', user: ann })
  await world.pass()
  return { world, id, tasks: world.engine.tasks, now: () => world.engine.tasks.get(id) }
}

const textOf = async (json) => {
  let text = ''
  for await (const piece of json) text += piece
  return text
}

test.each([
  [{ result: 7 }, 1, ['undo 7', 'undo a']],
  [{ error: 'It never ran.' }, 1, ['undo a']],
  [{ retry: true }, 2, ['undo 8', 'undo a']],
])('a cancelled task undoes an unknown step as the operator resolves it: %j', async (resolution, attempts, undone) => {
  const log = []
  let runs = 0
  const { world, id, tasks, now } = await begin(async (flow) => {
    await flow.step('a', () => 'a', { undo: () => log.push('undo a') })
    await flow.step('pay', (step) => (++runs === 1 ? step.outcomeUnknown() : 8), { undo: (n) => log.push(`undo ${n}`) })
  })
  await tasks.cancel(id)
  await world.pass()
  const [{ execution }] = await world.engine.threads.concerns(id)
  await world.engine.settle(id, { kind: 'call', executionId: execution.id, resolution })
  await world.pass()
  expect([(await now()).status, runs, log]).toEqual(['cancelled', attempts, undone])
})

test('timers that are both overdue end in the order of their times, and before a late event', async () => {
  const { world, id, tasks, now } = await begin((flow) =>
    Promise.race([
      flow.waitFor('event').then(() => 'event'),
      flow.sleep('long', { days: 2 }).then(() => 'long'),
      flow.sleep('short', { days: 1 }).then(() => 'short'),
    ]),
  )
  world.skip(3 * DAY)
  await tasks.signal(id, 'event')
  await world.pass()
  expect((await now()).result).toBe('short')
})

test('a timer wins its race against a step that is still running', async () => {
  const slow = gate()
  const { now } = await begin(async (flow) => {
    const timer = flow.sleep('timer', { seconds: 0.05 }).then(() => 'timer')
    return Promise.race([flow.step('slow', () => slow.opened), timer]).finally(slow.open)
  })
  expect((await now()).result).toBe('timer')
})

test('a function that awaits something of its own beside an open wait still goes on', async () => {
  let outside = gate()
  const { world, now } = await begin(async (flow) => {
    void flow.waitFor('never')
    await outside.opened
    return flow.step('after', () => 'done')
  })
  expect((await now()).status).toBe('waiting')
  const first = outside
  outside = {
    get opened() {
      return new Promise(setImmediate)
    },
  }
  first.open()
  while ((await now()).status === 'waiting') await new Promise(setImmediate)
  await world.pass(5 * 60_000)
  expect((await now()).result).toBe('done')
})

test('a pause holds a task between its steps', async () => {
  const ran = []
  const { world, id, tasks, now } = await begin(async (flow) => {
    await flow.waitFor('go')
    await flow.step('pause', () => world.engine.controls.set({ paused: true }).then(() => 1))
    await flow.step('after', () => ran.push('after'))
  })
  await tasks.signal(id, 'go')
  await world.pass(10 * 60_000)
  expect([(await now()).status, ran]).toEqual(['running', []])
  await world.engine.controls.set({ paused: false })
  await world.pass(2 * 60_000)
  expect([(await now()).status, ran]).toEqual(['completed', ['after']])
})

test("a sub-agent's tokens are those of the task's person, and a used-up budget delays it", async () => {
  const usage = { inputTokens: 90, outputTokens: 20 }
  const callModel = async () => ({ message: { role: 'assistant', content: 'Hi.' }, text: 'Hi.', calls: [], usage })
  const { world, now } = await begin(
    async (flow) => [
      await flow.delegate('one', { agent: 'writer', task: 'Write.' }),
      await flow.delegate('two', { agent: 'writer', task: 'Write.' }),
    ],
    { agents: { writer: { description: 'Writes.' } }, budget: { tokensPerUserPerDay: 100 } },
    { callModel },
  )
  await world.engine.controls.flush()
  expect(await world.engine.controls.usage.rowsOf(['ann'])).toMatchObject([usage])
  expect((await now()).waitingFor).toMatchObject([{ name: 'two' }])
  await world.pass(DAY)
  expect((await now()).result).toEqual(['Hi.', 'Hi.'])
})

test('retention spares a task and its steps until it has ended', async () => {
  let runs = 0
  const { world, id, tasks, now } = await begin(
    async (flow) => [await flow.step('first', () => `${++runs}`.repeat(3000)), await flow.waitFor('go')].length,
    {},
    { threadRetentionDays: 40 },
  )
  const cleanUpAfter = async (days) => (await world.pass(days * DAY), await world.engine.cleanup(), world.pass())
  await cleanUpAfter(50)
  await cleanUpAfter(2)
  await tasks.signal(id, 'go')
  await world.pass()
  expect([(await now()).result, runs]).toEqual([2, 1])
  await cleanUpAfter(50)
  expect(await now()).toBeUndefined()
})

test("a task is exported and erased as its person's, and its key then begins nothing", async () => {
  const { world, id, tasks } = await begin((flow) => flow.waitFor('go'))
  await tasks.signal(id, 'other', 'an early secret')
  const owned = []
  for await (const thread of world.engine.threads.ownedBy('ann')) owned.push(thread.id)
  expect(owned).toEqual([id])
  expect(JSON.parse(await textOf(await world.engine.threads.export(id))).task).toMatchObject({
    input: { note: 'a secret' },
    earlyEvents: [{ name: 'other', value: 'an early secret' }],
  })
  await world.engine.threads.erase(id)
  expect(JSON.stringify(await dump(world.threadStorage))).not.toContain('secret')
  expect((await tasks.list()).tasks).toEqual([])
  await expect(tasks.start('job', { note: 'a secret' }, { key: 'k' })).rejects.toMatchObject({ code: 'thread_erased' })
})

test('the call that began a task becomes unknown if the task is erased, and a send never takes the task for a chat', async () => {
  const model = scriptedModel(({ messages }) => (messages.length === 1 ? { tool: 'job', input: { note: '' } } : 'OK.'))
  const run = async (flow) => [await flow.send('hello', { userId: 'ann', text: 'Hello.' }), await flow.waitFor('go')]
  const world = createWorld(agentOf(run, { model }))
  await world.say('Go.')
  await world.pass()
  const [{ childThreadId }] = await world.executions()
  expect((await world.engine.threads.executions(childThreadId)).items[0].input).toEqual({ threadId: idOf() })
  await world.engine.threads.erase(childThreadId)
  await world.pass()
  expect(await world.executions()).toMatchObject([{ status: 'unknown' }])
})

test('a check names the tasks that a build would stop, and has no effect', async () => {
  const ran = []
  const build = (name, fails?) => async (flow) => {
    await flow.storage.write({ [name]: {} })
    await flow.step(name, () => ran.push(name))
    await Promise.all([flow.waitFor('go'), fails && Promise.reject(new Error('A bug.'))])
  }
  const { world, id, tasks } = await begin(build('old'))
  const check = (run) => callChecker({ ...world, agent: agentOf(run), leaseSeconds: 30 })(id)
  const before = [await dump(world.threadStorage), await dump(world.dataStorage)]
  expect(await check(build('old'))).toEqual([])
  expect(await check(build('new'))).toEqual([{ workflow: 'job', problem: expect.stringMatching(/"old".*"new"/) }])
  expect(await check(build('old', true))).toMatchObject([{ problem: expect.stringContaining('A bug.') }])
  expect([await dump(world.threadStorage), await dump(world.dataStorage), ran]).toEqual([...before, ['old']])

  await tasks.signal(id, 'go')
  await world.pass(0, world.instance(agentOf(build('new'))))
  expect((await world.engine.threads.attention()).items).toMatchObject([{ concerns: [{ kind: 'stuckTask' }] }])
  expect(world.logs).toContainEqual({ event: 'task.stuck', threadId: id, workflow: 'job' })
})
