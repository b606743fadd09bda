import { MemoryStorage } from 'turnkeep/storage'
import { AppControls } from '../../../src/engine/controls/app-controls'
import { Records } from '../../../src/record/commits/records'
import { Timeline } from '../../../src/testing/virtual/timeline'
import { allKeys, DAY, dump, gate } from '../world'

const NOON = Date.UTC(2030, 0, 10, 12)
const today = { from: '2030-01-10', to: '2030-01-10' }
const ever = { from: '2000-01-01', to: '2100-01-01' }
const idOf = (n) => `${String(n).padStart(8, '0')}-0000-4000-8000-000000000000`
const counts = (turns) => ({ turns, inputTokens: 9 * turns, cachedInputTokens: 0, outputTokens: turns })
const range = (from, to) => Array.from({ length: to - from }, (_, n) => from + n)

function createApp() {
  let now = NOON
  const clock = { now: () => now, sleep: async () => undefined }
  const storage = new MemoryStorage({ now: clock.now })
  /** `before` runs ahead of each of this instance's calls of storage. */
  const instance = (before = async (_method, _keys) => undefined) => {
    const through = (method) => async (given, options) => (await before(method, given), storage[method](given, options))
    const reached = Object.fromEntries(['read', 'write', 'delete', 'list'].map((method) => [method, through(method)]))
    return new AppControls(new Records(reached, { clock }), undefined)
  }
  async function use(people, model = 'small') {
    const controls = instance()
    for (const n of people) count(controls, idOf(n), now, model)
    await controls.flush()
  }
  return { storage, instance, use, skip: (ms) => void (now += ms) }
}

const count = ({ meter }, id, startedAt, model = 'small') =>
  meter.count({ input: { user: { id } }, startedAt }, model, { inputTokens: 9, outputTokens: 1 }, true)

async function allUsers(controls, limit = undefined) {
  const users = []
  let cursor
  do {
    const page = await controls.usage.users({ ...ever, limit, cursor })
    users.push(...page.items)
    cursor = page.cursor
  } while (cursor)
  return users
}

const stored = async (storage) => JSON.stringify(await dump(storage))

const isUsedUp = async ({ meter }) => (await meter.left(undefined)).app <= 0

test('a day of 60,000 people on two models is reported, paged, exported, erased and expired', async () => {
  const { storage, instance, use, skip } = createApp()
  for (const model of ['small', 'large']) await use(range(0, 60_000), model)
  const controls = instance()
  await controls.usage.cleanUp(400)
  await use([7])

  expect(await controls.usage.report({ ...ever, by: 'day' })).toEqual([{ key: today.from, ...counts(120_001) }])
  expect(await controls.usage.report({ ...ever, by: 'model' })).toMatchObject([counts(60_001), counts(60_000)])
  const users = await allUsers(controls, 35_000)
  expect(users[0]).toEqual({ key: idOf(7), ...counts(3) })
  expect(users.slice(1).map(({ key }) => key)).toEqual(range(0, 60_000).toSpliced(7, 1).map(idOf))
  expect(await controls.usage.rowsOf([idOf(7)])).toMatchObject([
    { model: 'small', ...counts(2) },
    { model: 'large', ...counts(1) },
  ])

  await controls.usage.erase([idOf(7), idOf(8)])
  expect(await stored(storage)).not.toMatch(new RegExp(`${idOf(7)}|${idOf(8)}`))
  expect((await controls.usage.users({ ...today, limit: 1 })).items).toEqual([{ key: '', ...counts(5) }])

  skip(30 * DAY)
  await controls.usage.cleanUp(30)
  expect(await controls.usage.report({ ...ever, by: 'day' })).toHaveLength(1)
  skip(DAY)
  await controls.usage.cleanUp(30)
  expect(await allKeys(storage, 'usage/')).toEqual([])
})

test('a name moves to the pages with its rows, and an erasure takes it from there and from a late batch', async () => {
  const { storage, instance, use } = createApp()
  const [controls, late] = [instance(), instance()]
  for (const { meter } of [controls, late]) {
    const input = { user: { id: 'gita', name: 'Gita Rao' } }
    meter.count({ input, startedAt: NOON }, 'small', { inputTokens: 900, outputTokens: 1 }, true)
  }
  await controls.flush()
  await use(range(0, 8000))
  expect((await controls.usage.users({ ...today, limit: 1 })).items).toMatchObject([{ key: 'gita', name: 'Gita Rao' }])
  expect(await allKeys(storage, 'usage/people/')).toHaveLength(256)

  await controls.usage.erase(['gita'])
  await late.flush()
  await use(range(0, 8000))
  await controls.usage.cleanUp(400)
  expect(await stored(storage)).not.toMatch(/gita/i)
})

