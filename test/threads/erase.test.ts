import { json } from 'node:stream/consumers'
import { BlobStorage, CosmosStorage, MemoryStorage, StorageServiceError } from 'turnkeep/storage'
import { listUnderOwner } from '../../src/record/indexes/index-writes'
import { erasePerson, exportPerson } from '../../src/threads/people/personal-data'
import { allKeys, createWorld, gate, idOf } from '../engine/world'
import { startAzurite, startCosmos } from '../support/emulators'
import { placesHolding } from '../support/raw-search'

afterEach(() => jest.restoreAllMocks())

const echo = { onMessage: (turn) => turn.reply('ok') }
const storesOf = (world) => ({ ...world, threads: world.engine.threads, usage: world.engine.controls.usage })
const erase = (world, userId) => erasePerson(storesOf(world), userId, () => undefined)
const exported = async (world, userId) => json(await exportPerson(storesOf(world), userId, () => undefined))
const down = () => Promise.reject(new StorageServiceError('storage_unavailable', 'It is down.'))

/** Has `instead` answer the calls whose first key fits. */
function intercept(storage, method, start, instead) {
  const real = storage[method].bind(storage)
  return jest.spyOn(storage, method).mockImplementation((keys, options) => {
    const names = Array.isArray(keys) ? keys : Object.keys(keys)
    return names[0]?.startsWith(start) ? instead(() => real(keys, options), names) : real(keys, options)
  })
}

test('a first message is acknowledged only once the user index has it, also redelivered and after an erasure', async () => {
  const world = createWorld(echo)
  for (const id of ['first', 'first after the erasure']) {
    const fault = intercept(world.threadStorage, 'write', 'index/', down)
    for (let delivery = 1; delivery <= 2; delivery++) {
      await expect(world.say('hi', { id, runForMs: 0 })).rejects.toMatchObject({ code: 'storage_unavailable' })
    }
    fault.mockRestore()
    expect(await world.say('hi', { id, runForMs: 0 })).toMatchObject({ duplicate: true })
    expect((await erase(world, 'ann')).erased.threads).toBe(1)
    expect(await world.engine.threads.get(idOf())).toBeUndefined()
  }
})

test('a long first message that was stored, and never acknowledged, is listed once and erased', async () => {
  const world = createWorld(echo)
  let writes = 0
  const fault = intercept(world.threadStorage, 'write', 'index/user', (write) => (++writes === 1 ? write() : down()))
  await expect(world.say('long '.repeat(1000), { runForMs: 0 })).rejects.toMatchObject({ code: 'storage_unavailable' })
  fault.mockRestore()
  const listed = async () => (await world.engine.threads.list({ userId: 'ann' })).items
  expect(await listed()).toHaveLength(1)
  await listUnderOwner(world.threadStorage, await world.engine.threads.records.read(idOf()))
  expect(await listed()).toHaveLength(1)
  expect((await erase(world, 'ann')).erased.threads).toBe(1)
  expect(await allKeys(world.threadStorage, 'index/user')).toEqual([])
})

test('a chat keeps the first who writes in it, and a group gets no owner', async () => {
  const world = createWorld(echo)
  const bo = { id: 'bo', name: 'Bo' }
  await world.say('welcome', { kind: 'say', user: { id: 'the service' } })
  await world.say('mine')
  await world.say('a guest', { user: bo })
  await world.say('all', { conversationId: 'team', isGroup: true })
  await world.say('not marked as a group', { conversationId: 'team', user: bo })

  expect((await exported(world, 'bo')).threads).toEqual([])
  expect((await exported(world, 'ann')).threads).toMatchObject([{ thread: { id: idOf(), user: { id: 'ann' } } }])
  expect((await world.history()).map(({ content }) => content)).toEqual(expect.arrayContaining(['mine', 'Bo: a guest']))
  expect((await erase(world, 'bo')).erased.threads).toBe(0)
})

test('index entries that a turn writes after its erasure go with the next cleanup', async () => {
  const world = createWorld(echo)
  const [reached, erased] = [gate(), gate()]
  intercept(world.threadStorage, 'write', 'index/activity', (write) => (reached.open(), erased.opened.then(write)))
  const saying = world.say('hi')
  await reached.opened
  await world.instance().threads.erase(idOf())
  await (erased.open(), saying)
  expect(await allKeys(world.threadStorage, 'index/new')).not.toEqual([])

  await world.say('I am new here', { user: { id: 'bo' } })
  world.skip(6 * 60_000)
  await world.engine.cleanup()
  expect(await allKeys(world.threadStorage, 'index/new')).toEqual([])
  expect(await allKeys(world.threadStorage, 'index/user')).toHaveLength(1)
  expect((await world.engine.threads.list({ userId: 'bo' })).items).toHaveLength(1)
})

