import pMap from 'p-map'
import { Records } from '../../src/record/commits/records'
import { systemClock } from '../../src/record/ports'
import { BlobStorage, MemoryStorage } from '../../src/storage'
import { ToolExecutionStore } from '../../src/threads/stores/execution-store'
import { MessageStore } from '../../src/threads/stores/message-store'
import { Threads } from '../../src/threads/threads'
import { startAzurite } from '../support/emulators'

// SCALE_ON=blob runs it on Azurite, which takes minutes, and prints what it counted.
const onBlob = process.env.SCALE_ON === 'blob'

// A page also reads the threads of the ten minutes before its last. test/threads/finding.test.ts bounds that.
const APART_MS = 15 * 60_000
const START = Date.UTC(2026, 0)

/** Counts what Blob Storage and Cosmos DB charge for: a request for each key, and one for each page of a list. */
function counted(storage) {
  const meter = { requests: 0, storage: undefined }
  meter.storage = new Proxy(storage, {
    get(target, name) {
      if (typeof target[name] !== 'function') return target[name]
      return (...args) => {
        meter.requests += name === 'list' ? 1 : Object.keys(args[0] ?? {}).length
        return target[name](...args)
      }
    },
  })
  return meter
}

async function addThreads(storage, from: number, to: number) {
  const add = (n: number) => {
    const records = new Records(storage, { clock: { ...systemClock, now: () => START + n * APART_MS } })
    return n < 60
      ? new ToolExecutionStore(records).record(`t${n}`, { toolName: 'pay', input: { n }, status: 'unknown' })
      : new MessageStore(records).append(`t${n}`, [{ role: 'user', content: 'hello' }])
  }
  await pMap(Array.from({ length: to - from }), (_, n) => add(from + n), { concurrency: 16 })
}

/** The first two pages of each list, as the console asks for them, on an instance that has cached nothing. */
async function pageCosts(storage) {
  const costs = []
  for (const list of ['list', 'attention']) {
    let cursor
    for (const page of [1, 2]) {
      const meter = counted(storage)
      const began = performance.now()
      const found = await new Threads(new Records(meter.storage), () => ({}))[list]({ limit: 25, cursor })
      if (onBlob) console.log(`${list}, page ${page}: ${meter.requests} requests, ${performance.now() - began} ms`)
      expect(found.items).toHaveLength(25)
      cursor = found.cursor
      costs.push(meter.requests)
    }
  }
  return costs
}

test(
  'a page of threads, or of those that need attention, costs the same at 10,000 threads as at 100',
  async () => {
    const azurite = onBlob ? await startAzurite() : undefined
    const storage = azurite
      ? new BlobStorage({ container: 'threads', connectionString: azurite.connectionString, createIfMissing: true })
      : new MemoryStorage()
    try {
      await addThreads(storage, 0, 100)
      expect(await pageCosts(storage)).toEqual([26, 26, 26, 26])
      await addThreads(storage, 100, 10_000)
      expect(await pageCosts(storage)).toEqual([26, 26, 26, 26])
    } finally {
      await azurite?.stop()
    }
  },
  onBlob ? 1_800_000 : 180_000,
)
