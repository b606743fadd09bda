import { randomUUID } from 'node:crypto'
import { z } from 'zod'
import { defineAgent, workflow, type Flow } from '../../src'
import { testAgent } from '../../src/testing'
import { createWorld, gate, idOf } from '../engine/world'

const agentOf = (run: (flow: Flow, input) => unknown, inputSchema = z.any()) =>
  defineAgent({ workflows: { job: workflow({ inputSchema, run: (input, flow) => run(flow, input) }) } })

test('an input that is not JSON is the same in every run, and under a later schema', async () => {
  const seen = new Set<string>()
  const run = async (flow: Flow, { on, reference }) => {
    seen.add(`${on.getUTCFullYear()} ${reference}`)
    await flow.waitFor('a')
    await flow.waitFor('b')
  }
  const schema = z.object({ on: z.string().transform((on) => new Date(on)), reference: z.string().default(randomUUID) })
  const chat = testAgent(agentOf(run, schema))
  const { id } = await chat.tasks.start('job', { on: '2030-05-05' })
  await chat.tasks.signal(id, 'a')
  expect([...seen]).toEqual([expect.stringMatching(/^2030 \S{36}$/)])
  await chat.deploy(agentOf(run, schema.extend({ team: z.string() })))
  expect([(await chat.tasks.signal(id, 'b')).status, seen.size]).toEqual(['completed', 1])
})

test('an input of a class that cannot be stored is parsed again', async () => {
  class Money {
    constructor(readonly cents: number) {}
  }
  const schema = z.object({ price: z.number().transform((cents) => new Money(cents)) })
  const chat = testAgent(agentOf(async (flow, { price }) => (await flow.waitFor('a'), price instanceof Money), schema))
  const { id } = await chat.tasks.start('job', { price: 5 })
  expect((await chat.tasks.signal(id, 'a')).result).toBe(true)
})

test('an event reaches a wait whose name has spaces around it', async () => {
  const chat = testAgent(agentOf((flow, { order }) => flow.waitFor(`delivered ${order}`)))
  const { id } = await chat.tasks.start('job', { order: '17 ' })
  expect((await chat.tasks.signal(id, 'delivered 17 ', 'box')).result).toEqual({ value: 'box' })
})

test('a task that is woken by something that its own step set going does not count as inside that step', async () => {
  const shipped = gate()
  let delivered: Promise<unknown>
  const chat = testAgent(
    agentOf(async (flow) => {
      await flow.step('order', () => void (delivered = shipped.opened.then(() => chat.tasks.signal(flow.id, 'box'))))
      await flow.waitFor('box')
    }),
  )
  await chat.tasks.start('job', {})
  shipped.open()
  expect(await delivered!).toMatchObject({ status: 'completed' })
})

test('a build that lacks the undo of a completed step does not pass over it', async () => {
  const undone: string[] = []
  const build = (undo?: () => void) =>
    agentOf(async (flow) => {
      await flow.step('first', () => 1, { undo: () => void undone.push('first') })
      await flow.step('account', () => 2, { undo })
      await flow.waitFor('never')
    })
  const whole = build(() => void undone.push('account'))
  const chat = testAgent(whole)
  const { id } = await chat.tasks.start('job', {})
  await chat.deploy(build())
  expect(await chat.tasks.cancel(id)).toMatchObject({
    status: 'needsAttention',
    error: expect.stringMatching(/"account"/),
  })
  await chat.deploy(whole)
  await chat.advance({ minutes: 1 })
  expect([(await chat.tasks.get(id))!.status, undone]).toEqual(['cancelled', ['account', 'first']])
})

describe('a safe step whose answer was lost is unknown under a build in which it is not safe', () => {
  async function keysAfter(build: (charge: (via) => unknown) => object, begin: (world) => Promise<string>) {
    const keys: string[] = []
    const buildWith = (options: object) =>
      build((via) =>
        via.step(
          'charge',
          ({ idempotencyKey, outcomeUnknown }) => {
            if (keys.push(idempotencyKey) > 1) return 'charged'
            // The worker's time is up, so the next attempt falls to the next build.
            world.skip(20 * 60_000)
            engine = world.instance(buildWith({}))
            return outcomeUnknown()
          },
          options,
        ),
      )
    const world = createWorld(buildWith({ replay: 'safe' }))
    let { engine } = world
    const id = await begin(world)
    await world.pass(0, { wake: (message) => engine.wake(message) })
    expect(keys).toHaveLength(1)
    const [{ execution }] = await engine.threads.concerns(id)
    await engine.settle(id, { kind: 'call', executionId: execution.id, resolution: { retry: true } })
    await world.pass(0, engine)
    return keys
  }

  test('in a handler', async () => {
    const keys = await keysAfter(
      (charge) => ({ onMessage: charge }),
      async (world) => (await world.say('Go.', { runForMs: 0 }), idOf()),
    )
    expect(keys).toEqual([keys[0], keys[0]])
  })

  test('in a workflow', async () => {
    const keys = await keysAfter(
      (charge) => ({ workflows: agentOf(charge).workflows }),
      async (world) => (await world.engine.tasks.start('job', {}, { key: 'k' })).id,
    )
    expect(keys).toEqual([keys[0], keys[0]])
  })
})
