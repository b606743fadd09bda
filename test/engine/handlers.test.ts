import { StepUnknownError } from 'turnkeep'
import { DeliveryError } from '../../src/engine/ports'
import { waitFor } from '../support/wait-for'
import { createWorld, DAY, dump, gate, idOf } from './world'

const count = (turn) => turn.reply(String((turn.state.count = (turn.state.count ?? 0) + 1)))
const echo = { onMessage: (turn) => turn.reply(turn.text) }

test('a command matches as people type it, and gets the rest of the line', async () => {
  const world = createWorld({ ...echo, commands: { '/say': (turn) => turn.reply(`<${turn.args}>`) } })
  for (const text of ['/say', '  /SAY  a b \r\n', '/sayonara']) await world.say(text)
  expect(world.texts()).toEqual(['<>', '<a b>', '/sayonara'])
})

test('a thread remembers its last 200 inputs', async () => {
  const world = createWorld({ onMessage: count })
  for (let id = 0; id < 200; id++) await world.say('x', { id: `m${id}` })
  expect(await world.say('x', { id: 'm0', engine: world.instance() })).toMatchObject({ duplicate: true })
  expect(world.texts()).toHaveLength(200)
})

test('the 101st waiting input is refused, and the others all get their turn in order', async () => {
  const world = createWorld(echo)
  const texts = Array.from({ length: 100 }, (_, n) => `m${n}`)
  for (const text of texts) await world.say(text, { runForMs: 0 })
  await expect(world.say('more')).rejects.toMatchObject({ code: 'inbox_full' })
  await world.pass()
  expect(world.texts()).toEqual(texts)
})

test('a handler that throws ends its turn, and none of its changes stay', async () => {
  const world = createWorld({
    onMessage(turn) {
      count(turn)
      if (turn.text === 'boom') throw new Error('broken')
      if (turn.text === 'class') turn.state.list = [new (class Cart {})()]
    },
  })
  for (const text of ['a', 'boom', 'class', 'b']) await world.say(text)
  expect(world.texts()).toEqual(['1', expect.stringContaining('Reference'), expect.stringContaining('Reference'), '2'])
  expect((await world.events()).filter(({ type }) => type === 'error').map(({ message }) => message)).toEqual([
    'broken',
    expect.stringMatching(/state\.list\[0\].*Cart/),
  ])
})

test('an input that stops every worker ends its turn, and the next one runs', async () => {
  const stall = gate()
  let runs = 0
  const world = createWorld({ onMessage: (turn) => (turn.text === 'fatal' ? (runs++, stall.opened) : count(turn)) })
  const workers = [world.say('fatal')]
  await world.say('next', { runForMs: 0 })
  for (let lost = 1; lost <= 4; lost++) {
    await waitFor(() => runs === lost)
    world.skip(31_000)
    workers.push(world.instance().wake({ threadId: idOf() }))
  }
  await waitFor(() => world.texts().length === 2)
  stall.open()
  await Promise.all(workers)
  expect(world.texts()).toEqual([expect.stringContaining('Reference'), '1'])
})

describe('steps', () => {
  function paying({ catches = false } = {}) {
    const [effects, stall] = [[], gate()]
    const world = createWorld({
      async onMessage(turn) {
        count(turn)
        const at = await turn.step('quote', () => (effects.push('quote'), new Date(5)))
        const paid = turn.step('pay', () => (effects.push('pay') === 2 ? stall.opened : 'second'))
        turn.reply(
          `${at.getTime()} ${await (catches ? paid.catch((error) => error instanceof StepUnknownError) : paid)}`,
        )
      },
    })
    const interrupt = async () => {
      const first = world.say('pay')
      await waitFor(() => effects.length === 2)
      await world.pass(31_000, world.instance())
      const [, { id }] = await world.executions()
      return { id, release: (result) => (stall.open(result), first) }
    }
    return { world, effects, interrupt }
  }

  test('after a crash a finished step gives its stored result, and an interrupted one is unknown', async () => {
    const { world, effects, interrupt } = paying({ catches: true })
    const { release } = await interrupt()
    await release('late')
    await world.pass(DAY)
    expect(effects).toEqual(['quote', 'pay'])
    expect(world.texts()).toEqual(['1', '5 true'])
  })

  test.each([
    [{ result: 'by hand' }, ['quote', 'pay'], '5 by hand'],
    [{ retry: true }, ['quote', 'pay', 'pay'], '5 second'],
  ])('a handler that could not go on runs again once an operator says %j', async (resolution, expected, reply) => {
    const { world, effects, interrupt } = paying()
    const { id, release } = await interrupt()
    await world.pass(40 * DAY)
    await world.engine.cleanup()
    await world.engine.settle(idOf(), { kind: 'call', executionId: id, resolution })
    await world.pass()
    await release('stale')
    expect(effects).toEqual(expected)
    expect(world.texts()).toEqual([expect.stringContaining('do not know'), '1', reply])
  })

  test('a step that does not fit the request runs in the worker, even if the handler catches errors', async () => {
    const effect = jest.fn(() => 'done')
    const world = createWorld({ onMessage: async (turn) => turn.reply(await turn.step('a', effect).catch(() => 'no')) })
    await world.say('go', { runForMs: 30_000 })
    expect(effect).not.toHaveBeenCalled()
    await world.pass()
    expect(world.texts()).toEqual(['done'])
  })
})

