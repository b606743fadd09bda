import { waitFor } from '../support/wait-for'
import { ann, createWorld, DAY, gate, idOf } from './world'

const onMessage = (turn) => (turn.text === 'throw' ? Promise.reject(new Error('No.')) : turn.reply(turn.text))
const attention = async (world) => (await world.engine.threads.attention()).items.flatMap(({ concerns }) => concerns)

test('afterTurn gets each finished turn once, in order, with its events', async () => {
  const afterTurn = jest.fn()
  const world = createWorld({ onMessage, afterTurn })
  for (const text of ['one', 'throw', 'three']) await world.say(text)
  await world.pass(DAY)
  const taken = afterTurn.mock.calls.flat()
  expect(taken).toMatchObject(
    [1, 2, 3].map((turn) => ({ turn, threadId: idOf(), user: ann, usage: { inputTokens: 0 } })),
  )
  expect(taken.flatMap(({ events }) => events)).toEqual(await world.stores.events.getEvents(idOf()))
  expect(world.queued).toEqual([])
})

test('one that hangs holds up no reply and no turn, and runs again after its worker is lost', async () => {
  const [stall, turns] = [gate(), []]
  const world = createWorld({ onMessage, afterTurn: ({ turn }) => turns.push(turn) === 1 && stall.opened })
  await world.say('one')
  const lost = world.engine.wake({ threadId: idOf() })
  await waitFor(() => turns.length === 1)
  await world.say('two')
  expect(await world.engine.ask(world.submission('three'), { withinMs: 600_000 })).toMatchObject({ turn: 3 })
  expect([world.texts(), turns]).toEqual([['one', 'two'], [1]])
  await world.pass(35_000, world.instance())
  stall.open()
  await lost
  await world.pass(DAY)
  expect(turns).toEqual([1, 1, 2, 3])
})

test('one that keeps failing shows under attention, outlives retention, and can be retried or dismissed', async () => {
  const [failing, taken] = [new Set([1, 2]), []]
  const afterTurn = ({ turn, events }) => {
    if (failing.has(turn)) throw new Error('The archive is full.')
    taken.push(events[0].event.text)
  }
  const world = createWorld({ onMessage, afterTurn }, { journalRetentionDays: 1, threadRetentionDays: 1 })
  for (const text of ['one', 'two', 'three']) await world.say(text)
  await world.pass(2000)
  expect(await attention(world)).toEqual([])
  for (let day = 0; day < 4; day++) {
    await world.pass(DAY)
    await world.engine.cleanup()
  }
  expect(await attention(world)).toMatchObject([{ kind: 'failingAfterTurn', turn: 1, reason: 'The archive is full.' }])
  expect([(await world.engine.threads.get(idOf())).status, taken]).toEqual(['trouble', []])
  expect(JSON.stringify(world.logs)).not.toContain('is full')

  failing.delete(1)
  await world.engine.settle(idOf(), { kind: 'failingAfterTurn', turn: 1, action: 'retry' })
  await world.pass(1000)
  expect(taken).toEqual(['one'])
  await expect(
    world.engine.settle(idOf(), { kind: 'failingAfterTurn', turn: 1, action: 'dismiss' }),
  ).rejects.toMatchObject({
    code: 'after_turn_not_found',
  })
  await world.engine.settle(idOf(), { kind: 'failingAfterTurn', turn: 2, action: 'dismiss' })
  await world.pass(1000)
  expect([taken, await attention(world)]).toEqual([['one', 'three'], []])
})

test('turns wait through a build without the hook, and those that were cleared or erased are passed over', async () => {
  const afterTurn = jest.fn()
  const world = createWorld({ onMessage, afterTurn })
  await world.say('cleared')
  await world.stores.events.clear(idOf())
  await world.say('kept')
  await world.say('erased', { conversationId: 'other' })
  await world.engine.threads.erase(idOf('other'))
  await world.pass(10_000, world.instance({ onMessage }))
  await world.pass(DAY)
  expect(afterTurn.mock.calls.flat()).toMatchObject([{ threadId: idOf(), turn: 2 }])
})
