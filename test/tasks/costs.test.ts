import { z } from 'zod'
import { workflow } from '../../src'
import { MemoryStorage } from '../../src/storage'
import { createWorld, DAY } from '../engine/world'

/** Counts the keys that the task's workers read, write and delete, and their queue messages. */
async function measured(run) {
  const counts = { reads: 0, writes: 0, messages: 0 }
  const agent = { workflows: { job: workflow({ inputSchema: z.any(), run: (_, flow) => run(flow) }) } }
  const world = createWorld(agent, { storage: new MemoryStorage() })
  const { threadStorage: storage } = world
  const threadStorage = {
    list: (...call) => storage.list(...call),
    read: (keys) => ((counts.reads += keys.length), storage.read(keys)),
    write: (changes, options) => ((counts.writes += Object.keys(changes).length), storage.write(changes, options)),
    delete: (keys, options) => ((counts.writes += keys.length), storage.delete(keys, options)),
  }
  const queue = { send: (...message) => (counts.messages++, world.enqueue(...message)) }
  const coldInstance = () => world.instance(agent, { threadStorage, queue })
  const engine = coldInstance()
  const { id } = await engine.tasks.start('job', null, { key: 'k' })
  const during = async (work) => {
    Object.assign(counts, { reads: 0, writes: 0, messages: 0 })
    await work()
    return { ...counts }
  }
  return { world, engine, id, during, coldInstance }
}

const times = (count, each) => async (flow) => {
  for (let n = 0; n < count; n++) await each(flow, n)
  await flow.waitFor('end')
}

test('a step costs two writes, and waking after 1,000 of them a few dozen reads', async () => {
  const { world, engine, id, during, coldInstance } = await measured(
    times(1000, (flow, n) => flow.step(`step ${n}`, () => ({ n }))),
  )
  const steps = await during(() => world.pass(600_000, engine))
  await engine.tasks.signal(id, 'end')
  const wake = await during(() => world.pass(0, coldInstance()))
  expect((await engine.tasks.get(id)).status).toBe('completed')
  expect(steps.writes).toBeGreaterThan(2000)
  expect(steps.writes).toBeLessThan(2100)
  expect(wake.reads).toBeLessThan(36)
}, 60_000)

test('a sleep costs two writes and a message beside its spare, and nothing until it is due', async () => {
  const { world, engine, during } = await measured(times(20, (flow, n) => flow.sleep(`day ${n}`, { days: 1 })))
  await world.pass(1.25 * DAY, engine)
  expect(await during(() => world.pass(DAY / 2, engine))).toEqual({ reads: 0, writes: 0, messages: 0 })
  expect(await during(() => world.pass(10 * DAY, engine))).toMatchObject({ writes: 20, messages: 20 })
})

// The event sends a wake-up and its spare, and the worker sends the next one before it works.
test('a wait that an event ends costs three writes, and two messages beside its spare', async () => {
  const { world, engine, id, during } = await measured(times(20, (flow, n) => flow.waitFor(`event ${n}`)))
  const signal = (n) => engine.tasks.signal(id, `event ${n}`).then(() => world.pass(DAY, engine))
  await signal(0)
  const counts = await during(async () => {
    for (let n = 1; n <= 10; n++) await signal(n)
  })
  expect(counts).toMatchObject({ writes: 30, messages: 30 })
})

test('the wake-up and the spare of a timeout that has lost cost a write and a message each, if the task waits again', async () => {
  const waitFor = (flow, n) => flow.waitFor(`event ${n}`, { timeout: { days: 1 } })
  const { world, engine, id, during } = await measured(times(20, waitFor))
  await world.pass(0.75 * DAY, engine)
  const counts = await during(async () => {
    for (let n = 0; n < 10; n++) await engine.tasks.signal(id, `event ${n}`).then(() => world.pass(0.75 * DAY, engine))
  })
  expect(counts).toMatchObject({ writes: 50, messages: 50 })
})