describe('the outbox', () => {
  test('keeps order through 429 and 5xx, and waits as long as it is told', async () => {
    const world = createWorld(echo)
    const refusals = [new DeliveryError('retry', '429', 120_000), new Error('502')]
    world.beforeSend = () => {
      if (refusals.length > 0) throw refusals.shift()
    }
    for (const text of ['a', 'b']) await world.say(text)
    await world.pass(100_000)
    expect([refusals.length, await world.stores.messages.count(idOf())]).toEqual([1, 4])
    await world.pass(60_000)
    expect(world.texts()).toEqual(['a', 'b'])
    expect((await world.stores.events.getTurn(idOf(), 1)).deliveries).toMatchObject([{ attempts: 3 }])
  })

  test.each(['refused', 'retry'])('gives up visibly on %s, goes on, and can be told to try again', async (kind) => {
    const world = createWorld(echo)
    world.beforeSend = ({ text }) => {
      if (text === 'a') throw new DeliveryError(kind, 'No.')
    }
    for (const text of ['a', 'b']) await world.say(text)
    await world.pass(DAY)
    const [{ concerns }] = (await world.engine.threads.attention()).items
    expect(concerns).toMatchObject([{ kind: 'undeliveredReply', turn: 1, reason: 'No.' }])
    world.beforeSend = () => undefined
    await world.engine.settle(idOf(), { kind: 'undeliveredReply', replyId: concerns[0].replyId, action: 'retry' })
    await world.pass()
    expect(world.texts()).toEqual([expect.stringContaining('My reply could not be shown'), 'b', 'a'])
  })
})

describe('a caller who waits', () => {
  test('gets the stored answer for a duplicate, and nothing is sent', async () => {
    const world = createWorld({ onMessage: count })
    const asking = (engine) => engine.ask(world.submission('x', { id: 'one' }), { withinMs: 60_000 })
    const answers = await Promise.all([world.engine, world.instance(), world.engine].map(asking))
    expect(answers.map(({ replies }) => replies[0].text)).toEqual(['1', '1', '1'])
    expect(world.sent).toEqual([])
  })

  test('is withdrawn if its turn has not begun in time, and may then ask again', async () => {
    const [begun, stall] = [gate(), gate()]
    const world = createWorld({ onMessage: (turn) => (begun.open(), stall.opened.then(() => count(turn))) })
    const slow = world.say('slow')
    await begun.opened
    const asking = (withinMs) => world.engine.ask(world.submission('x', { id: 'one' }), { withinMs })
    await expect(asking(50)).rejects.toMatchObject({ code: 'turn_not_started' })
    stall.open()
    await slow
    expect((await asking(60_000)).replies).toMatchObject([{ text: '2' }])
  })
})

test('a build that lacks a type keeps the input and the state, and the thread resumes when it is back', async () => {
  class Money {}
  const types = { money: { is: (value) => value instanceof Money, encode: () => 0, decode: () => new Money() } }
  const onMessage = (turn) => ((turn.state.money ??= new Money()), count(turn))
  const world = createWorld({ types, onMessage })
  await world.say('a')
  const older = world.instance({ onMessage })
  await world.say('b', { engine: older })
  await world.pass(600_000, older)
  await expect(older.ask(world.submission('c'), { withinMs: 60_000 })).rejects.toThrow(/"money"/)
  expect(await older.threads.concerns(idOf())).toMatchObject([{ kind: 'blockedCheckpoint', missingTypes: ['money'] }])
  await world.pass(61_000)
  expect(world.texts()).toEqual(['1', expect.stringContaining('Your message is kept'), '2'])
})

test('neither a running turn nor a redelivery brings an erased thread back', async () => {
  const [begun, stall] = [gate(), gate()]
  const world = createWorld({
    async onMessage(turn) {
      if (turn.text === 'secret 2') await (begun.open(), stall.opened)
      turn.state.text = turn.text.repeat(5000)
    },
  })
  await world.say('secret 1', { id: '1' })
  const running = world.say('secret 2', { id: '2' })
  await begun.opened
  await world.say('secret 3', { id: '3', runForMs: 0 })
  await world.instance().threads.erase(idOf())
  stall.open()
  await running
  for (const id of '123') await world.say('secret', { id })
  await world.pass(60_000)
  expect(JSON.stringify(await dump(world.threadStorage))).not.toMatch(/secret|ann/)
  await world.pass(2 * DAY)
  await world.engine.cleanup()
  expect(Object.keys(await dump(world.threadStorage))).toEqual(['upgrades/words-and-status'])
})
