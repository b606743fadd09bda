import { randomUUID } from 'node:crypto'
import { inspect } from 'node:util'
import { OutcomeUnknownError, StorageBatchError, StorageServiceError } from 'turnkeep/storage'
import { BATCH_CONCURRENCY } from '../../src/storage/batch'
import { accountsFrom } from './accounts'
import { startRig, type Rig } from './rig'
import { sweepTests } from './sweeps'

let rig: Rig
beforeAll(async () => (rig = await startRig()))
afterAll(() => rig.stop())

const failure = (call: Promise<unknown>) =>
  call.then(
    () => Promise.reject(new Error('It succeeded.')),
    (error) => error,
  )
const batchOf = (keys: string[]) => Object.fromEntries(keys.map((key) => [key, {}]))

describe.each(['blob', 'cosmos'] as const)('%s', (name) => {
  let storage, proxy, key
  const put = async (value = {}, options?) => (await storage.write({ [key]: value }, options)).get(key)
  const get = async () => (await storage.read([key])).get(key)
  const keys = (count: number) => Array.from({ length: count }, (_, index) => `${key}n${index}x`)
  const about = (part: string) => (request) => request.url.includes(part) || request.body.includes(part)

  beforeAll(async () => {
    storage = rig.open[name]()
    proxy = rig.proxies[name]
    await storage.read(['creates the container'])
  })
  beforeEach(async () => {
    key = randomUUID().replaceAll('-', '')
    await proxy.restore()
    proxy.reset()
  })

  test('a call that succeeds costs one request per key', async () => {
    const batch = keys(3)
    const versionsOf = (results) => Object.fromEntries(batch.map((key) => [key, results.version(key)]))
    await storage.write(batchOf(batch), { mode: 'createOnly' })
    await storage.write(batchOf(batch), { ttl: 600 })
    let results = await storage.read(batch)
    for (const mode of ['upsert', 'replace']) {
      results = await storage.write(batchOf(batch), { mode, expectedVersions: versionsOf(results), ttl: 600 })
    }
    ;(await storage.delete(batch, { expectedVersions: versionsOf(results) })).assertSucceeded()
    expect(proxy.counts).toMatchObject({ write: 12, read: 3, delete: 3, total: 18 })
  })

  test('listing short keys reads no item, and goes on past empty pages', async () => {
    await storage.write(batchOf(keys(5)))
    const empty = proxy.inject('list', { emptyPage: true }, 2)
    expect(await storage.list(key)).toEqual({ keys: keys(5) })
    expect([empty.times, proxy.counts.read]).toEqual([0, 0])
  })

  test.each(['write', 'delete'] as const)('the %s requests of a batch run at once, within a bound', async (kind) => {
    const batch = keys(BATCH_CONCURRENCY + 5)
    if (kind === 'delete') await storage.write(batchOf(batch))
    proxy.reset()
    const barrier = proxy.barrier(kind, BATCH_CONCURRENCY)
    const call = kind === 'write' ? storage.write(batchOf(batch)) : storage.delete(batch)
    await barrier.reached
    await get()
    expect(proxy.counts[kind]).toBe(BATCH_CONCURRENCY)
    barrier.release()
    expect((await call).assertSucceeded().size).toBe(batch.length)
  })

  test('replace and delete without a version succeed when someone writes just before they land', async () => {
    await put()
    proxy.inject('write', { before: () => put({ by: 'other' }) })
    expect((await put({ by: 'us' }, { mode: 'replace' })).status).toBe('succeeded')
    expect((await get()).value).toEqual({ by: 'us' })
    proxy.inject('delete', { before: () => put() })
    expect((await storage.delete([key])).get(key).status).toBe('succeeded')
    expect((await get()).status).toBe('notFound')
  })

  test('a versioned upsert or a replace does not bring back an item deleted just before it lands', async () => {
    for (const mode of ['upsert', 'replace']) {
      const { version } = await put()
      proxy.inject('write', { before: () => storage.delete([key]) })
      const { status } = await put({}, { mode, expectedVersion: mode === 'upsert' ? version : undefined })
      expect([status, (await get()).status]).toEqual([mode === 'upsert' ? 'conditionNotMet' : 'notFound', 'notFound'])
    }
  })

  test('a write whose answer is lost finds its own id, and is not sent again', async () => {
    let version
    for (const mode of ['createOnly', 'replace', 'upsert']) {
      proxy.inject('write', { loseAnswer: true })
      const result = await put({ mode }, { mode, expectedVersion: mode === 'replace' ? version : undefined })
      expect(await get()).toEqual({ ...result, value: { mode } })
      version = result.version
    }
    expect(proxy.counts.write).toBe(3)
  })

  test.each([true, false])('a lost answer and then another write is unknown (versioned: %s)', async (versioned) => {
    const { version } = await put()
    proxy.inject('write', { loseAnswer: true, meanwhile: () => put({ by: 'other' }) })
    const error = await failure(put({ by: 'us' }, { expectedVersion: versioned ? version : undefined }))
    expect(error).toBeInstanceOf(OutcomeUnknownError)
    expect(error).toMatchObject({ code: 'outcome_unknown', keys: [key] })
    expect((await get()).value).toEqual({ by: 'other' })
  })

  test('a versioned change that never arrived is sent again; a delete that may have landed is unknown', async () => {
    const first = await put()
    proxy.inject('write', { loseRequest: true })
    const second = await put({}, { expectedVersion: first.version })
    proxy.inject('delete', { loseRequest: true })
    ;(await storage.delete([key], { expectedVersion: second.version })).assertSucceeded()
    await put()
    proxy.inject('delete', { loseAnswer: true, meanwhile: () => put({ by: 'other' }) })
    await expect(storage.delete([key])).rejects.toBeInstanceOf(OutcomeUnknownError)
    expect((await get()).value).toEqual({ by: 'other' })
  })

  test.each(name === 'cosmos' ? [429, 449] : [503])(
    'throttling with %i is retried, within a deadline',
    async (status) => {
      proxy.inject('write', { status }, 3)
      expect((await put({}, { mode: 'createOnly' })).status).toBe('succeeded')
      expect(proxy.counts).toMatchObject({ write: 4, read: 0 })
      proxy.inject(about(key), { status }, Infinity)
      const error = await failure(rig.open[name]({ timeoutSeconds: 0.5 }).read([key]))
      expect(error).toMatchObject({ name: 'StorageBatchError', code: 'storage_unavailable' })
    },
  )

  test('when one key fails, the error carries the results of the others and no value', async () => {
    const [good, bad] = keys(2)
    proxy.inject(about(bad), { status: 403 })
    const error = await failure(storage.write({ [good]: {}, [bad]: { text: 'confidential' } }))
    expect(error).toBeInstanceOf(StorageBatchError)
    expect(error).toMatchObject({ code: 'storage_denied', message: expect.stringContaining('Data Contributor') })
    expect([...error.errors.keys()]).toEqual([bad])
    expect([...error.results]).toEqual([{ key: good, status: 'succeeded', version: expect.any(String) }])
    expect(inspect(error, { depth: 10, showHidden: true })).not.toContain('confidential')
  })

  test('when storage is down a large batch fails without trying every key, and works again afterwards', async () => {
    await proxy.outage()
    const error = await failure(storage.read(keys(1000)))
    expect(error).toBeInstanceOf(StorageServiceError)
    expect([error.code, error.errors.size]).toEqual(['storage_unavailable', 1000])
    expect(error.errors.get(keys(1000)[100]).message).toContain('not tried')
    await proxy.restore()
    expect((await put()).status).toBe('succeeded')
  })

  test('a request that hangs times out; an abort ends a read, and leaves a write unknown', async () => {
    const hang = { before: () => new Promise(() => {}) }
    proxy.inject('read', hang, Infinity)
    await expect(rig.open[name]({ timeoutSeconds: 0.3 }).read([key])).rejects.toThrow('no answer in time')
    for (const kind of ['read', 'write']) {
      proxy.reset()
      const controller = new AbortController()
      const { signal } = controller
      proxy.inject(kind, { before: () => (controller.abort(new Error('Stopped')), hang.before()) })
      const error = await failure(kind === 'read' ? storage.read([key], { signal }) : put({}, { signal }))
      expect(kind === 'read' ? error.message : error.name).toBe(kind === 'read' ? 'Stopped' : 'OutcomeUnknownError')
    }
  })

  test('a wrong container name is an error for every call, and nothing is created', async () => {
    const wrong = rig.open[name]({ container: 'mistyped', createIfMissing: false })
    const version = { expectedVersion: (await put()).version }
    const calls = [
      () => wrong.write({ [key]: {} }),
      () => wrong.write({ [key]: {} }, { mode: 'replace' }),
      () => wrong.write({ [key]: {} }, version),
      () => wrong.delete([key]),
      () => wrong.delete([key], version),
      () => wrong.list(''),
      () => wrong.read([key]),
    ]
    for (const call of calls) await expect(call()).rejects.toMatchObject({ code: 'container_missing' })
  })

  test('settings can point the contract suite at an account', async () => {
    await put({ here: true })
    const accounts = accountsFrom({
      CONTRACT_CONTAINER: 'items',
      CONTRACT_BLOB_CONNECTION_STRING: rig.connectionString,
      CONTRACT_COSMOS_ENDPOINT: name === 'cosmos' ? rig.cosmos.endpoint : '',
      CONTRACT_COSMOS_KEY: rig.cosmos.key,
      CONTRACT_COSMOS_DATABASE: 'test',
    })
    expect((await accounts.get(name).read([key])).value(key)).toEqual({ here: true })
  })
})

describe('sweeps and overflow', () => sweepTests(() => rig))
