import { setTimeout as sleep } from 'node:timers/promises'
import { openHead } from '../../src/record/format/stored-head'
import { systemClock } from '../../src/record/ports'
import { waitFor } from '../support/wait-for'
import { createWorld, DAY, gate, idOf } from './world'

const statuses = async (world) => (await world.executions()).map(({ toolName, status }) => `${toolName} ${status}`)

test('parallel branches get their own results when the handler runs again', async () => {
  const charged = []
  const slowLookUp = gate()
  const world = createWorld({
    async onMessage(turn) {
      const branch = async (who, lookUp, timeoutSeconds) => {
        await turn.step(`look up ${who}`, lookUp, { readOnly: true })
        return turn.step(`charge ${who}`, () => (charged.push(who), who), { timeoutSeconds })
      }
      // The second branch's look-up ends first, and only its charge fits a request.
      const quickLookUp = () => void sleep(50).then(slowLookUp.open)
      turn.reply(String(await Promise.all([branch('A', () => slowLookUp.opened, 600), branch('B', quickLookUp, 2)])))
    },
  })
  await world.say('go', { runForMs: 60_000 })
  await world.pass()
  expect(charged.sort()).toEqual(['A', 'B'])
  expect(world.texts()).toEqual(['A,B'])
})

test('steps run side by side', async () => {
  const [first, second] = [gate(), gate()]
  const meet = (own, other) => () => (own.open(), other.opened)
  const world = createWorld({
    onMessage: (turn) =>
      Promise.all([turn.step('a', meet(first, second)), turn.step('b', meet(second, first))]).then(() =>
        turn.reply('met'),
      ),
  })
  await world.say('go')
  expect(world.texts()).toEqual(['met'])
})

test('a step inside a step is refused by name, and does not run', async () => {
  const inner = jest.fn()
  const world = createWorld({ onMessage: (turn) => turn.step('outer', () => turn.step('inner', inner)) })
  await world.say('go')
  expect(inner).not.toHaveBeenCalled()
  expect(await world.events()).toContainEqual(
    expect.objectContaining({ code: 'invalid_agent', message: expect.stringContaining('"inner" is inside another') }),
  )
})

test('a handler that needs longer than a worker has to reach its step still finishes', async () => {
  const effect = jest.fn()
  const world = createWorld(
    {
      async onMessage(turn) {
        world.skip(6 * 60_000)
        await turn.step('save', effect)
        turn.reply('done')
      },
    },
    { leaseSeconds: 3600 },
  )
  await world.say('go', { runForMs: 0 })
  await world.engine.wake(world.queued.shift().message)
  expect(world.texts()).toEqual(['done'])
  expect(effect).toHaveBeenCalledTimes(1)
})

test('a result that is lost while another step hands over becomes unknown, and the thread goes on', async () => {
  let losing = false
  const world = createWorld({
    commands: { '/next': (turn) => turn.reply('next') },
    onMessage: (turn) =>
      Promise.all([turn.step('a', () => (losing = true), { timeoutSeconds: 2 }), turn.step('b', () => 2)]),
  })
  const write = world.threadStorage.write.bind(world.threadStorage)
  world.threadStorage.write = async (changes, options) => {
    const heads = Object.entries(changes).flatMap(([key, value]) =>
      key.startsWith('heads/') ? [openHead(value, key)] : [],
    )
    if (!losing || !JSON.stringify(heads).includes('"completed"')) return write(changes, options)
    world.skip(61_000)
    throw new Error('Storage is down.')
  }
  await world.say('go', { runForMs: 8000 })
  await waitFor(() => world.logs.some(({ event }) => event === 'run.interrupted'))
  losing = false
  await world.pass(60_000, world.instance())
  await world.say('/next')
  expect(await statuses(world)).toEqual(['a unknown', 'b completed'])
  expect(world.texts().at(-1)).toBe('next')
})

