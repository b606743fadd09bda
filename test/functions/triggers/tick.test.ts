import { metrics } from '@opentelemetry/api'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { StorageQueue } from '../../../src/functions/clients/storage-queue'
import { storageWakeQueue } from '../../../src/functions/clients/wake-queue'
import { handle } from '../../../src/functions/triggers/tick'
import { createWorld } from '../../engine/world'
import { azuriteConnectionString, startAzurite } from '../../support/emulators'

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

let azurite
beforeAll(async () => void (azurite = await startAzurite()))
afterAll(() => azurite.stop())

test('with no worker, the tick shows how long the oldest work has waited', async () => {
  const reader = new Reader()
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))
  const account = { connectionString: azuriteConnectionString(azurite) }
  const [wakeups, poison] = ['wakeups', 'poison'].map((name) => new StorageQueue(name, account, undefined))
  const [queue, log] = [storageWakeQueue(wakeups), jest.fn()]
  const world = createWorld({}, { queue })
  const tick = () => handle({ engine: world.engine, storageQueues: { wakeups, poison }, queue, log })

  await tick()
  expect(log.mock.calls).toEqual([['info', 'tick.finished', {}]])
  log.mockClear()

  world.skip(-180_000)
  await world.say('hi', { runForMs: 0 })
  await tick()
  const [[level, event, { ageSeconds }]] = log.mock.calls
  expect([level, event, ageSeconds >= 180]).toEqual(['warn', 'work.late', true])
  const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics
  const age = scope.metrics.find(({ descriptor }) => descriptor.name === 'turnkeep.work.oldest_age')
  expect(Math.round(age.dataPoints[0].value.max)).toBe(ageSeconds)
})
