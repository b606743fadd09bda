import { z } from 'zod'
import { createWorld, idOf } from '../engine/world'
import { startModelServer } from '../support/model-server'

class Cart {}
const older = { commands: { '/hi': (turn) => turn.reply('Hello') } }
const newer = {
  tools: { ship: { inputSchema: z.object({}), timeoutSeconds: 60, execute: () => 'shipped' } },
  commands: { ...older.commands, '/cart': (turn) => void (turn.state.cart = new Cart()) },
  types: { Cart: { is: (value) => value instanceof Cart, encode: () => 1, decode: () => new Cart() } },
}

let model, world, old
beforeAll(async () => void (model = await startModelServer()))
afterAll(() => model.stop())
beforeEach(() => {
  world = createWorld(newer, { model })
  old = world.instance(older)
  world.skip(1000)
})

test('a call that only the newer build knows waits for it', async () => {
  await world.say('ship {}', { runForMs: 8000 })
  await world.pass(45_000, old)
  expect(await world.executions()).toMatchObject([{ status: 'pending' }])
  await world.pass(3000)
  expect(world.texts()).toEqual([expect.stringContaining('shipped')])
})

test.each([
  ['was running before', 70_000, () => old],
  ['began afterwards', 25_000, () => world.instance(older)],
])('the call fails in the end if the only instance lacks its tool, and %s', async (_name, ms, instance) => {
  await world.say('ship {}', { runForMs: 8000 })
  await world.pass(ms, instance())
  expect(await world.executions()).toMatchObject([{ status: 'failed', error: expect.stringContaining('no longer') }])
  expect(world.texts()).toHaveLength(1)
})

test('a type that only the newer build knows troubles nobody, if that build comes within a minute', async () => {
  await world.say('/cart')
  await world.say('/hi', { engine: old })
  await world.pass(45_000, old)
  expect(await world.engine.threads.concerns(idOf())).toEqual([])
  await world.pass(3000)
  expect(world.texts()).toEqual(['Hello'])
  expect(world.logs.map(({ event }) => event)).not.toContain('thread.blocked')
})

test('after that the thread is blocked, and the user is told', async () => {
  await world.say('/cart')
  await world.say('/hi', { engine: old })
  await world.pass(70_000, old)
  expect(await world.engine.threads.concerns(idOf())).toMatchObject([{ kind: 'blockedCheckpoint' }])
  await world.pass(10_000)
  expect(world.texts()).toEqual([expect.stringContaining('I cannot open'), 'Hello'])
})
