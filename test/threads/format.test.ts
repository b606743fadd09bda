// Each file in test/fixtures/format is a thread as a release stored it, in mid-turn, with what it exported then.
// They are never edited. A release that changes the format adds one: NEW_FORMAT_FIXTURE=2.json npx jest threads/format
import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { systemClock } from '../../src/record/ports'
import { encode } from '../../src/record/state/codec'
import { ann, createWorld, DAY, dump, idOf } from '../engine/world'
import { waitFor } from '../support/wait-for'
import { agent, callModel, richState } from './format-agent'

const folder = join(__dirname, '../fixtures/format')
const asJson = (value) => JSON.parse(JSON.stringify(value))

async function record(file) {
  const world = createWorld(agent, { callModel })
  for (const text of ['forgotten', '/clear', 'large', 'ask', 'order', 'remind']) await world.say(text, { id: text })
  for (let n = 0; n < 24; n++) await world.say(`words ${n} `.repeat(40))
  await world.stores.executions.record(idOf(), { toolName: 'own', input: {}, operationId: 'chosen' })
  world.beforeSend = () => {
    throw new Error('down')
  }
  await world.say('unsent')
  const frozen = {
    ...world.clock,
    sleep: (ms, signal) => (ms > 1000 ? new Promise(() => {}) : systemClock.sleep(ms, signal)),
  }
  void world.say('hang', { engine: world.instance(agent, { clock: frozen }) })
  await waitFor(async () => (await world.executions()).some(({ status }) => status === 'inFlight'))
  await world.say('waiting', { runForMs: 0 })
  const items = Object.fromEntries(Object.values(await dump(world.threadStorage)).map(({ key, value }) => [key, value]))
  const fixture = { now: world.clock.now(), wakeUp: world.queued.at(-1).message, items }
  writeFileSync(file, JSON.stringify({ ...fixture, exported: await json(await world.engine.threads.export(idOf())) }), {
    flag: 'wx',
  })
}

const added = process.env.NEW_FORMAT_FIXTURE
if (added) beforeAll(() => record(join(folder, added)))

describe.each(added ? [added] : readdirSync(folder))('a thread stored as in %s', (name) => {
  let world, fixture
  beforeEach(async () => {
    fixture = JSON.parse(readFileSync(join(folder, name), 'utf8'))
    world = createWorld(agent, { callModel })
    world.skip(fixture.now - Date.now())
    await world.threadStorage.write(fixture.items)
  })

  test('opens whole, and is found through its indexes', async () => {
    const { threads } = world.engine
    expect(asJson(await json(await threads.export(idOf())))).toMatchObject(fixture.exported)
    expect(await world.stores.state.load(idOf())).toEqual(richState())
    expect((await world.stores.state.loadCheckpoint(idOf(), '1')).history[0].content).toBe('forgotten')
    for (const filter of [{}, { userId: 'ann' }, { conversationId: 'chat' }]) {
      expect((await threads.list(filter)).items).toMatchObject([{ id: idOf() }])
    }
    expect((await threads.attention()).items).toHaveLength(1)
    expect(await world.stores.executions.findByOperationId('chosen')).toMatchObject({ toolName: 'own' })
  })

  test('goes on with all that it was doing', async () => {
    await world.enqueue(fixture.wakeUp, Math.max(0, fixture.wakeUp.at - world.clock.now()) / 1000)
    await world.pass(DAY / 2)
    expect(await world.say('ask', { id: 'ask' })).toMatchObject({ duplicate: true })
    const [, asked, ordered] = await world.executions()
    await world.engine.settle(idOf(), { kind: 'approval', executionId: asked.id, approved: true, by: ann })
    await world.engine.completeOperation(ordered.operationId, { result: 'shipped' })
    await world.pass()
    const expected = ['unsent', 'unknown', 'waiting', 'Reminder', 'approved and done', 'shipped']
    expect(world.texts()).toEqual(expected.map((text) => expect.stringContaining(text)))
  })
})

test('types are stored under these names', () => {
  expect(encode(richState(), 'state', agent.types)).toEqual({
    types: ['shop.Money'],
    text: '[{"when":1,"prices":2,"tags":8,"big":10,"bytes":11,"bare":15,"odd":16},["Date","1970-01-01T00:00:00.005Z"],["Map",3,4],"tea",["Type",5],[6,7],"shop.Money",250,["Set",9],"a",["BigInt","1180591620717411303424"],["Bytes",12],[13,14],"Uint8Array","AQI=",["null"],["Entries",17],[18],[19,20],"__proto__",1]',
  })
})
