import { systemClock } from '../../../src/record/ports'
import { waitFor } from '../../support/wait-for'
import { createWorld, gate } from '../world'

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
