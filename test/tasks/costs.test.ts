import { z } from 'zod'
import { workflow } from '../../src'
import { MemoryStorage } from '../../src/storage'
import { ann, createWorld, DAY } from '../engine/world'

const HOUR = DAY / 24
const nothing = { reads: 0, writes: 0, commits: 0, segments: 0, messages: 0, moves: 0, executions: 0 }

/** Counts the keys that are read, written and deleted, the messages that are sent or moved, and the worker's runs. */
async function measured(run) {
  const counts = { ...nothing }
  const agent = {
    workflows: { job: workflow({ inputSchema: z.any(), run: (_, flow) => run(flow) }) },
    agents: { writer: { description: 'Writes.' } },
  }
  const text = 'Done.'
  const usage = { inputTokens: 1, outputTokens: 1 }
  // It answers once the task has begun to wait for it.
  const callModel = async () => {
    while ((await world.engine.tasks.get(id)).status !== 'waiting') await new Promise(setImmediate)
    return { message: { role: 'assistant', content: text }, text, calls: [], usage }
  }
  const world = createWorld(agent, { storage: new MemoryStorage(), callModel })
  const { threadStorage: storage } = world
  const note = (keys) => {
    counts.writes += keys.length
    counts.commits += keys.filter((key) => key === `heads/${id}`).length
    counts.segments += keys.filter((key) => key.startsWith(`items/${id}`)).length
  }
  const threadStorage = {
    list: (...call) => storage.list(...call),
    read: (keys) => ((counts.reads += keys.length), storage.read(keys)),
    write: (changes, options) => (note(Object.keys(changes)), storage.write(changes, options)),
    delete: (keys, options) => (note(keys), storage.delete(keys, options)),
  }
  const queue = {
    ...world.queue,
    send: (...message) => (counts.messages++, world.queue.send(...message)),
    replace: (...message) => (counts.moves++, world.queue.replace(...message)),
  }
  const coldInstance = () => {
    const engine = world.instance(agent, { threadStorage, queue })
    return { ...engine, wake: (message) => (counts.executions++, engine.wake(message)) }
  }
  const engine = coldInstance()
  await world.engine.updateAddress(world.submission('').threadId, world.submission('').conversation, { to: 'chat' })
  await world.pass()
  const { id } = await world.engine.tasks.start('job', null, { key: 'k' })
  const during = async (work) => {
    Object.assign(counts, nothing)
    await work()
    return { ...counts }
  }
  return { world, engine, id, during, coldInstance, pass: (ms) => world.pass(ms, engine) }
}

const times = (count, each) => async (flow) => {
  for (let n = 0; n < count; n++) await each(flow, n)
  await flow.waitFor('end')
}

const WAITS = 30

/** What each of a series of waits costs, from the end of one to the end of the next. */
async function costOfEach(wait, end) {
  const task = await measured(times(WAITS + 3, wait))
  await task.pass(2000)
  for (let n = 0; n < 2; n++) await end(task, n)
  const counts = await task.during(async () => {
    for (let n = 2; n < WAITS + 2; n++) await end(task, n)
  })
  expect((await task.engine.tasks.get(task.id)).waitingFor).toMatchObject([{ name: `wait ${WAITS + 2}` }])
  return Object.fromEntries(Object.entries(counts).map(([name, count]) => [name, count / WAITS]))
}

const signalled =
  (everyMs) =>
  async ({ engine, id, pass }, n) => {
    await engine.tasks.signal(id, `wait ${n}`)
    await pass(everyMs)
  }
const timed = (timeout) => (flow, n) => flow.waitFor(`wait ${n}`, { timeout })
const form = (timeout) => (flow, n) =>
  flow.ask(`wait ${n}`, { of: [ann.id], text: 'Well?', schema: z.object({ a: z.string() }), timeout })
const answered = async ({ world, engine, id, pass }) => {
  await engine.settle(id, { kind: 'form', executionId: world.cards().at(-1).executionId, value: { a: 'b' }, by: ann })
  await pass(HOUR)
}

const sleep = (duration) => (flow, n) => flow.sleep(`wait ${n}`, duration)
const after = (ms) => (task) => task.pass(ms)

