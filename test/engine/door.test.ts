import { tool } from 'turnkeep'
import { z } from 'zod'
import { endOf } from '../../src/engine/door/door'
import { endUserDoor } from '../../src/engine/door/end-user'
import { startModelServer } from '../support/model-server'
import { ann, createWorld, gate, idOf } from './world'

let model
beforeEach(async () => void (model = await startModelServer()))
afterEach(() => model.stop())

const fromCaller = (world, text) => world.submission(text, { body: { text, meta: {} }, address: undefined })

test('a turn reads the same whether it is watched here or elsewhere, read by key or number, or listed', async () => {
  const done = gate()
  const world = createWorld({ onMessage: async (turn) => (await done.opened, turn.reply('Hello')) })
  const receipt = await world.engine.submit(fromCaller(world, 'hi'), { runForMs: 60_000, caller: 'watches' })
  expect(await world.engine.read(receipt)).toMatchObject({ status: 'running', turn: 1, text: 'hi', replies: [] })
  const watching = [world.engine, world.instance()].map((engine) => endOf(engine.watch(receipt)))
  done.open()
  const [turn, elsewhere] = await Promise.all(watching)
  expect(turn).toMatchObject({ status: 'completed', input: receipt.input, replies: [{ text: 'Hello' }] })
  expect([
    elsewhere,
    await world.engine.read(receipt),
    await world.engine.read({ threadId: idOf(), input: 1 }),
    ...(await world.engine.readTurns(idOf(), { limit: 5 })),
  ]).toEqual(Array(4).fill(turn))
})

test('watching ends quietly at its signal, and refuses an input that the thread does not know', async () => {
  const world = createWorld({ onMessage() {} })
  const receipt = await world.engine.submit(fromCaller(world, 'hi'), { runForMs: 0 })
  const [leave, seen] = [new AbortController(), []]
  for await (const { status } of world.engine.watch(receipt, leave.signal)) {
    seen.push(status)
    leave.abort()
  }
  expect(seen).toEqual(['queued'])
  const unknown = world.engine.watch({ ...receipt, input: 'unknown' })
  await expect(endOf(unknown)).rejects.toMatchObject({ code: 'answer_expired' })
})

test('the input of a waiting caller who has left is not run once its time is up', async () => {
  const [done, heard] = [gate(), []]
  const world = createWorld({ onMessage: ({ text }) => (heard.push(text), done.opened) })
  const first = await world.engine.submit(fromCaller(world, 'first'), { runForMs: 60_000, caller: 'watches' })
  const late = await world.engine.submit(fromCaller(world, 'late'), { runForMs: 1000, caller: 'waits' })
  for await (const { status } of world.engine.watch(late)) if (status === 'queued') break
  world.skip(2000)
  done.open()
  await first.worked
  await world.pass(120_000)
  expect([heard, await world.engine.read(late)]).toEqual([['first'], undefined])
})

test("an end user who settles an approval does not see the text of the call's error", async () => {
  const execute = () => Promise.reject(new Error('secret'))
  const agent = { tools: { pay: tool({ inputSchema: z.object({}), needsApproval: true, execute }) } }
  const world = createWorld(agent, { model })
  await world.say('pay {}')
  const decision = { kind: 'approval', executionId: world.cards()[0].executionId, approved: true, by: ann }
  await world.engine.settle(idOf(), decision)
  await world.pass()
  expect(JSON.stringify(await world.engine.settle(idOf(), decision))).toContain('secret')
  const seen = await endUserDoor(world.engine, agent).settle(idOf(), decision)
  expect(seen).toMatchObject({ changed: false, execution: { status: 'failed' } })
  expect(JSON.stringify(seen)).not.toContain('secret')
})
