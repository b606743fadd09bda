import { z } from 'zod'
import { Records } from '../../../src/record/commits/records'
import { startModelServer } from '../../support/model-server'
import { ann, createWorld, idOf } from '../world'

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

describe('a worker that dies with the next wake-up in hand delays', () => {
  let model
  beforeAll(async () => void (model = await startModelServer()))
  afterAll(() => model.stop())
  const inputSchema = z.object({})
  const tools = {
    pay: { inputSchema, needsApproval: true, execute: () => 'paid' },
    slow: { inputSchema, timeoutSeconds: 600, execute: () => 'slow is done' },
    remind: { inputSchema, replay: 'safe', execute: (_, { schedule }) => schedule({ inSeconds: 20, text: 'Now!' }) },
  }

  test.each([
    ['an input that was left to it', 'hello', (world) => world.say('hello', { runForMs: 0 })],
    ['a hand-over', 'slow is done', (world) => world.say('slow {}', { runForMs: 8000 })],
    ['a reminder', 'Now!', (world) => world.say('remind {}')],
    [
      'a decision',
      'paid',
      async (world) => {
        await world.say('pay {}')
        await world.pass(3_600_000)
        await world.engine.settle(idOf(), {
          kind: 'approval',
          executionId: world.cards()[0].executionId,
          approved: true,
          by: ann,
        })
      },
    ],
  ])('%s by less than two minutes', async (_name, text, act) => {
    const world = createWorld({ tools }, { model })
    await act(world)
    world.queued.sort((a, b) => a.at - b.at).shift()
    await world.pass(90_000)
    expect(world.texts().at(-1)).toContain(text)
  })
})

test('a message that was stored while the queue was down is woken by the timer, which then has nothing to do', async () => {
  const world = createWorld(echo)
  const down = world.instance(echo, { queue: { send: () => Promise.reject(new Error('The queue is down.')) } })
  await expect(world.say('hello', { engine: down, runForMs: 0 })).rejects.toThrow('down')
  await expect(down.tick()).rejects.toThrow('down')
  await world.engine.tick()
  await world.pass(60_000)
  expect(world.texts()).toEqual(['hello'])
  await world.engine.tick()
  expect(world.queued).toEqual([])
})

describe("a request's own wake-up", () => {
  const settled = () => new Promise((resolve) => setImmediate(resolve))

  test('is deleted once its turn has ended, so no worker runs', async () => {
    const world = createWorld(echo)
    await world.say('hello')
    await settled()
    expect(world.texts()).toEqual(['hello'])
    expect(world.queued).toEqual([])
  })

  test.each([
    ['hangs', () => new Promise(() => undefined)],
    ['fails', () => Promise.reject(new Error('The queue is down.'))],
  ])('is left to a worker if the deletion %s, which delays nobody', async (_how, remove) => {
    const world = createWorld(echo)
    await world.say('hello', { engine: world.instance(echo, { queue: { ...world.queue, delete: remove } }) })
    expect(world.queued).toHaveLength(1)
    await world.pass(60_000)
    expect([world.texts(), world.queued]).toEqual([['hello'], []])
  })

  test('stays if its reply must be sent again', async () => {
    const world = createWorld(echo)
    world.beforeSend = () => {
      throw new Error('The channel is down.')
    }
    await world.say('hello')
    await settled()
    expect(world.queued.filter(({ message }) => message.input === 1)).toHaveLength(1)
  })
})

test.each([
  [0, 1],
  [10_000, 0],
])('a wake-up that took %d ms to send is listed %d times, since a slow one may come late', async (sendMs, listed) => {
  const world = createWorld(echo)
  await world.say('hello', { runForMs: 0 })
  await world.engine.controls.set({ paused: true })
  const sentFor = []
  const send = (message, delay) => {
    if (sentFor.push(message.at) === 1) world.skip(sendMs)
    return world.queue.send(message, delay)
  }
  await world.instance(echo, { queue: { ...world.queue, send } }).wake({ threadId: idOf() })
  const { head } = await new Records(world.threadStorage).read(idOf())
  expect(head.work.wakeUps?.filter((at) => at === sentFor[0]) ?? []).toHaveLength(listed)
})
