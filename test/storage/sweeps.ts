import { CosmosClient } from '@azure/cosmos'
import { BlobServiceClient } from '@azure/storage-blob'
import { MemoryStorage } from 'turnkeep/storage'
import type { Rig } from './rig'

const HOUR = 3_600_000
const large = (letter: string) => ({ text: letter.repeat(2_100_000) })

/** Declared from the faults test, to share its emulators. */
export function sweepTests(rig: () => Rig) {
  const blobs = (name: string) =>
    BlobServiceClient.fromConnectionString(rig().azurite.connectionString).getContainerClient(name)
  const namesIn = async (container: string, prefix?: string) => {
    const names = []
    for await (const { name } of blobs(container).listBlobsFlat({ prefix })) names.push(name)
    return names
  }
  const after = (hours: number) => Date.now() + hours * HOUR

  beforeEach(() => Object.values(rig().proxies).forEach((proxy) => proxy.reset()))

  test('memory frees what has expired by its own clock', async () => {
    let now = 0
    const storage = new MemoryStorage({ now: () => now })
    await storage.write({ brief: {} }, { ttl: 10 })
    expect(await storage.sweep()).toEqual({ removed: 0, done: true })
    now = 10_000
    expect([await storage.sweep(), await storage.sweep()].map(({ removed }) => removed)).toEqual([1, 0])
  })

  test('Blob removes expired items without looking at the others, and spares one rewritten meanwhile', async () => {
    const storage = rig().open.blob({ container: 'expiring' })
    const proxy = rig().proxies.blob
    await storage.write({ gone: {}, rewritten: {} }, { ttl: 60 })
    await storage.write({ later: {} }, { ttl: 7200 })
    await storage.write({ kept: {} })
    proxy.reset()
    expect(await storage.sweep({ now: after(1), dryRun: true })).toEqual({ removed: 2, done: true })
    expect(proxy.counts).toMatchObject({ list: 1, read: 2, total: 3 })
    expect(await storage.sweep({ now: after(1), signal: AbortSignal.abort() })).toEqual({ removed: 0, done: false })
    proxy.inject(({ kind, url }) => kind === 'delete' && url.includes('rewritten'), {
      before: () => storage.write({ rewritten: {} }),
    })
    expect(await storage.sweep({ now: after(1) })).toEqual({ removed: 1, done: true })
    expect(await namesIn('expiring')).toEqual(['kept', 'later', 'rewritten'])
  })

  test('a change removes the overflow that it displaces, and a sweep what has expired', async () => {
    const storage = rig().open.cosmos({ container: 'large' })
    const neighbour = rig().open.cosmos({ container: 'neighbour' })
    await neighbour.write({ kept: large('n') })
    await storage.write({ kept: large('a'), deleted: large('b') })
    await storage.write({ kept: large('c') })
    await storage.write({ kept: large('d') }, { mode: 'createOnly' })
    await storage.write({ expired: large('e') }, { ttl: 60 })
    await storage.delete(['deleted'])
    expect(await namesIn('overflow', 'test/large/')).toHaveLength(2)
    expect(await storage.sweep()).toEqual({ removed: 0, done: true })
    expect(await storage.sweep({ now: after(1), dryRun: true })).toEqual({ removed: 1, done: true })
    expect(await storage.sweep({ now: after(1) })).toEqual({ removed: 1, done: true })
    expect(await namesIn('overflow', 'test/large/')).toHaveLength(1)
    expect((await storage.read(['kept'])).value('kept')).toEqual(large('c'))
    expect((await neighbour.read(['kept'])).value('kept')).toEqual(large('n'))
  })

  test('an overflow sweep that is stopped goes on from there, on another instance', async () => {
    await blobs('overflow').createIfNotExists()
    const upload = (n: number) =>
      blobs('overflow')
        .getBlockBlobClient(`test/many/values/${n}`)
        .upload('{}', 2, { metadata: { item: 'x' } })
    await Promise.all(Array.from({ length: 203 }, (_, n) => upload(n)))
    const controller = new AbortController()
    rig().proxies.blob.inject(({ url }) => url.includes('marker='), { before: async () => controller.abort() })
    const open = () => rig().open.cosmos({ container: 'many' })
    expect(await open().sweep({ signal: controller.signal })).toEqual({ removed: 0, done: false })
    expect(await open().sweep({ now: after(25) })).toEqual({ removed: 3, done: true })
    expect(await open().sweep({ now: after(25), dryRun: true })).toEqual({ removed: 200, done: true })
  })

  test('a read follows an item whose overflow was just swept, and is loud when a blob is lost', async () => {
    const storage = rig().open.cosmos({ container: 'moving' })
    await storage.write({ item: large('a') })
    const replaceAndSweep = () => storage.write({ item: large('b') }).then(() => storage.sweep({ now: after(25) }))
    rig().proxies.blob.inject('read', { before: replaceAndSweep })
    expect((await storage.read(['item'])).value('item')).toEqual(large('b'))
    for (const name of await namesIn('overflow', 'test/moving/')) await blobs('overflow').deleteBlob(name)
    await expect(storage.read(['item'])).rejects.toMatchObject({ code: 'item_unreadable' })
  })

  test('what counts against an item’s 2 MB is its escaped UTF-8; without overflow it is refused whole', async () => {
    const charges = []
    const storage = rig().open.cosmos({ overflow: undefined, onRequestCharge: (units) => charges.push(units) })
    ;(await storage.write({ fits: { text: 'x'.repeat(1_800_000) } })).assertSucceeded()
    expect(charges).toContain(1)
    for (const text of ['"'.repeat(600_000), '漢'.repeat(750_000)]) {
      await expect(storage.write({ small: {}, big: { text } })).rejects.toMatchObject({ code: 'value_too_large' })
    }
    expect((await storage.read(['small'])).get('small').status).toBe('notFound')
  })

  test('foreign data and a container with another partition key are refused', async () => {
    await blobs('foreign').create()
    await blobs('foreign').uploadBlockBlob('old', '{"count":1}', 11)
    await expect(rig().open.blob({ container: 'foreign' }).read(['old'])).rejects.toThrow('turnkeep import')
    const { endpoint, key } = rig().cosmos
    const client = new CosmosClient({ endpoint, key, connectionPolicy: { enableEndpointDiscovery: false } })
    const { database } = await client.databases.createIfNotExists({ id: 'test' })
    await database.containers.create({ id: 'tenants', partitionKey: '/tenant' })
    const read = rig().open.cosmos({ container: 'tenants' }).read(['a'])
    await expect(read).rejects.toMatchObject({ code: 'container_unsuitable' })
  })
}
