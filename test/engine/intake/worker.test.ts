import { z } from 'zod'
import { systemClock } from '../../../src/record/ports'
import { waitFor } from '../../support/wait-for'
import { createWorld, gate, idOf } from '../world'

test('handlers that never return hold at most half of the worker, and still finish if they do return', async () => {
  const hung = gate()
  const agent = { onMessage: async (turn) => turn.reply(await hung.opened) }
  const world = createWorld(agent)
  // Only the time for which the worker waits on every run is cut short.
  const sleep = (ms, signal) => systemClock.sleep(ms === 5000 ? 10 : ms, signal)
  const worker = world.instance(agent, { clock: { ...world.clock, sleep } })
  for (let n = 0; n < 32; n++) await world.say('hang', { conversationId: `chat ${n}`, runForMs: 0 })
  let held = 32
  const due = world.queued.filter(({ delay }) => delay === 0)
  const waking = due.map(({ message }) => worker.wake(message).then(() => held--))
  await waitFor(() => held === 16)

  hung.open('At last.')
  await Promise.all(waking)
  await waitFor(() => world.sent.length === 32)
})

test("a crowded worker stays with a run until its effect's result is stored", async () => {
  const [hung, stored] = [gate(), gate()]
  const usage = { inputTokens: 1, outputTokens: 1 }
  const call = { toolName: 'pay', input: {} }
  let [asked, isPaid, looks] = [0, false, 0]
  const callModel = async ({ messages }) => {
    asked++
    if (messages.at(-1).content !== 'pay') return hung.opened
    const message = { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', ...call }] }
    return { message, text: '', calls: [{ callId: 'c', ...call }], usage }
  }
  const agent = { tools: { pay: { inputSchema: z.object({}), execute: () => (isPaid = true) } } }
  const world = createWorld(agent, { callModel })
  const write = world.threadStorage.write.bind(world.threadStorage)
  jest.spyOn(world.threadStorage, 'write').mockImplementation(async (changes, options) => {
    if (isPaid && `heads/${idOf()}` in changes) await stored.opened
    return write(changes, options)
  })
  // The worker looks at a run only when the test lets it.
  let look = gate()
  const sleep = (ms, signal) => (ms === 5000 ? (looks++, look.opened) : systemClock.sleep(ms, signal))
  const letLook = () => (look.open(), (look = gate()), new Promise(setImmediate))
  const worker = world.instance(agent, { clock: { ...world.clock, sleep } })
  const begin = async (text, conversationId) => {
    await world.say(text, { conversationId, runForMs: 0 })
    await worker.wake({ threadId: idOf(conversationId) })
  }
  const waking = Array.from({ length: 16 }, (_, n) => begin('hang', `chat ${n}`))
  await waitFor(() => looks === 16 && asked === 16)
  await letLook()
  let hasReturned = false
  waking.push(begin('pay', 'chat').then(() => void (hasReturned = true)))
  await waitFor(() => asked === 18)
  await letLook()
  const returnedEarly = hasReturned

  stored.open()
  hung.open({ message: { role: 'assistant', content: 'Done.' }, text: 'Done.', calls: [], usage })
  await Promise.all(waking)
  expect(returnedEarly).toBe(false)
})

test('work that has waited for over two minutes is logged, also when it is a handler that hangs', async () => {
  const hung = gate()
  const world = createWorld({ onMessage: () => hung.opened }, { leaseSeconds: 600 })
  const saying = world.say('hang')
  await waitFor(() => world.queued.length > 0)
  world.skip(130_000)
  await world.instance().wake(world.queued[0].message)
  expect(world.logs).toMatchObject([{ event: 'input.late', waitedMs: expect.any(Number) }])
  hung.open()
  await saying
})
