import { metrics } from '@opentelemetry/api'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { waitFor } from '../support/wait-for'
import { createWorld, gate } from './world'

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

test('a takeover, an unknown execution and a lost race are each counted once', async () => {
  const reader = new Reader()
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))
  const stall = gate()
  const world = createWorld({ onMessage: (turn) => turn.step('pay', () => stall.opened, { timeoutSeconds: 300 }) })
  const first = world.say('pay')
  await waitFor(async () => (await world.executions()).length > 0)
  await world.pass(31_000, world.instance())
  stall.open()
  await first

  const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics
  const counted = scope.metrics.map(({ descriptor, dataPoints }) => [descriptor.name, dataPoints[0].value])
  expect(Object.fromEntries(counted)).toMatchObject({
    'turnkeep.takeovers': 1,
    'turnkeep.conflicts': 1,
    'turnkeep.executions.unknown': 1,
    'turnkeep.turn.duration': { count: 1 },
  })
})
