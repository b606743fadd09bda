import { MemoryStorage } from 'turnkeep/storage'
import { titleOf } from '../../src/frontends/bot/activity'
import { noteChat } from '../../src/protocol/inputs/address'
import { Records } from '../../src/record/commits/records'
import { pack, unpack } from '../../src/record/format/packing'
import { storedHead } from '../../src/record/format/stored-head'
import { commitAndIndex } from '../../src/record/indexes/index-writes'
import { wordCode } from '../../src/record/indexes/words'
import { systemClock } from '../../src/record/ports'
import { markActive } from '../../src/record/thread'
import { cleanUp } from '../../src/threads/cleanup/cleanup'
import { indexInFull } from '../../src/threads/cleanup/retention'
import { Threads } from '../../src/threads/threads'
import { allKeys, createWorld, gate, idOf } from '../engine/world'

const echo = { onMessage: (turn) => turn.reply('ok') }

async function allPages(threads, filter) {
  const found = []
  let cursor
  do {
    const page = await threads.list({ ...filter, cursor })
    expect(page.items.length).toBeLessThanOrEqual(filter.limit ?? 50)
    found.push(...page.items)
    cursor = page.cursor
  } while (cursor)
  return found
}

const expectByActivity = (found) => {
  const times = found.map(({ lastActivityAt }) => lastActivityAt)
  expect(times).toEqual(times.toSorted().reverse())
}

/** Threads without turns, on a clock that the test sets. */
function directory() {
  const storage = new MemoryStorage()
  const clock = { ...systemClock, at: Date.UTC(2026, 0), now: () => clock.at }
  const records = new Records(storage, { clock })
  const touch = (id, name) =>
    commitAndIndex(records, id, (draft) => {
      markActive(draft)
      noteChat(draft.head, { channelId: 'test', conversationId: id, user: { id, name } }, undefined, true)
      draft.head.journal.lastTurnFailed = name.includes('Failed') || undefined
    })
  return { storage, clock, touch, threads: new Threads(records, {}) }
}

async function requestsOf(storage, work) {
  const spies = ['read', 'list', 'write', 'delete'].map((method) => jest.spyOn(storage, method))
  await work()
  const count = spies.reduce((sum, spy) => sum + spy.mock.calls.length, 0)
  for (const spy of spies) spy.mockRestore()
  return count
}

test('finds the start of any word of a name or title, however it is typed', async () => {
  const world = createWorld(echo)
  const names = { zoe: "Zoë  O'Brien-Søren", li: '李 明', gross: 'Ann Großmann', greek: 'Οδυσσέας' }
  for (const [id, name] of Object.entries(names)) await world.say('hi', { conversationId: id, user: { id, name } })
  const group = (title) => ({ channelId: 'test', conversationId: 'team', isGroup: true, title })
  await world.say('hi', { conversationId: 'team', conversation: group('Sales / Annual plan') })
  await world.say('hi', { conversationId: 'team', conversation: group(undefined) })
  const find = async (q) => (await world.engine.threads.list({ q })).items.map((t) => t.conversationId).sort()

  for (const q of ['zoe', ' ZOË ', 'zoe\u0308', 'bri', 'obrien', 'o’brien', 'soren z', 'SØ'])
    expect(await find(q)).toEqual(['zoe'])
  expect(await find('ann')).toEqual(['gross', 'team'])
  expect(await find('GROSSM')).toEqual(['gross'])
  expect(await find('ΟΔΥΣ')).toEqual(['greek'])
  expect(await find('明')).toEqual(['li'])
  for (const q of ['rien', 'zoe ann', '%/']) expect(await find(q)).toEqual([])
  expect(await world.engine.threads.get(idOf('team'))).toMatchObject({ title: 'Sales / Annual plan' })

  await world.say('hi', { conversationId: 'team', conversation: group('Budget') })
  expect([await find('sales'), await find('bud')]).toEqual([[], ['team']])
  for (const id of [...Object.keys(names), 'team']) await world.engine.threads.erase(idOf(id))
  expect(await allKeys(world.threadStorage, 'index/new/')).toEqual([])
})

