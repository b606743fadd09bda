import { burstRequests } from '../../bench/measures/burst'
import { bytesAround } from '../../bench/measures/bytes'
import { cleanupRequests } from '../../bench/measures/cleanup'
import { countRequests } from '../../bench/measures/requests'
import { countTrips } from '../../bench/measures/trips'
import { providers, startStack } from '../../bench/rig/stack'

// The lower bounds are what the design needs, so that a count which has stopped counting fails too.
function expectBetween(value, least, most) {
  expect(value).toBeGreaterThanOrEqual(least)
  expect(value).toBeLessThanOrEqual(most)
}

describe.each(providers)('on %s', (provider) => {
  let stack
  beforeAll(async () => {
    stack = await startStack(provider)
  })
  afterAll(() => stack.stop())

  test('a plain turn, a tool step and a hand-over keep to their requests', async () => {
    const { plain, first, toolStep, handOver } = await countRequests(stack, 6)
    expectBetween(plain.writes, 3, 10 / 3)
    expectBetween(first.writes, 5, 7)
    expect(plain).toMatchObject({ reads: 0, messages: 1 })
    // Two commits, and the segments that the step's records fill.
    expectBetween(toolStep.writes, 2, 2.1)
    expect(toolStep).toMatchObject({ reads: 0, messages: 0 })
    // The worker reads the head for its own wake-up, and for the request's, which could not be deleted.
    expect(handOver).toEqual({ writes: 1, reads: 2, messages: 1 })
  })

  test('a reply waits for two round trips, three after another instance, or five on an instance that is new to a long thread', async () => {
    const { warm, stale, cold } = await countTrips(stack, 300, 2)
    expect({ warm, stale }).toEqual({ warm: 2, stale: 3 })
    expectBetween(cold, 3, 5)
  })

  test('a turn writes at most 13 KB at turn 200, and 16 KB at turn 2,000', async () => {
    const [early, late] = [await bytesAround(stack, 200, 12), await bytesAround(stack, 2000, 12)]
    expectBetween(early, 3000, 13_000)
    expectBetween(late, 3000, Math.min(16_000, early * 1.2))
  })

  test('the requests of a burst grow in proportion to it', async () => {
    const few = await burstRequests(stack, 10)
    expectBetween(await burstRequests(stack, 100), 200, few * 12)
  })

  test('cleanup does not pay for idle threads', async () => {
    const { few, many } = await cleanupRequests(stack, 5)
    expectBetween(many, 15, few * 1.1)
  })
})
