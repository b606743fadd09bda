import { json } from 'node:stream/consumers'
import { toInput } from '../../src/frontends/responses/input'
import { allKeys, createWorld, DAY, dump, idOf } from '../engine/world'

const agent = {
  async onMessage(turn) {
    turn.state.last = await turn.step('note', () => turn.text)
    turn.reply('ok')
  },
}
const talk = async (world, word, turns, options) => {
  for (let n = 0; n < turns; n++) await world.say(`${word} `.repeat(n % 5 ? 50 : 900), options)
}
const turnNumbers = async (world) => (await world.stores.events.getTurns(idOf())).map(({ turn }) => turn)
const stored = async (world) => JSON.stringify(await dump(world.threadStorage))
async function twoDaysOfCleanup(world) {
  await world.engine.cleanup()
  for (let day = 0; day < 2; day++) await world.pass(DAY + 1000).then(() => world.engine.cleanup())
}

test('old turns, checkpoints and executions go; history, the latest checkpoint and the numbering stay', async () => {
  const world = createWorld(agent)
  await talk(world, 'old', 40)
  const pending = await world.stores.executions.record(idOf(), { toolName: 't', input: {} })
  await world.stores.events.append(idOf(), 41, { event: { type: 'text', text: 'open' } })
  await world.pass(31 * DAY)

  const before = await stored(world)
  const expected = { turns: 40, checkpoints: 39, executions: 40, messages: 0, threads: 0, failures: 0, done: true }
  expect(await world.engine.cleanup({ dryRun: true })).toMatchObject(expected)
  expect(await stored(world)).toBe(before)
  expect(await world.engine.cleanup()).toMatchObject(expected)
  await twoDaysOfCleanup(world)

  expect((await stored(world)).length).toBeLessThan(before.length / 2)
  expect(await world.executions()).toEqual([pending])
  expect((await json(await world.instance().threads.export(idOf()))).messages).toHaveLength(80)
  expect(await world.stores.state.load(idOf())).toEqual({ last: 'old '.repeat(50) })
  await expect(world.stores.events.finishTurn(idOf(), 3)).rejects.toMatchObject({ code: 'turn_already_finished' })
  await world.say('new')
  expect(await turnNumbers(world)).toEqual([41, 42])
})

test('replaced history stays while a kept checkpoint needs it, and no longer', async () => {
  const world = createWorld({ ...agent, commands: { '/clear': (turn) => turn.clearHistory() } })
  await talk(world, 'old', 10)
  await world.pass(20 * DAY)
  await world.say('middle')
  await world.say('/clear')
  await world.pass(15 * DAY)
  await twoDaysOfCleanup(world)
  await world.instance().threads.branch(idOf(), 11, 'branch', { channelId: 'test', conversationId: 'b' })
  expect(await world.stores.messages.count('branch')).toBe(22)
  await world.engine.threads.erase('branch')
  await world.pass(15 * DAY)
  await twoDaysOfCleanup(world)
  expect(await stored(world)).not.toContain('old old')
})

test('thread retention erases idle threads, and the old messages of active ones', async () => {
  const world = createWorld(agent, { threadRetentionDays: 10 })
  await talk(world, 'idle', 3, { conversationId: 'idle' })
  await talk(world, 'old', 12)
  await world.pass(6 * DAY)
  await talk(world, 'new', 2)
  await world.pass(5 * DAY)
  expect(await world.engine.cleanup()).toMatchObject({ threads: 1, messages: 24, turns: 12 })
  await twoDaysOfCleanup(world)
  expect(await stored(world)).not.toMatch(/idle|old old/)
  expect(await world.stores.messages.count(idOf())).toBe(4)
})

test('an item that a dead writer never linked is left for a day, and then removed', async () => {
  const world = createWorld(agent, { journalRetentionDays: 0 })
  const write = world.threadStorage.write.bind(world.threadStorage)
  world.threadStorage.write = (changes, options) => {
    if (!Object.keys(changes)[0].startsWith('heads/')) return write(changes, options)
    world.skip(60_000)
    throw new Error('down')
  }
  await expect(world.say('x'.repeat(9000))).rejects.toThrow()
  world.threadStorage.write = write
  await world.engine.cleanup()
  expect(await allKeys(world.threadStorage, 'items/')).not.toEqual([])
  await twoDaysOfCleanup(world)
  expect(await allKeys(world.threadStorage)).toEqual(['upgrades/words-and-status'])
})