test('finds a name without spaces from any of its parts, and a first turn writes no more for that', async () => {
  const world = createWorld(echo)
  const names = ['田中太郎', '山田 花子', '김민수', 'สมชายใจดี', 'ﾔﾏﾀﾞﾀﾛｳ', '営業Team', 'AnnLee', 'Plain']
  for (const name of names) await world.say('hi', { conversationId: name, user: { id: name, name } })
  const keys = await allKeys(world.threadStorage, 'index/')
  expect(new Set(names.map((name) => keys.filter((key) => key.endsWith(idOf(name))).length)).size).toBe(1)

  const find = async (q) => (await world.engine.threads.list({ q })).items.map((t) => t.conversationId).sort()
  const queries = ['太郎', '山田花子', '민수', 'ใจดี', 'タロウ', 'team', 'lee']
  for (const isInFull of [false, true]) {
    if (isInFull) for (const name of names) await commitAndIndex(world.engine.threads.records, idOf(name), indexInFull)
    for (const [n, q] of queries.entries()) expect(await find(q)).toEqual([names[n]])
    expect(await find('田')).toEqual(['山田 花子', '田中太郎'])
    expect(await find('田中 太郎')).toEqual(['田中太郎'])
    for (const q of ['郎太', 'lain']) expect(await find(q)).toEqual([])
  }
  expect(await allKeys(world.threadStorage, 'index/new/')).toEqual([])
  for (const name of names) await world.engine.threads.erase(idOf(name))
  expect(await allKeys(world.threadStorage, 'index/word/')).toEqual([])
})

test('a name that release 2 indexed by its start is still found by that, and after cleanup by its second half', async () => {
  const { storage, clock, touch } = directory()
  await touch('old', '田中太郎')
  clock.at += 3_600_000
  await touch('old', '田中太郎')
  const stored = (await storage.read(['heads/old'])).value('heads/old')
  const head = unpack(stored)
  // Release 2 had ten kinds of entry.
  head.index.entries.length = 10
  await storage.write({ 'heads/old': { format: 2, ...pack(head) } })
  const [whole] = await allKeys(storage, `index/word/${wordCode('田中太郎')}/`)
  await storage.delete((await allKeys(storage, 'index/word/')).filter((key) => key !== whole))

  const upgraded = new Threads(new Records(storage, { clock }), {})
  const find = async (q) => (await upgraded.list({ q })).items.map(({ id }) => id)
  expect([await find('田中'), await find('太郎')]).toEqual([['old'], []])
  await cleanUp(upgraded.records, {
    journalRetentionDays: 30,
    onFailure: (_id, error) => expect(error).toBeUndefined(),
  })
  expect([await find('田中'), await find('太郎')]).toEqual([['old'], ['old']])
  expect(await allKeys(storage, 'index/word/')).toContain(whole)
})

test('a title comes from the conversation, or from its team and channel', () => {
  expect(titleOf({ conversation: { name: ' Lunch\nclub ' }, channelData: 'odd' })).toBe('Lunch club')
  const channelData = { team: { name: 'Sales' }, channel: { name: 'Leads' } }
  expect(titleOf({ conversation: { name: 'Leads' }, channelData })).toBe('Sales / Leads')
  expect(titleOf({ conversation: { name: null }, channelData: { team: { id: '1' } } })).toBeUndefined()
})

