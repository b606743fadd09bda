import { z } from 'zod'
import { DeliveryError } from '../../src/engine/ports'
import { createWorld } from '../engine/world'
import { startModelServer } from '../support/model-server'

test('a chat that is throttled holds up no other, and its own cards keep their order', async () => {
  const model = await startModelServer()
  const pay = { inputSchema: z.object({ n: z.number() }), approvers: ['bob'], execute: () => 'paid' }
  const world = createWorld({ tools: { pay } }, { model })
  await world.say('hello', { conversationId: 'bob', user: { id: 'bob' } })
  world.beforeSend = (_reply, { to }) => {
    if (to === 'bob') throw new DeliveryError('retry', 'The channel answered 429.', 60_000)
  }
  for (const text of ['pay {"n":1}', 'pay {"n":2}', 'hello again']) await world.say(text)
  expect(world.texts()).toHaveLength(3)
  expect(world.cards()).toEqual([])

  world.beforeSend = () => undefined
  await world.pass(65_000)
  expect(world.cards()).toMatchObject([1, 2].map((n) => ({ to: 'bob', input: { n } })))
  await model.stop()
})
