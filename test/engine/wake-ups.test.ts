import { createWorld } from './world'

const echo = { onMessage: (turn) => turn.reply(turn.text) }

test('wake-ups do not multiply while writes fail, and the input has its turn afterwards', async () => {
  const world = createWorld(echo)
  await world.say('hello', { runForMs: 0 })
  const write = world.threadStorage.write.bind(world.threadStorage)
  world.threadStorage.write = () => {
    world.skip(3000)
    throw new Error('Storage is down.')
  }
  // It would throw if a wake-up that has sent the next one asked to be delivered again.
  await world.pass(300_000)
  // The wake-up and its spare.
  expect(world.queued).toHaveLength(2)
  world.threadStorage.write = write
  await world.pass(31_000)
  expect(world.texts()).toEqual(['hello'])
})

test.each([-60_000, -3000, 3000, 60_000])('a blocked thread resumes although a clock is off by %d ms', async (skew) => {
  const types = { Url: { is: (value) => value instanceof URL, encode: String, decode: (href) => new URL(href) } }
  const agent = { types, onMessage: (turn) => void ((turn.state.url = new URL('a:b')), turn.reply(turn.text)) }
  const world = createWorld(agent)
  await world.say('first')
  const lacking = [skew, 0].map((ms) =>
    world.instance({ ...agent, types: {} }, { clock: { ...world.clock, now: () => world.clock.now() + ms } }),
  )
  await world.say('second', { engine: lacking[0] })
  for (let turn = 0; turn < 40; turn++) await world.pass(15_000, lacking[turn % 3 ? 1 : 0])
  await world.pass(180_000)
  expect(world.texts().at(-1)).toBe('second')
})