test('filters by status, and a plain turn moves no entry', async () => {
  const [begun, held] = [gate(), gate()]
  const world = createWorld({
    async onMessage(turn) {
      if (turn.text === 'fail') throw new Error('no')
      if (turn.text === 'hold') await (begun.open(), held.opened)
      await turn.reply('ok')
    },
  })
  await world.say('hi', { conversationId: 'idle' })
  await world.say('fail', { conversationId: 'trouble' })
  await world.say('hi', { conversationId: 'waiting' })
  await world.stores.executions.record(idOf('waiting'), { toolName: 't', input: {}, status: 'waiting' })
  const running = world.say('hold', { conversationId: 'running' })
  await begun.opened
  for (const status of ['idle', 'running', 'waiting', 'trouble']) {
    expect((await world.engine.threads.list({ status, q: 'an' })).items).toMatchObject([{ conversationId: status }])
    expect((await world.engine.threads.list({ status })).items).toMatchObject([{ conversationId: status }])
  }
  held.open()
  await running

  const entries = await allKeys(world.threadStorage, 'index/')
  for (const conversationId of ['idle', 'waiting']) await world.say('hi', { conversationId })
  expect(await allKeys(world.threadStorage, 'index/')).toEqual(entries)
  const { head } = await new Records(world.threadStorage).read(idOf('idle'))
  expect(JSON.stringify(storedHead(head))).not.toMatch(/activity\/|user\/|new\//)
})

test.each([
  ['keeps the order of the times shown across pages', 15_000, true],
  ['loses and repeats none when very many were active at once', 100, false],
])('the list %s', async (_, apartMs, isExact) => {
  const { clock, touch, threads } = directory()
  for (let n = 0; n < 450; n++) {
    for (const id of [n, Math.max(0, n - ((n * 37) % 41))]) {
      clock.at += apartMs / 2
      await touch(`t${id}`, `Sam ${id % 9 === 0 ? 'Rare' : 'Usual'}`)
    }
  }
  for (const [filter, count] of [
    [{ limit: 7 }, 450],
    [{ limit: 200 }, 450],
    [{ q: 'usual s', limit: 25 }, 400],
    [{ q: 'rare', limit: 9 }, 50],
  ] as const) {
    const found = await allPages(threads, filter)
    expect([found.length, new Set(found.map(({ id }) => id)).size]).toEqual([count, count])
    if (isExact) expectByActivity(found)
  }
  const { cursor } = await threads.list({ limit: 1 })
  await expect(threads.list({ q: 'sam', cursor })).rejects.toMatchObject({ code: 'invalid_cursor' })
})

test('a search of 10,000 threads reads only those that it may give', async () => {
  const { storage, clock, touch, threads } = directory()
  for (let n = 0; n < 10_000; n++) {
    clock.at += 10
    await touch(`t${n}`, n % 1000 === 7 ? 'Sam Failed' : `Sam ${n % 40 === 0 ? 'Lee' : 'Usual'}`)
  }
  const listsOfNew = async () => (await requestsOf(storage, () => threads.list({ q: 'nobody' }))) - 1
  expect(await listsOfNew()).toBe(10)
  await cleanUp(threads.records, { journalRetentionDays: 30, onFailure: (_id, error) => expect(error).toBeUndefined() })
  expect(await listsOfNew()).toBe(1)
  const cost = (filter, count) =>
    requestsOf(storage, async () => expect((await threads.list({ ...filter, limit: 25 })).items).toHaveLength(count))
  expect(await cost({ q: 'fai' }, 10)).toBe(12)
  expect(await cost({ status: 'trouble' }, 10)).toBe(11)
  expect(await cost({ q: 'sam fai' }, 10)).toBe(13)
  expect(await cost({ q: 'nobody' }, 0)).toBe(2)
  // All were active within ten minutes, so these read as far ahead as a page ever does.
  expect(await cost({}, 25)).toBeLessThanOrEqual(1 + 25 + 100)
  expect(await cost({ q: 's' }, 25)).toBeLessThanOrEqual(3 + 25 + 100)
  expect(await cost({ q: 'lee' }, 25)).toBeLessThanOrEqual(12 + 25 + 100)
})

test("cleanup indexes release 1's idle threads a part at a time, and then costs one read for it", async () => {
  const world = createWorld(echo)
  const now = world.clock.now()
  const log = { links: [], tail: [] }
  const head = (n) => ({
    ...{ format: 1, revision: 1, commits: 'aaaaaaaa', generation: 0, createdAt: now, activeAt: now, listedAt: now },
    ...{ oldestAt: now, index: [], recent: '', accepted: 1, inbox: [], reminders: [], outbox: [], undelivered: [] },
    ...{ edition: 0, position: 0, history: log, journal: log, executions: [], recorded: 0, lastTurn: 1, sequence: 0 },
    ...{
      open: [],
      conversation: {
        channelId: 'test',
        conversationId: `c${n}`,
        user: { id: `u${n}`, name: n === 7 ? '田中太郎' : `P${n}` },
      },
    },
  })
  await world.threadStorage.write(Object.fromEntries(Array.from({ length: 2050 }, (_, n) => [`heads/t${n}`, head(n)])))
  const indexed = async () => (await allKeys(world.threadStorage, 'index/word/')).length

  await world.engine.cleanup({ dryRun: true })
  expect(await indexed()).toBe(0)
  await world.engine.cleanup()
  expect(await indexed()).toBe(2000 + 3)
  await world.engine.cleanup()
  expect(await indexed()).toBe(2050 + 3)
  expect((await world.engine.threads.list({ q: '太郎' })).items).toMatchObject([{ id: 't7' }])
  const { items } = await world.engine.threads.list({ q: 'p999' })
  expect(items).toMatchObject([{ id: 't999', lastActivityAt: new Date(now).toISOString() }])
  const read = jest.spyOn(world.threadStorage, 'read')
  await world.engine.cleanup()
  expect(read).toHaveBeenCalledTimes(1)
})
