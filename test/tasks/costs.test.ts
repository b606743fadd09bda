import {
  after,
  answered,
  costOfEach,
  form,
  HOUR,
  measured,
  nothing,
  signalled,
  sleep,
  timed,
  times,
  WAITS,
} from '../../bench/rig/task-costs'
import { DAY } from '../engine/world'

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

test('a form costs two more commits where its card is edited, and two writes where it is listed', async () => {
  const cost = await costOfEach(form(undefined), answered, (world) => ({
    requestsRoute: 'local',
    channel: {
      render: async (reply) => [{ body: reply, keepsId: true }],
      send: async (_address, reply) => ({ id: String(world.sent.push(reply)) }),
    },
  }))
  expect(cost).toMatchObject({ commits: 5, messages: 2 })
  expect(cost.writes - cost.commits - cost.segments).toBeCloseTo(2)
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