test('cleanup that dies at any call loses nothing, and the next run finishes the job', async () => {
  for (let dieAt = 1, died = true; died; dieAt++) {
    const world = createWorld(agent)
    await talk(world, 'old', 6)
    await world.pass(31 * DAY)
    let calls = 0
    const dying = new Promise((died) => {
      const mortal =
        (name) =>
        (...args) =>
          ++calls < dieAt ? world.threadStorage[name](...args) : new Promise(() => died(true))
      const threadStorage = Object.fromEntries(['read', 'write', 'delete', 'list'].map((name) => [name, mortal(name)]))
      void world
        .instance(agent, { threadStorage })
        .cleanup()
        .then(() => died(false))
    })
    died = await dying
    await twoDaysOfCleanup(world)
    expect(await turnNumbers(world)).toEqual([])
    expect((await json(await world.instance().threads.export(idOf()))).messages).toHaveLength(12)
    expect(await allKeys(world.threadStorage, 'index/journal')).toEqual([])
  }
})

test('it stops at its signal and goes on next time, beside live turns', async () => {
  const world = createWorld(agent, { journalRetentionDays: 0 })
  await talk(world, 'old', 5)
  expect(await world.engine.cleanup({ signal: AbortSignal.abort() })).toMatchObject({ turns: 0, done: false })
  const cleaner = world.instance()
  await Promise.all([talk(world, 'new', 15), ...[1, 2, 3].map(() => cleaner.cleanup())])
  expect(world.texts()).toEqual(Array(20).fill('ok'))
  expect(await world.stores.messages.count(idOf())).toBe(40)
})

test('a message that looks like a link does not stop the sweep', async () => {
  const world = createWorld(agent)
  const link = ['s0o5v0j9pyd50ba9e4e0', 0, 1, 1, 1, 1, 1]
  await world.stores.messages.append(idOf(), { role: 'user', content: [link] })
  await talk(world, 'long', 1)
  await world.pass(DAY + 1000)
  // The one item is the long input, which its finished turn no longer links.
  expect(await world.engine.cleanup()).toMatchObject({ items: 1, failures: 0 })
})

test('the sweep keeps a segment whose events are dated before 1970', async () => {
  const world = createWorld(agent)
  const envelope = { time: '0001-01-01T00:00:00.000Z', event: { type: 'text', text: 'x'.repeat(1000) } }
  for (let n = 0; n < 20; n++) await world.stores.events.append(idOf(), 1, envelope)
  await world.stores.messages.append(idOf(), [{ role: 'user', content: 'y'.repeat(5000) }])
  await world.stores.messages.clear(idOf())
  await twoDaysOfCleanup(world)
  expect((await json(await world.instance().threads.export(idOf()))).turns[0].events).toHaveLength(20)
})

test("a caller's tool arguments do not pass for a link", async () => {
  const world = createWorld(agent)
  const call = { type: 'mcp_call', id: 'a', name: 'act', arguments: '["s0000000000000000000",0,0,0,0,0,0]' }
  const input = [call, { role: 'user', content: 'x'.repeat(5000) }]
  const { body } = await toInput({ input }, { items: input.map((item) => ({ item, path: 'input' })), past: 1 })
  await world.say('', { body })
  await world.pass(DAY + 1000)
  expect(await world.engine.cleanup()).toMatchObject({ failures: 0 })
  expect((await world.history())[0].content[0].input[0]).toBe('s0000000000000000000')
})

test('a thread that was used only once is found by name, and loses its journal and then itself in time', async () => {
  const world = createWorld(agent, { threadRetentionDays: 60 })
  const name = Array.from({ length: 32 }, (_, n) => `Longishword${n}`).join(' ')
  await world.say('once', { user: { id: 'ann', name: `Zed ${name}` } })
  const found = async (q) => (await world.engine.threads.list({ q })).items.length
  const kinds = async () => [...new Set((await allKeys(world.threadStorage, 'index/')).map((key) => key.split('/')[1]))]
  expect(await kinds()).toEqual(['activity', 'new', 'user'])
  expect([await found('zed longishword30'), await found('longish'), await found('longer')]).toEqual([1, 1, 0])

  await world.pass(31 * DAY)
  expect(await world.engine.cleanup({ dryRun: true })).toMatchObject({ turns: 1, threads: 0 })
  expect(await world.engine.cleanup()).toMatchObject({ turns: 1, threads: 0 })
  expect(await kinds()).not.toContain('new')
  expect(await found('zed longishword30')).toBe(1)
  await world.pass(30 * DAY)
  expect(await world.engine.cleanup()).toMatchObject({ threads: 1 })
})