test('a failure of storage while a result is loaded does not reach the handler', async () => {
  const caught = []
  const world = createWorld({
    async onMessage(turn) {
      const long = await turn.step('read', () => 'x'.repeat(5000), { timeoutSeconds: 1 }).catch((e) => caught.push(e))
      await turn.step('too slow for a request', () => undefined)
      turn.reply(String(long.length))
    },
  })
  await world.say('go', { runForMs: 8000 })
  const read = world.threadStorage.read.bind(world.threadStorage)
  world.threadStorage.read = (keys) => (/\/p[^/]+$/.test(keys[0]) ? Promise.reject(new Error('down')) : read(keys))
  await world.instance().wake({ threadId: idOf() })
  world.threadStorage.read = read
  await world.pass(60_000, world.instance())
  expect(caught).toEqual([])
  expect(world.texts()).toEqual(['5000'])
})

test.each(['fails', 'goes on'])('a retry that is asked for before the handler %s is not dropped', async (ending) => {
  const attempts = []
  const world = createWorld({
    async onMessage(turn) {
      const page = ({ idempotencyKey }) => (attempts.push(idempotencyKey) === 1 ? gate().opened : undefined)
      try {
        await turn.step('page', page, { timeoutSeconds: 0.05 })
        turn.reply('paged')
      } catch (error) {
        await world.engine.settle(idOf(), { kind: 'call', executionId: attempts[0], resolution: { retry: true } })
        if (ending === 'fails') throw error
      }
    },
  })
  await world.say('go')
  await world.pass(60_000)
  expect(attempts).toEqual([attempts[0], attempts[0]])
  expect(await statuses(world)).toEqual(['page completed'])
  expect(world.texts().at(-1)).toBe('paged')
})

test('a race between steps is won by the first to end, also when the handler runs again', async () => {
  const winners = []
  const world = createWorld({
    async onMessage(turn) {
      const slowly = gate()
      const slow = turn.step('slow', () => slowly.opened, { timeoutSeconds: 2 })
      winners.push(await Promise.any([slow, turn.step('fast', () => 'fast', { timeoutSeconds: 2 })]))
      slowly.open('slow')
      await slow
      await turn.step('too slow for a request', () => undefined)
    },
  })
  await world.say('go', { runForMs: 8000 })
  await world.pass()
  expect(winners).toEqual(['fast', 'fast'])
})

test.each([
  ['together', (charge) => Promise.all(['A', 'B'].map(charge))],
  ['in a row', (charge) => charge('A').then(() => charge('B'))],
])('a name that repeats among steps that begin %s is refused before it runs', async (_name, both) => {
  const charged = []
  const world = createWorld({ onMessage: (turn) => both((who) => turn.step('charge', () => charged.push(who))) })
  await world.say('go')
  expect(charged).toEqual(['A'])
  expect(await world.events()).toContainEqual(
    expect.objectContaining({ code: 'invalid_agent', message: expect.stringContaining('Put an id in the name') }),
  )
})

const afterStep = (turn, who) => turn.step(`look up ${who}`, () => undefined)
const afterOther = () => sleep(1)
test.each([
  ['steps', afterStep, afterStep],
  ['other things', afterOther, () => sleep(5)],
  ['a step and another thing', afterStep, afterOther],
])('a name that repeats in branches which await %s fails the turn, caught or not', async (_name, ...waits) => {
  const charged = []
  const refused = gate()
  const world = createWorld({
    async onMessage(turn) {
      const charge = (who) => turn.step('charge', () => (charged.push(who), refused.opened))
      await Promise.all(waits.map((wait, who) => wait(turn, who).then(() => charge(who).catch(refused.open))))
    },
  })
  await world.say('go')
  expect(charged).toHaveLength(1)
  expect((await world.events()).filter(({ type }) => type === 'error')).toMatchObject([
    { code: 'invalid_agent', message: expect.stringContaining('Put an id in the name') },
  ])
})

test('a repeat is refused although the first branch has finished', async () => {
  const first = gate()
  const world = createWorld({
    async onMessage(turn) {
      const branch = (who, wait) => turn.step(who, () => wait).then(() => turn.step('charge', () => who))
      await Promise.all([branch('A').then(first.open), branch('B', first.opened)])
    },
  })
  await world.say('go')
  expect(await statuses(world)).toEqual(['A completed', 'B completed', 'charge completed'])
  expect(await world.events()).toContainEqual(expect.objectContaining({ code: 'invalid_agent' }))
})

test('a refused step that nobody awaits fails the turn too', async () => {
  const world = createWorld({ onMessage: (turn) => turn.step('outer', () => void turn.step('inner', () => 1)) })
  await world.say('go')
  expect(await world.events()).toContainEqual(expect.objectContaining({ code: 'invalid_agent' }))
})

