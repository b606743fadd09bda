import { checkCrashes, testAgent } from 'turnkeep/testing'
import { scheduleThreadId } from '../../src/protocol/inputs/schedules'
import { createWorld, DAY, gate, idOf } from './world'

const HOUR = 3_600_000
const now = new Date('2026-10-23T12:00Z')
const withSchedule = (run, cron = '0 * * * *', timeZone = undefined) => ({
  onMessage: (turn) => turn.reply('ok'),
  schedules: { digest: { cron, timeZone, run } },
})
function recording(cron, timeZone = undefined, runs = []) {
  const run = ({ scheduledAt }) => runs.push(scheduledAt.toISOString().slice(8, 16))
  return { runs, agent: withSchedule(run, cron, timeZone) }
}
/** A world whose clock stands ten minutes past an hour. */
function worldOf(agent) {
  const world = createWorld(agent)
  world.skip(HOUR - (world.clock.now() % HOUR) + 600_000)
  return world
}
const install = (world, userId, conversationId = userId) =>
  world.engine.updateAddress(
    idOf(conversationId),
    { channelId: 'test', conversationId, user: { id: userId } },
    { to: conversationId },
  )

test('it runs in its zone through a change of the clocks, and not for the past', async () => {
  const { agent, runs } = recording('30 2 * * *', 'Europe/Oslo')
  await testAgent(agent, { now }).advance({ days: 3 })
  expect(runs).toEqual(['24T00:30', '25T00:30', '26T01:30'])
})

test('it follows a deployment that changes it, removes it or brings it back', async () => {
  const { agent, runs } = recording('0 8 * * *')
  const chat = testAgent(agent, { now })
  await chat.advance({ days: 1 })
  await chat.deploy(recording('0 7,13 * * *', undefined, runs).agent)
  await chat.advance({ days: 1 })
  await chat.deploy({})
  await chat.advance({ days: 3 })
  await chat.deploy(agent)
  await chat.advance({ days: 1 })
  expect(runs).toEqual(['24T08:00', '24T13:00', '25T07:00', '29T08:00'])
})

test('instances share each occurrence, missed ones run late, and a failure does not end the chain', async () => {
  const runs = []
  const world = worldOf(
    withSchedule(({ scheduledAt }) => {
      if (runs.push(+scheduledAt) === 1) throw new Error('It failed.')
    }),
  )
  const first = world.clock.now() - (world.clock.now() % HOUR) + HOUR
  const tickAll = () => Promise.all([1, 2, 3].map(() => world.instance().tick()))
  await tickAll()
  await world.pass(HOUR)
  world.skip(2 * HOUR)
  await tickAll()
  await world.pass(HOUR)
  expect(runs).toEqual([0, 1, 2, 3].map((hours) => first + hours * HOUR))

  world.skip(30 * DAY)
  await world.pass()
  // The one that was set, and the last 100.
  expect(runs).toHaveLength(4 + 1 + 100)
  expect(world.clock.now() - runs.at(-1)).toBeLessThan(HOUR)
})

test('an occurrence that falls to a build without the schedule is taken up by the other', async () => {
  const { agent, runs } = recording('0 * * * *')
  const world = worldOf(agent)
  await world.engine.tick()
  await world.pass(HOUR, world.instance({}))
  expect(runs).toHaveLength(0)
  await world.engine.tick()
  await world.pass(HOUR)
  expect(runs).toHaveLength(2)
})

test('whoever cannot be reached is a result, and stops nobody else', async () => {
  let results
  const userIds = ['nobody', 'gone', 'full', '', 'ann']
  const agent = withSchedule(async ({ send }) => {
    for (let n = 0; n < 100; n++) await world.say('x', { runForMs: 0, conversationId: 'full', user: { id: 'full' } })
    results = await Promise.all(userIds.map((userId) => send({ userId, text: 'Hi' })))
    results.push(await send({ threadId: 'none', text: 'Hi' }))
    void send({ userId: 'ann', text: 'Not awaited' })
  })
  const world = worldOf(agent)
  for (const id of ['gone', 'full', 'ann']) await install(world, id)
  await world.engine.updateAddress(idOf('gone'), undefined, 'uninstalled')
  await world.engine.tick()
  await world.pass()
  await world.pass(HOUR)
  expect(results.map(({ reason }) => reason)).toEqual([
    ...['user_not_found', 'bot_uninstalled', 'inbox_full', 'user_not_found', undefined, 'thread_not_found'],
  ])
  expect(world.texts('ann')).toEqual(['Hi', 'Not awaited'])
})

test('after a crash in the middle of 1,000 sends each person has one message, though they change chats', async () => {
  const people = Array.from({ length: 1000 }, (_, n) => `p${n}`)
  const agent = withSchedule(({ send }) => Promise.all(people.map((userId) => send({ userId, text: 'Hi' }))))
  const world = worldOf(agent)
  for (const id of people) await install(world, id)
  await world.engine.tick()
  await world.pass()

  // The host dies between the input of the 500th person and the record of it.
  const died = gate()
  const reached = []
  const byThread = new Map(people.map((id) => [idOf(id), id]))
  const never = new Promise(() => undefined)
  const send = async (message, delay) => {
    const person = byThread.get(message.threadId)
    if (person && !reached.includes(person) && reached.push(person) >= 500) return (died.open(), never)
    return person && reached.length >= 500 ? never : world.enqueue(message, delay)
  }
  const clock = { now: world.clock.now, sleep: (ms, signal) => (signal ? never : world.clock.sleep(ms)) }
  world.skip(HOUR)
  void world.instance(agent, { queue: { send }, clock }).wake({ threadId: scheduleThreadId('digest') })
  await died.opened
  world.skip(60_000)
  await install(world, reached[499], 'newer')
  people.reverse()
  await world.pass(600_000)

  expect(world.sent.map(({ to }) => to).sort()).toEqual([...people].sort())
})

test('no crash repeats a step or a send', () =>
  checkCrashes(async () => {
    const run = async ({ step, send }) => {
      await step('read', () => 1, { replay: 'safe' })
      await send({ userId: 'ann', text: 'Hi' })
    }
    const ann = testAgent(withSchedule(run, '0 13 * * *'), { now }).as('ann')
    expect(await ann.advance({ hours: 2 })).toEqual(['Hi'])
  }))
