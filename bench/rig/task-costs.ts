// One task on storage in memory and a virtual clock, with what it asks of both counted.
import assert from 'node:assert/strict'
import { z } from 'zod'
import { workflow } from '../../src'
import { MemoryStorage } from '../../src/storage'
import { ann, createWorld, DAY } from '../../test/engine/world'

export const HOUR = DAY / 24
export const nothing = { reads: 0, writes: 0, commits: 0, segments: 0, messages: 0, moves: 0, executions: 0 }

/** Counts the keys that are read, written and deleted, the messages that are sent or moved, and the worker's runs. */
export async function measured(run, optionsOf = (_world) => ({})) {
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
    const engine = world.instance(agent, { threadStorage, queue, ...optionsOf(world) })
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

export const times = (count, each) => async (flow) => {
  for (let n = 0; n < count; n++) await each(flow, n)
  await flow.waitFor('end')
}

export const WAITS = 30

/** What each of a series of waits costs, from the end of one to the end of the next. */
export async function costOfEach(wait, end, optionsOf = undefined) {
  const task = await measured(times(WAITS + 3, wait), optionsOf)
  await task.pass(2000)
  for (let n = 0; n < 2; n++) await end(task, n)
  const counts = await task.during(async () => {
    for (let n = 2; n < WAITS + 2; n++) await end(task, n)
  })
  const { waitingFor } = await task.engine.tasks.get(task.id)
  assert.deepEqual(
    waitingFor.map(({ name }) => name),
    [`wait ${WAITS + 2}`],
  )
  return Object.fromEntries(Object.entries(counts).map(([name, count]) => [name, count / WAITS]))
}

export const signalled =
  (everyMs) =>
  async ({ engine, id, pass }, n) => {
    await engine.tasks.signal(id, `wait ${n}`)
    await pass(everyMs)
  }
export const timed = (timeout) => (flow, n) => flow.waitFor(`wait ${n}`, { timeout })
export const form = (timeout) => (flow, n) =>
  flow.ask(`wait ${n}`, { of: [ann.id], text: 'Well?', schema: z.object({ a: z.string() }), timeout })
export const answered = async ({ world, engine, id, pass }) => {
  await engine.settle(id, { kind: 'form', executionId: world.cards().at(-1).executionId, value: { a: 'b' }, by: ann })
  await pass(HOUR)
}

export const sleep = (duration) => (flow, n) => flow.sleep(`wait ${n}`, duration)
export const after = (ms) => (task) => task.pass(ms)
