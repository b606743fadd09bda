import { z } from 'zod'
import { createWorld, DAY, idOf } from '../engine/world'

const usage = { inputTokens: 1, outputTokens: 1 }

/** An agent calls the tool that its instructions name, and otherwise tells how many messages it was given. */
async function callModel({ instructions: toolName, messages }) {
  const { role, content } = messages.at(-1)
  if (role === 'user' && !content.startsWith('[Turnkeep]')) {
    const call = { toolName, input: { task: 'the task' } }
    const message = { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', ...call }] }
    return { message, text: '', calls: [{ callId: 'c', ...call }], usage }
  }
  const text = JSON.stringify(content).includes('paid at last') ? 'paid at last' : 'not yet'
  return { message: { role: 'assistant', content: text }, text, calls: [], usage }
}

const endings = {
  'an unknown call': (_input, { outcomeUnknown }) => Promise.reject(outcomeUnknown('The line broke.')),
  'an overdue operation': (_input, { inProgress }) => inProgress({}, { dueInSeconds: 60 }),
}

async function begin(execute, depth, conversation = {}) {
  let agent: object = { instructions: 'pay', tools: { pay: { inputSchema: z.object({}), execute, timeoutSeconds: 5 } } }
  for (let n = 0; n < depth; n++)
    agent = { instructions: 'clerk', agents: { clerk: { description: 'Helps.', timeoutSeconds: 1, ...agent } } }
  const world = createWorld(agent, { callModel, threadRetentionDays: 10 })
  await world.say('go', { conversation: { ...world.submission('').conversation, ...conversation } })
  await world.pass(120_000)
  let threadId = idOf()
  for (let n = 0; n < depth; n++) threadId = (await world.stores.executions.list(threadId))[0].childThreadId
  const [{ operationId }] = await world.stores.executions.list(threadId)
  const cleanUpAfter = (days) => world.pass(days * DAY).then(() => world.engine.cleanup())
  const finish = () => world.engine.completeOperation(operationId, { result: 'paid at last' })
  return { world, threadId, cleanUpAfter, finish }
}

describe.each(Object.entries(endings))('retention passes over %s', (_name, execute) => {
  test.each([0, 1, 2])('%i sub-agents deep: the late result arrives, and then the thread goes', async (depth) => {
    const { world, threadId, cleanUpAfter, finish } = await begin(execute, depth)
    for (const days of [11, 31, 2]) expect(await cleanUpAfter(days)).toMatchObject({ threads: 0, failures: 0 })
    if (depth > 0) expect((await world.stores.messages.getHistory(threadId))[0].content).toBe('the task')

    await finish()
    await world.pass(120_000)
    expect(world.texts().at(-1)).toBe('paid at last')
    await cleanUpAfter(11)
    for (const id of [idOf(), threadId]) expect(await world.engine.threads.get(id)).toBeUndefined()
  })

  test.each([1, 2])('%i sub-agents deep, though the call above it was stopped', async (depth) => {
    const { world, cleanUpAfter, finish } = await begin(execute, depth)
    expect(await world.engine.cancel(idOf(), { input: 1 })).toBe(true)
    await cleanUpAfter(11)
    expect(await world.engine.threads.get(idOf())).toBeDefined()
    expect(await finish()).toMatchObject({ changed: true })
  })
})

test("a temporary thread outlasts its stopped sub-agent's unknown call", async () => {
  const { world, finish } = await begin(endings['an unknown call'], 1, { temporary: true })
  await world.engine.cancel(idOf(), { input: 1 })
  await world.pass(3_600_000)
  expect(await finish()).toMatchObject({ changed: true })
  await world.pass(3_600_000)
  expect(await world.engine.threads.get(idOf())).toBeUndefined()
})