test("so do those of a message that got in between the erasure's read and its commit", async () => {
  const world = createWorld(echo)
  await world.say('hi', { user: { id: 'ann' } })
  const [hasRead, reached, erased] = [gate(), gate(), gate()]
  intercept(world.threadStorage, 'write', 'index/', (write, keys) => {
    if (keys[0].startsWith('index/erased')) return (hasRead.open(), reached.opened.then(write))
    return keys.some((key) => key.startsWith('index/new')) ? (reached.open(), erased.opened.then(write)) : write()
  })
  const erasing = world.instance().threads.erase(idOf())
  await hasRead.opened
  const saying = world.say('I am Ann')
  await erasing
  await (erased.open(), saying)
  expect(await allKeys(world.threadStorage, 'index/new')).not.toEqual([])

  world.skip(6 * 60_000)
  await world.engine.cleanup()
  expect(await allKeys(world.threadStorage, 'index/new')).toEqual([])
})

test.each([
  ['450 characters', 'x'.repeat(450)],
  ['more than a key holds once it is encoded', '語'.repeat(1024)],
  ['a lone surrogate', 'a\ud800'],
  ['a trailing space', 'ann '],
])('an id with %s is exported and erased, and nobody else is', async (_, id) => {
  const world = createWorld(echo)
  await world.say('hi')
  await world.say('hi', { conversationId: 'odd', user: { id } })
  expect((await exported(world, id)).threads).toMatchObject([{ thread: { id: idOf('odd') } }])
  expect((await erase(world, id)).erased.threads).toBe(1)
  expect((await erase(world, id)).erased.threads).toBe(0)
  expect(await erase(world, ' ann\n')).toMatchObject({ userId: 'ann', erased: { threads: 1 } })
})

describe.each(['blob', 'cosmos'])('on %s, no container holds the text', (provider) => {
  let azurite, cosmos, storage
  beforeAll(async () => {
    ;[azurite, cosmos] = await Promise.all([startAzurite(), provider === 'cosmos' ? startCosmos() : undefined])
    const blobs = { container: 'threads', connectionString: azurite.connectionString, createIfMissing: true }
    storage = cosmos
      ? new CosmosStorage({
          endpoint: cosmos.endpoint,
          key: cosmos.key,
          database: 'turnkeep',
          container: 'threads',
          createIfMissing: true,
          overflow: blobs,
        })
      : new BlobStorage(blobs)
  })
  afterAll(() => Promise.all([azurite.stop(), cosmos?.stop()]))

  function scene(marker) {
    const world = createWorld(echo, { storage })
    const say = (more = {}) =>
      world.say(`${marker} `.repeat(1000), {
        conversationId: marker.length + 'c',
        user: { id: `u${marker.length}`, name: marker },
        ...more,
      })
    const holding = () => placesHolding(marker, { azurite, cosmos })
    const cleanUpLater = () => (world.skip(6 * 60_000), world.engine.cleanup())
    return { world, say, holding, cleanUpLater, erase: () => erase(world, `u${marker.length}`) }
  }

  test('of a first message whose commit was lost', async () => {
    const { world, say, holding, erase } = scene('lostcommit')
    const fault = intercept(storage, 'write', 'heads/', () => (world.skip(5000), down()))
    await expect(say()).rejects.toThrow('It is down.')
    fault.mockRestore()
    expect(await holding()).not.toEqual([])
    await exported(world, 'u10')
    await erase()
    expect(await holding()).toEqual([])
  })

  test('of a writer that raced the erasure and died', async () => {
    const { world, say, holding, erase, cleanUpLater } = scene('racingwriter')
    await say()
    const [reached, erased, written] = [gate(), gate(), gate()]
    intercept(storage, 'write', 'items/', async (write) => {
      await (reached.open(), erased.opened)
      await write().then(written.open)
      return new Promise(() => undefined)
    })
    void say({ engine: world.instance() })
    await reached.opened
    await erase()
    await (erased.open(), written.opened)
    expect(await holding()).not.toEqual([])
    await cleanUpLater()
    expect(await holding()).toEqual([])
  })

  test('of an erasure that stopped after its tombstone, and was not repeated', async () => {
    const { say, holding, erase, cleanUpLater } = scene('stoppederasure')
    await say()
    const fault = intercept(storage, 'write', 'index/sweep', down)
    await expect(erase()).rejects.toThrow('It is down.')
    fault.mockRestore()
    expect(await holding()).not.toEqual([])
    await cleanUpLater()
    expect(await holding()).toEqual([])
  })

  test("of a person's large value that was overwritten", async () => {
    const { world, holding } = scene('overwrittenvalue')
    await storage.write({ 'users/vi/notes': { text: 'overwrittenvalue '.repeat(150_000) } })
    expect(await holding()).not.toEqual([])
    await storage.write({ 'users/vi/notes': { text: '' } })
    await erasePerson(
      { ...storesOf(world), threadStorage: new MemoryStorage(), dataStorage: storage },
      'vi',
      () => undefined,
    )
    expect(await holding()).toEqual([])
  })
})
