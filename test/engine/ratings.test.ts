import { metrics } from '@opentelemetry/api'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { allKeys, ann, createWorld, DAY, idOf } from './world'

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

/** A message's id is its text. */
const channel = {
  render: async (reply) => [{ body: reply, keepsId: true }],
  send: async (_to, { text }) => ({ id: text }),
}
const newWorld = () => createWorld({ onMessage: (turn) => turn.reply(turn.text) }, { channel })
const like = { reaction: 'like', user: ann }

test('a rating is counted once, and expires with its turn though it came later', async () => {
  const reader = new Reader()
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))
  const world = newWorld()
  await world.say('one')
  await world.pass(20 * DAY)
  for (let copy = 0; copy < 2; copy++) expect(await world.engine.rate(idOf(), 'one', like, 0)).toBe(true)
  await world.pass()
  expect((await world.engine.threads.feedback()).items).toMatchObject([{ turn: 1, reaction: 'like' }])
  const counted = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics
  const { dataPoints } = counted.find(({ descriptor }) => descriptor.name === 'turnkeep.feedback')
  expect(dataPoints).toMatchObject([{ value: 1, attributes: { reaction: 'like' } }])

  await world.pass(12 * DAY)
  await world.engine.cleanup()
  expect(await allKeys(world.threadStorage, 'index/rated/')).toEqual([])
  expect((await world.engine.threads.feedback()).items).toEqual([])
})

test('pages give each rating of many threads once, the latest first', async () => {
  const world = newWorld()
  const names = Array.from({ length: 55 }, (_, index) => `chat ${index}`)
  for (const conversationId of names) {
    await world.say('one', { conversationId })
    await world.engine.rate(idOf(conversationId), 'one', like, 0)
    world.skip(5)
  }
  const listed = []
  let cursor
  do {
    const page = await world.engine.threads.feedback({ limit: 20, cursor })
    listed.push(...page.items.map(({ threadId }) => threadId))
    cursor = page.cursor
  } while (cursor)
  expect(listed).toEqual(names.map(idOf).reverse())
})
