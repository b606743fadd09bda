import { randomUUID } from 'node:crypto'
import { CosmosClient } from '@azure/cosmos'
import { BlobServiceClient } from '@azure/storage-blob'
import { placesHolding } from '../support/raw-search'
import { waitFor } from '../support/wait-for'
import { startRig, type Rig } from './rig'

let rig: Rig
let storage, key, marker
const large = (text = marker) => ({ text: text + 'x'.repeat(2_000_000) })
const places = () => placesHolding(marker, rig)
const put = async (value, options?, by = storage) => (await by.write({ [key]: value }, options)).get(key)
const linking = ({ method, body }) => method === 'PUT' && body.includes('"overflow"')

beforeAll(async () => (rig = await startRig()))
afterAll(() => rig.stop())
beforeEach(async () => {
  ;[key, marker] = [randomUUID().replaceAll('-', ''), randomUUID()]
  storage = rig.open.cosmos()
  await storage.read([key])
  Object.values(rig.proxies).forEach((proxy) => proxy.reset())
})

test.each([
  ['a delete', () => rig.open.cosmos().delete([key])],
  ['a conditional delete', (expectedVersion) => rig.open.cosmos().delete([key], { expectedVersion })],
  ['a conditional write', (expectedVersion) => put({}, { expectedVersion }, rig.open.cosmos())],
  ['a replace', () => put({}, { mode: 'replace' }, rig.open.cosmos())],
  ['a large upsert', () => put(large('other'), {}, rig.open.cosmos())],
  ['a small upsert by the same instance', () => put({})],
  [
    'a write whose answer is lost',
    (expectedVersion) => {
      rig.proxies.cosmos.inject('write', { loseAnswer: true })
      return put({}, { expectedVersion })
    },
  ],
])('%s leaves nothing of a large value', async (_, change) => {
  const { version } = await put(large())
  expect(await places()).toHaveLength(1)
  await change(version)
  expect(await places()).toEqual([])
})

test('small values cost no request to Blob, and one to Cosmos for a write', async () => {
  await put({}, { expectedVersion: (await put({})).version })
  expect(rig.proxies.cosmos.counts.total).toBe(2)
  await storage.delete([key])
  expect(rig.proxies.blob.counts.total).toBe(0)
})

test('a blob that a delete could not remove goes with a purge, which fails until it has', async () => {
  await put(large())
  rig.proxies.blob.inject('delete', { status: 403 }, 2)
  ;(await storage.delete([key])).assertSucceeded()
  await expect(storage.purge(key)).rejects.toMatchObject({ code: 'storage_denied' })
  expect(await places()).toHaveLength(1)
  await storage.purge(key)
  expect(await places()).toEqual([])
})

test('a purge takes the blob of a stalled writer, who can then link only a new one', async () => {
  const stall = rig.proxies.cosmos.barrier(linking)
  const writing = put(large(), { mode: 'createOnly' })
  await stall.reached
  expect((await storage.read([key])).get(key).status).toBe('notFound')
  expect(await storage.sweep({ now: Date.now() + 3_600_000 })).toMatchObject({ removed: 0 })
  expect(await places()).toHaveLength(1)
  await rig.open.cosmos().purge(key)
  expect(await places()).toEqual([])
  stall.release()
  expect((await writing).status).toBe('succeeded')
  await storage.purge(key)
  expect((await storage.read([key])).value(key)).toEqual(large())
  await storage.delete([key])
})

test('racing writers leave one blob, the one that is read', async () => {
  await Promise.all(['a', 'b', 'c'].map((name) => put(large(marker + name), {}, rig.open.cosmos())))
  expect(await places()).toHaveLength(1)
  expect((await storage.read([key])).value(key).text.startsWith(marker)).toBe(true)
  await storage.delete([key])
})

test("release 1's blobs go too: a linked one with its item, and an orphan with a purge", async () => {
  const blobs = BlobServiceClient.fromConnectionString(rig.azurite.connectionString).getContainerClient('overflow')
  await blobs.createIfNotExists()
  const [overflow, orphan, text] = [`test/items/values/${randomUUID()}`, 'test/items/values/o', `{"a":"${marker}"}`]
  for (const name of [overflow, orphan])
    await blobs.uploadBlockBlob(name, text, text.length, { metadata: { item: key } })
  const client = new CosmosClient({ ...rig.cosmos, connectionPolicy: { enableEndpointDiscovery: false } })
  await client
    .database('test')
    .container('items')
    .items.create({ id: key, format: 1, key: `"${key}"`, overflow })
  await storage.delete([key])
  expect(await places()).toEqual([`blob overflow/${orphan}`])
  await storage.purge(key)
  expect(await places()).toEqual([])
})

test.each(['blob', 'cosmos'] as const)('a purge on %s removes expired items, and no live one', async (name) => {
  const provider = rig.open[name]()
  await provider.write({ [key]: { marker } }, { ttl: 0.001 })
  await provider.write({ [`${key}/live`]: {} })
  await waitFor(async () => (await provider.read([key])).get(key).status === 'notFound')
  expect(await places()).toHaveLength(1)
  await provider.purge(key)
  expect(await places()).toEqual([])
  expect((await provider.list(key)).keys).toEqual([`${key}/live`])
})
