import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import fc from 'fast-check'
import { GatewayStorage, MemoryStorage } from 'turnkeep/storage'
import { storageContractSuite } from '../../src/storage/contract-suite'
import { startHost } from '../support/host'
import { accountsFrom } from './accounts'
import { startRig } from './rig'
import { isLinearizable, modelStatus, perform, type Operation } from './status-model'

const accounts = accountsFrom(process.env)
const providers = new Map(accounts)
let rig, host

beforeAll(async () => {
  if (accounts.size > 0) return
  rig = await startRig()
  providers.set('memory', new MemoryStorage()).set('blob', rig.open.blob()).set('cosmos', rig.open.cosmos())
  host = await startHost({ agent: join(__dirname, '../../examples/storage-tour/agent.ts') })
  providers.set('gateway', new GatewayStorage({ url: host.url }))
})
afterAll(() => Promise.all([rig?.stop(), host?.stop()]))

const action = fc.constantFrom('read', 'upsert', 'createOnly', 'replace', 'delete')
const condition = fc.constantFrom('none', 'current', 'stale')

describe.each(accounts.size > 0 ? [...accounts.keys()] : ['memory', 'blob', 'cosmos', 'gateway'])('%s', (name) => {
  storageContractSuite({ test, storage: () => providers.get(name) })

  test('random calls follow a plain model of the status table', async () => {
    const storage = providers.get(name)
    const value = fc.dictionary(fc.string({ unit: 'binary' }), fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }))
    const names = fc.uniqueArray(fc.string({ unit: 'binary', maxLength: 6 }), { minLength: 2, maxLength: 2 })
    const calls = fc.array(fc.tuple(action, condition, fc.nat(1), value), { minLength: 15, maxLength: 25 })
    const property = fc.asyncProperty(names, calls, async (names, calls) => {
      const prefix = `contract-suite/${randomUUID()}/`
      const model = new Map()
      const retired = ['never-issued']
      for (const [action, condition, index, value] of calls) {
        const key = prefix + names[index]
        const before = model.get(key)
        const call = { action, expectedVersion: { current: before?.version, stale: retired.at(-1) }[condition] }
        const result = (await perform(storage, call, key, value)).get(key)
        expect(result.status).toBe(modelStatus(call, before?.version))
        if (action === 'read') expect(JSON.stringify(result.value)).toBe(before?.json)
        if (action === 'read' || result.status !== 'succeeded') {
          expect(result.version).toBe(before?.version)
          continue
        }
        if (before) retired.push(before.version)
        if (action === 'delete') model.delete(key)
        else model.set(key, { version: result.version, json: JSON.stringify(value) })
      }
      expect((await storage.list(prefix)).keys.sort()).toEqual([...model.keys()].sort())
      await storage.delete([...model.keys()])
    })
    await fc.assert(property, { seed: 3, numRuns: 8, endOnFailure: true })
  })

  test('a history of 32 clients on one key is linearizable', async () => {
    const storage = providers.get(name)
    const key = `contract-suite/${randomUUID()}`
    // Two changes in three carry a version, which keeps the search for an order small.
    const script = fc.array(fc.tuple(action, fc.nat(2)), { minLength: 6, maxLength: 6 })
    const history: Operation[] = []
    const written = new Map()
    const read = []
    let clock = 0
    let seen = 'never-issued'
    const clients = fc.sample(script, { seed: 7, numRuns: 32 }).map(async (steps) => {
      for (const [action, dice] of steps) {
        const call = { action, expectedVersion: dice > 0 && action !== 'createOnly' ? seen : undefined }
        const began = ++clock
        const { status, version, value } = (await perform(storage, call, key, { began })).get(key)
        history.push({ ...call, began, ended: ++clock, status, version })
        if (value) read.push({ version, value })
        else if (status === 'succeeded') written.set(version, { began })
        seen = version ?? seen
      }
    })
    await Promise.all(clients)
    await storage.delete([key])
    expect(new Set(history.map(({ status }) => status)).size).toBeGreaterThanOrEqual(3)
    for (const { version, value } of read) expect(value).toEqual(written.get(version))
    expect(isLinearizable(history)).toBe(true)
  })
})

test('the linearizability check rejects a lost update and a stale read', () => {
  const succeeded = (action, began, ended, version, expectedVersion?) =>
    ({ action, began, ended, version, expectedVersion, status: 'succeeded' }) as Operation
  const start = [succeeded('upsert', 1, 2, 'a'), succeeded('replace', 3, 6, 'b', 'a')]
  expect(isLinearizable([...start, succeeded('read', 4, 7, 'a')])).toBe(true)
  expect(isLinearizable([...start, succeeded('read', 7, 8, 'a')])).toBe(false)
  expect(isLinearizable([...start, succeeded('replace', 4, 5, 'c', 'a')])).toBe(false)
})

test('the suite fails a provider that ignores conditions', async () => {
  const careless = new MemoryStorage()
  careless.write = (changes) => MemoryStorage.prototype.write.call(careless, changes)
  const cases = new Map()
  storageContractSuite({ test: (name, run) => cases.set(name, run), storage: () => careless })
  await expect(cases.get('upsert of a present key with stale version gives conditionNotMet')()).rejects.toThrow('stale')
})
