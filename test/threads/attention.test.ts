import { tool } from 'turnkeep'
import { z } from 'zod'
import { DeliveryError } from '../../src/engine/ports'
import { createWorld, idOf } from '../engine/world'
import { startModelServer } from '../support/model-server'

class Money {}
const types = { money: { is: (value) => value instanceof Money, encode: () => 0, decode: () => new Money() } }
const onMessage = (turn) => {
  turn.state[turn.text] = turn.text === 'money' ? new Money() : true
  turn.reply('ok')
}

async function blockedAfter(...texts: string[]) {
  const world = createWorld({ types, onMessage })
  for (const text of texts) await world.say(text)
  const older = world.instance({ onMessage })
  await world.say('waits', { engine: older })
  await world.pass(600_000, older)
  return { world, older, concern: (await older.threads.concerns(idOf()))[0] }
}

test('a roll back reaches past every checkpoint that holds the type, and then lets the thread go on', async () => {
  const { world, older, concern } = await blockedAfter('a', 'money', 'b')
  expect(concern).toMatchObject({ heldBy: ['checkpoint'], repairs: { rollBack: { deletes: ['3', '2'], to: '1' } } })
  for (const id of ['3', '2']) await older.threads.deleteCheckpoint(idOf(), id)
  await older.settle(idOf(), { kind: 'resume' })
  await world.pass(1000, older)
  expect((await older.threads.checkpoints(idOf())).items.at(-1).state).toEqual({ a: true, waits: true })
})

test('no roll back is named where no checkpoint is healthy, and no repair by a build that has the type', async () => {
  const { world, concern } = await blockedAfter('money', 'a')
  expect(concern).toHaveProperty('repairs', { resetState: true })
  const [mended] = await world.engine.threads.concerns(idOf())
  expect(mended).toHaveProperty('heldBy', [])
  expect(mended).toHaveProperty('repairs', {})
})

test('attention is ordered by urgency and then by age, from page to page', async () => {
  const model = await startModelServer()
  try {
    const grant = tool({ inputSchema: z.object({}), needsApproval: true, execute: () => 'done' })
    const world = createWorld({ tools: { grant } }, { model })
    world.beforeSend = (_reply, { to }) => {
      if (to.startsWith('lost')) throw new DeliveryError('refused', 'No.')
    }
    for (const conversationId of ['asks 1', 'lost 1', 'asks 2', 'lost 2', 'asks 3', 'lost 3']) {
      await world.say(conversationId.startsWith('asks') ? 'grant {}' : 'hello', { conversationId })
      await world.pass(60_000)
    }
    const found = []
    let cursor
    do {
      const page = await world.engine.threads.attention({ limit: 2, cursor })
      found.push(...page.items)
      cursor = page.cursor
    } while (cursor)
    const ids = found.map(({ thread }) => thread.conversationId)
    expect(ids).toEqual(['lost 1', 'lost 2', 'lost 3', 'asks 1', 'asks 2', 'asks 3'])
    expect(found[0].concerns).toMatchObject([{ text: 'Echo: hello' }])
  } finally {
    await model.stop()
  }
})