test('a late result is stored although the queue is down', async () => {
  const late = gate()
  const world = createWorld({ onMessage: (turn) => turn.step('pay', () => late.opened, { timeoutSeconds: 0.05 }) })
  let down = false
  const send = async () => {
    if (!down) return
    world.skip(61_000)
    throw new Error('The queue is down.')
  }
  await world.say('go', { engine: world.instance(undefined, { queue: { send } }) })
  expect(await statuses(world)).toEqual(['pay unknown'])
  down = true
  late.open('paid')
  await waitFor(() => world.logs.some(({ event }) => event === 'run.interrupted'))
  expect(await statuses(world)).toEqual(['pay completed'])
})

test('executions are listed in the order in which they began, also within one millisecond', async () => {
  const second = gate()
  const world = createWorld(
    {
      onMessage: (turn) =>
        Promise.all([turn.step('a', () => second.opened), turn.step('b', () => 1).then(second.open)]),
    },
    { clock: { now: () => 1e12, sleep: systemClock.sleep } },
  )
  await world.say('go')
  expect(await statuses(world)).toEqual(['a completed', 'b completed'])
})

describe("a step's result holds a type that only the newer build knows", () => {
  class Receipt {}
  const types = { Receipt: { is: (value) => value instanceof Receipt, encode: () => 1, decode: () => new Receipt() } }

  async function handedOver() {
    const charge = jest.fn(() => new Receipt())
    const onMessage = async (turn) => {
      const receipt = await turn
        .step('charge', charge, { timeoutSeconds: 1 })
        .catch(() => turn.step('charge another card', charge))
      await turn.step('ship', () => undefined, { timeoutSeconds: 600 })
      turn.reply(receipt.constructor.name)
    }
    const world = createWorld({ onMessage, types })
    const old = world.instance({ onMessage })
    await world.say('buy', { runForMs: 8000 })
    return { world, old, charge }
  }

  test('the turn waits for that build', async () => {
    const { world, old, charge } = await handedOver()
    await world.pass(45_000, old)
    expect(world.texts()).toEqual([])
    await world.pass(3000)
    expect([world.texts(), charge.mock.calls.length]).toEqual([['Receipt'], 1])
  })

  test('the wait counts from when the older build first meets it', async () => {
    const { world, old } = await handedOver()
    world.skip(300_000)
    await world.pass(45_000, old)
    await world.pass(3000)
    expect(world.texts()).toEqual(['Receipt'])
  })

  test('without that build the turn fails, and the handler is not told that the step did', async () => {
    const { world, old, charge } = await handedOver()
    await world.pass(100_000, old)
    expect(await world.events()).toContainEqual(expect.objectContaining({ code: 'type_not_registered' }))
    expect([world.texts(), charge.mock.calls.length]).toEqual([[expect.stringContaining('Reference')], 1])
  })
})

test('the user hears of the steps that completed before their handler threw', async () => {
  const world = createWorld({
    async onMessage(turn) {
      await turn.step('look', () => 1, { readOnly: true })
      await turn.step('charge', () => 1)
      await turn.step('ship', () => Promise.reject(new Error('No van.')))
    },
  })
  await world.say('buy')
  expect(world.texts()).toEqual([expect.stringMatching(/^[^"]+\. "charge" did complete\. Reference: /)])
})

test('a failed turn cannot run again once cleanup has removed one of its steps', async () => {
  const pay = jest.fn(() => 'paid')
  const onMessage = async (turn) => {
    await turn.step('pay', pay)
    world.skip(20_000)
    throw new Error('A bug.')
  }
  const world = createWorld({ onMessage }, { journalRetentionDays: 1 })
  await world.say('pay')
  expect(await world.engine.threads.retryableTurns(idOf())).toEqual([1])
  // The cutoff falls between the step and the end of its turn.
  world.skip(DAY - 10_000)
  expect(await world.engine.cleanup()).toMatchObject({ executions: 1, turns: 0 })
  await expect(world.engine.settle(idOf(), { kind: 'turn', turn: 1 })).rejects.toMatchObject({
    code: 'turn_not_retryable',
  })
})
