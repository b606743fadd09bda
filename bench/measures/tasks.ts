import pMap from 'p-map'
import { z } from 'zod'
import { workflow } from '../../src'
import { createEngine } from '../../src/engine/engine'
import type { WakeUp } from '../../src/engine/ports'
import type { StorageV2 } from '../../src/storage'
import { localRuntime } from '../rig/instance'
import { repeat, samplesOf } from '../rig/sampling'
import { round, type Measure } from '../table'

const WEEK = { days: 7 }

const job = workflow({
  inputSchema: z.object({ steps: z.int() }),
  async run({ steps }, flow) {
    for (let n = 0; n < steps; n++) await flow.step(`step ${n}`, () => ({ n }))
    await flow.waitFor('delivered', { timeout: WEEK })
  },
})

/**
 * Whether tasks that wait make other work dearer. It counts calls to storage in memory, which are the same for each
 * provider. The counts of one task are held by test/tasks/costs.test.ts.
 */
export const tasks: Measure = async function* () {
  const many = samplesOf(10_000, 200)
  const base = localRuntime({ STORAGE_PROVIDER: 'memory' })
  const stored = base.threadStorage
  let calls = 0
  const threadStorage: StorageV2 = {
    read: (keys, options) => ((calls += keys.length), stored.read(keys, options)),
    write: (changes, options) => ((calls += Object.keys(changes).length), stored.write(changes, options)),
    delete: (keys, options) => ((calls += keys.length), stored.delete(keys, options)),
    list: (prefix, options) => (calls++, stored.list(prefix, options)),
  }
  async function requests(action: () => Promise<unknown>) {
    const before = calls
    await action()
    return calls - before
  }
  // Only the wake-ups that are due at once reach the worker, so that counts do not depend on time.
  const due = new Map<string, WakeUp[]>()
  const queue = {
    async send(message: WakeUp, delaySeconds = 0) {
      if (delaySeconds === 0) due.set(message.threadId, [...(due.get(message.threadId) ?? []), message])
    },
  }
  const coldInstance = () =>
    createEngine({
      ...base,
      leaseSeconds: base.settings.turnLeaseSeconds,
      journalRetentionDays: base.settings.journalRetentionDays,
      threadStorage,
      queue,
      agent: { workflows: { job } },
    })
  const engine = coldInstance()

  async function work(id: string, on = engine) {
    for (let message; (message = due.get(id)?.shift());) await on.wake(message)
  }
  async function begin(n: number) {
    const { id } = await engine.tasks.start('job', { steps: 1 }, { key: `task ${n}` })
    await work(id)
    return id
  }
  async function finish(id: string, on = coldInstance()) {
    await on.tasks.signal(id, 'delivered')
    await work(id, on)
    const { status } = await on.tasks.get(id)
    if (status !== 'completed') throw new Error(`A task is ${status} after its event.`)
  }
  async function costs(id: string) {
    return {
      'the timer of each minute': await requests(() => coldInstance().tick()),
      cleanup: await requests(() => coldInstance().cleanup()),
      'a page of 50 waiting tasks': await requests(() => coldInstance().tasks.list({ status: 'waiting' })),
      'an event that ends one task': await requests(() => finish(id)),
    }
  }

  const first = await repeat(60, begin)
  // An app's first cleanup looks at every thread.
  await engine.cleanup()
  const few = await costs(first[0])

  const rest = Array.from({ length: many - 59 }, (_, n) => 60 + n)
  const total = await requests(() => pMap(rest, begin, { concurrency: 32 }))
  const name = `${many.toLocaleString('en')} waiting tasks`
  yield {
    measure: `${name}: starting them, each with one step`,
    figure: `${round(total / rest.length, 1)} requests each`,
  }
  for (const [what, count] of Object.entries(await costs(first[1]))) {
    yield { measure: `– requests of ${what}`, figure: `${count} (${few[what]} with 60 tasks)` }
  }
}
