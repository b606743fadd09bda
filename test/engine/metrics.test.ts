import { metrics } from '@opentelemetry/api'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { waitFor } from '../support/wait-for'
import { createFleet, MINUTE, refusal } from './fleet'
import { createWorld, gate } from './world'

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

let reader
beforeEach(() => {
  reader = new Reader()
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))
})
afterEach(() => metrics.disable())

test('a takeover, an unknown execution and a lost race are each counted once', async () => {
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

test('a hold is counted once, by its reason, and its age is recorded at each look', async () => {
  const fleet = createFleet()
  fleet.model = () => refusal(503)
  fleet.say('hi')
  await fleet.pass(10 * MINUTE)

  const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics
  const pointsOf = (name) => scope.metrics.find(({ descriptor }) => descriptor.name === name).dataPoints
  expect(pointsOf('turnkeep.holds')).toMatchObject([{ attributes: { reason: 'model' }, value: 1 }])
  const [age] = pointsOf('turnkeep.hold.age')
  expect(age).toMatchObject({ attributes: { reason: 'model' }, value: { min: 0 } })
  expect(age.value.max).toBeGreaterThan(480)
  expect(age.value.max).toBeLessThanOrEqual(600)
})