test("release 2's day that could take no more is read, takes its waiting batch, and is erased from", async () => {
  const { storage, instance } = createApp()
  const rows = range(0, 56_000).flatMap((n) =>
    ['small', 'large'].map((model) => ({ user: idOf(n), model, ...counts(1) })),
  )
  const batch = (number) => ({
    [`usage/batches/2030-01-10/w/000000000${number}`]: {
      ...{ format: 2, writer: 'w', number, day: today.from, since: NOON },
      rows: [{ user: idOf(1), model: 'small', ...counts(1) }],
    },
  })
  await storage.write({ 'usage/days/2030-01-10': { format: 2, rows, upTo: { w: 1 } }, ...batch(1), ...batch(2) })
  await instance().usage.erase([idOf(2)])
  expect(await stored(storage)).not.toContain(idOf(2))
  expect(await instance().usage.report({ ...ever, by: 'day' })).toMatchObject([counts(112_001)])
  expect((await instance().usage.users({ ...ever, limit: 2 })).items).toEqual([
    { key: idOf(1), ...counts(3) },
    { key: '', ...counts(2) },
  ])
})

describe('a move of rows to the pages', () => {
  // It lists and reads the batches, and plans at call 7. Then it reads and writes each page, and ends the move.
  const calls = [5, 6, 7, 8, 200, 519, 520, 521]

  async function interruptedAt(call, interrupt) {
    const app = createApp()
    await app.use(range(0, 2000))
    await app.instance().usage.cleanUp(400)
    await app.use(range(0, 8000))
    let made = 0
    const reached = gate()
    const first = app.instance(async () => void (++made >= call && (reached.open(), await interrupt)))
    const adding = first.usage.cleanUp(400)
    await reached.opened
    return { ...app, adding }
  }

  test.each(calls)('counts each turn once, and keeps an erasure, if its instance stalls at call %i', async (call) => {
    const stall = gate()
    const { storage, instance, use, adding } = await interruptedAt(call, stall.opened)
    await use([1, 9000])
    await instance().usage.erase([idOf(1)])
    await (stall.open(), adding)

    expect(await stored(storage)).not.toContain(idOf(1))
    expect(await instance().usage.report({ ...ever, by: 'day' })).toMatchObject([counts(10_002)])
    const turns = (await allUsers(instance())).map((user) => user.turns)
    expect(turns).toEqual([3, ...Array(1999).fill(2), ...Array(6001).fill(1)])
  })

  test('that ends during a report counts nobody twice there', async () => {
    const { instance, use } = createApp()
    await use(range(0, 8000))
    await instance().usage.cleanUp(400)
    await use([1])
    let moving
    const reader = instance(async (method, keys) => {
      if (method === 'read' && keys[0]?.startsWith('usage/people/'))
        await (moving ??= use(range(10_000, 18_000)).then(() => instance().usage.cleanUp(400)))
    })
    expect((await reader.usage.users({ ...ever, limit: 1 })).items).toEqual([{ key: idOf(1), ...counts(2) }])
  })
})

test('the controls stay small after thousands of erasures, and the first of them still holds', async () => {
  const { storage, instance } = createApp()
  const late = instance()
  count(late, idOf(0), NOON)
  for (let n = 0; n < 6000; n += 1000) await instance().usage.erase(range(n, n + 1000).map(idOf))
  await late.flush()
  expect((await stored(storage)).length).toBeLessThan(150_000)
  expect(await allUsers(late)).toEqual([{ key: '', ...counts(1) }])
})

test("200 instances count against the app's budget and time a tool, and every change of the controls succeeds", async () => {
  const time = new Timeline(NOON)
  const clock = { now: () => time.now, sleep: (ms, signal) => time.sleep(ms, signal) }
  const memory = new MemoryStorage({ now: clock.now })
  let controlWrites = 0
  const slowly = (method) => async (given, options) => {
    if (method === 'write' && 'controls' in given) controlWrites++
    await time.sleep(15)
    return memory[method](given, options).finally(() => time.sleep(15))
  }
  const storage = Object.fromEntries(['read', 'write', 'delete', 'list'].map((method) => [method, slowly(method)]))
  const instance = (tokensPerDay) => new AppControls(new Records(storage, { clock }), { tokensPerDay })
  await memory.write({
    controls: { format: 2, paused: false, disabledTools: [], toolTimes: [['find', [600, 600, 600]]] },
  })

  const fleet = range(0, 200).map(async (n) => {
    const controls = instance(1e9)
    await time.sleep(n * 25)
    for (let round = 0; round < 12; round++) {
      count(controls, idOf(n), time.now)
      controls.toolTimes.note('find', (n + round) % 2 ? 100 : 600)
      await Promise.all([controls.flush(), time.sleep(5000)])
    }
  })
  const operator = range(0, 20).map((n) => time.sleep(n * 2900).then(() => instance(1).set({ paused: n % 2 === 0 })))
  const verdicts = Promise.all([...fleet, ...operator]).then(() =>
    Promise.all([24_000, 24_001].map((limit) => isUsedUp(instance(limit)))),
  )
  await time.run(async () => time.next)
  expect(await verdicts).toEqual([true, false])
  // Of 2,400 flushes, few so much as try the item that the operator needs.
  expect(controlWrites).toBeLessThan(240)
})

test("what release 2 counted today still counts against the app's budget", async () => {
  const storage = new MemoryStorage()
  const spent = { day: today.from, tokens: 100 }
  await storage.write({ controls: { format: 2, paused: false, disabledTools: [], spent } })
  const controls = new AppControls(new Records(storage, { clock: { now: () => NOON } }), { tokensPerDay: 100 })
  await controls.current()
  expect(await isUsedUp(controls)).toBe(true)
})