test('a step costs two commits, and waking after 1,000 of them a few dozen reads', async () => {
  const { world, engine, id, during, coldInstance, pass } = await measured(
    times(1000, (flow, n) => flow.step(`step ${n}`, () => ({ n }))),
  )
  const steps = await during(() => pass(600_000))
  await engine.tasks.signal(id, 'end')
  const wake = await during(() => world.pass(0, coldInstance()))
  expect((await engine.tasks.get(id)).status).toBe('completed')
  expect(steps.writes).toBeGreaterThan(2000)
  expect(steps.writes).toBeLessThan(2100)
  expect(wake.reads).toBeLessThan(36)
}, 60_000)

test('a waiting task costs nothing until it is due', async () => {
  const { during, pass } = await measured(times(1, sleep({ days: 5 })))
  await pass(HOUR)
  expect(await during(() => pass(4.9 * DAY))).toEqual(nothing)
})

// Two messages are a wake-up and its spare.
test.each([
  ['a sleep of a day', 2, sleep({ days: 1 }), after(DAY)],
  ['a sleep of 45 seconds', 2, sleep({ seconds: 45 }), after(45_000)],
  ['a sleep of 8 seconds', 2, sleep({ seconds: 8 }), after(8000)],
  ['a wait that times out', 2, timed({ days: 1 }), after(DAY)],
  ['a wait for an event', 2, timed(undefined), signalled(DAY)],
  ['a wait whose event comes just before its timeout', 2, timed({ days: 1 }), signalled(0.99 * DAY)],
  ['a wait whose event comes long before its timeout', 2, timed({ days: 10 }), signalled(10_000)],
  ['a form', 3, form(undefined), answered],
  ['a form with a timeout', 3, form({ days: 1 }), answered],
])('%s costs %d commits and two messages at most', async (_name, commits, wait, end) => {
  const cost = await costOfEach(wait, end)
  expect(cost.commits).toBe(commits)
  expect(cost.writes).toBeLessThan(commits + 0.1)
  expect(cost.messages).toBeLessThanOrEqual(2)
  expect(cost.executions).toBeLessThan(2.1)
})

test('a sub-agent costs its task four commits and two messages', async () => {
  const { engine, id, during, pass } = await measured(
    times(WAITS, (flow, n) => flow.delegate(`wait ${n}`, { agent: 'writer', task: 'Write.' })),
  )
  const cost = await during(() => pass(HOUR))
  expect((await engine.tasks.get(id)).waitingFor).toMatchObject([{ name: 'end' }])
  expect(cost.commits).toBeLessThanOrEqual(4 * WAITS + 2)
  // The third guards the sub-agent's own run, and is deleted.
  expect(cost.messages).toBeLessThanOrEqual(3 * WAITS)
})

test('of two workers that replay one event before they take the lease, only one runs the next step', async () => {
  let runs = 0
  const { world, engine, id, pass, coldInstance } = await measured(async (flow) => {
    await flow.waitFor('go')
    await flow.step('pay', () => void runs++)
    await flow.waitFor('end')
  })
  await pass(HOUR)
  await engine.tasks.signal(id, 'go')
  await Promise.all([coldInstance(), coldInstance()].map((worker) => worker.wake({ threadId: id })))
  await pass(HOUR)
  expect(runs).toBe(1)
  expect(world.logs.map(({ event }) => event)).not.toContain('lease.lost')
})

test('wake-ups do not pile up behind a task that sleeps for seconds, again and again', async () => {
  const { world, during, pass } = await measured(times(200, sleep({ seconds: 3 })))
  expect((await during(() => pass(180_000))).messages).toBeLessThan(120)
  expect(world.queued.length).toBeLessThan(5)
})

test("an event reaches its task although the timeout's wake-ups can no longer be moved", async () => {
  const { world, engine, id, pass } = await measured((flow) => timed({ days: 1 })(flow, 0))
  await pass(HOUR)
  const refusing = { ...world.queue, replace: () => Promise.reject(new Error('The receipt is out of date.')) }
  await world.instance(undefined, { queue: refusing }).tasks.signal(id, 'wait 0')
  await pass(0)
  expect((await engine.tasks.get(id)).status).toBe('completed')
})
