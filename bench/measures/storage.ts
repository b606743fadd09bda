import { openBareStore } from '../apps/bare-store.cjs'
import { interleaved, samplesOf } from '../rig/sampling'
import { ANSWER, QUESTION, type Stack } from '../rig/stack'
import { ratioRow, type Measure } from '../table'

const value = { messages: Array(5).fill({ question: QUESTION, answer: ANSWER }) }

/** The compiled provider, behind the bare store's interface. */
function openStorageV2(provider: Stack['provider'], settings: Record<string, string>) {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { BlobStorage, CosmosStorage } = require('../../dist/storage')
  const common = { container: 'measured', createIfMissing: true }
  const storage =
    provider === 'blob'
      ? new BlobStorage({ ...common, connectionString: settings.AzureWebJobsStorage })
      : new CosmosStorage({ ...common, database: 'v2', endpoint: settings.COSMOS_ENDPOINT, key: settings.COSMOS_KEY })
  const succeeded = (results, key: string) => (results.assertSucceeded(), results.get(key))
  return {
    read: async (key: string) => succeeded(await storage.read([key]), key).value,
    write: async (key: string, item: object, expectedVersion?: string) =>
      succeeded(await storage.write({ [key]: item }, { expectedVersion }), key).version,
    delete: async (key: string, expectedVersion?: string) =>
      succeeded(await storage.delete([key], { expectedVersion }), key),
  }
}

type Store = ReturnType<typeof openStorageV2>

/** Each finds the item there, at that version. */
const calls: Record<string, (store: Store, version: string) => Promise<unknown>> = {
  read: (store) => store.read('item'),
  write: (store) => store.write('item', value),
  'write at a version': (store, version) => store.write('item', value, version),
  'delete at a version': (store, version) => store.delete('item', version),
  delete: (store) => store.delete('item'),
}

/** For each call, our median time and the bare SDK's. */
async function timeCalls({ provider }: Stack, settings: Record<string, string>, warmUp: number, samples: number) {
  const bare = openBareStore(settings, 'bare')
  await bare.create()
  const stores: Store[] = [openStorageV2(provider, settings), bare]
  const times: [name: string, ours: number, floor: number][] = []
  for (const [name, call] of Object.entries(calls)) {
    const contenders = stores.map((store) => async () => {
      const version = await store.write('item', value)
      const startedAt = performance.now()
      await call(store, version)
      return performance.now() - startedAt
    })
    await interleaved(warmUp, contenders)
    const [ours, floor] = await interleaved(samples, contenders)
    times.push([name, ours, floor])
  }
  return times
}

export const storage: Measure = async (stack) => {
  stack.setLatency(10)
  return (await timeCalls(stack, stack.settings, 5, samplesOf(40, 10))).map(([name, ours, floor], index) => {
    const measure = index === 0 ? `Storage V2 against the bare SDK: ${name}` : `– ${name}`
    return ratioRow(measure, ours / floor, 1.1, `${ours.toFixed(1)} : ${floor.toFixed(1)} ms`)
  })
}
