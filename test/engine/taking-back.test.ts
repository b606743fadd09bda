// An answer that is stopped or replaced: what it did is told, and what it had only asked for never happens.
import { z } from 'zod'
import { DeliveryError } from '../../src/engine/ports'
import { createWorld, idOf } from './world'

const bob = { id: 'bob', name: 'Bob' }
const usage = { inputTokens: 1, outputTokens: 1 }
const paying = (more = {}) => ({ inputSchema: z.object({}), timeoutSeconds: 5, execute: jest.fn(), ...more })
const withClerk = (pay) => ({
  instructions: 'clerk',
  agents: { clerk: { description: 'Helps.', instructions: 'pay', tools: { pay } } },
})

/** "go" makes an agent call the tool that its instructions name. */
async function callModel({ instructions: toolName, messages }) {
  if (messages.at(-1).content !== 'go') {
    return { message: { role: 'assistant', content: 'Fine.' }, text: 'Fine.', calls: [], usage }
  }
  const call = { toolName, input: { task: 'go' } }
  const message = { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', ...call }] }
  return { message, text: '', calls: [{ callId: 'c', ...call }], usage }
}

describe("a sub-agent's finished work is told", () => {
  const told = ['Stopped. "clerk" had already begun, and it completed.']

  test('after a stop', async () => {
    const pay = paying()
    const stopping = async (request) => {
      if (request.instructions === 'clerk' && pay.execute.mock.calls.length > 0) await world.engine.cancel(idOf())
      return callModel(request)
    }
    const world = createWorld(withClerk(pay), { callModel: stopping })
    await world.say('go')
    await world.pass()
    expect(world.texts()).toEqual(told)
  })

  test('after a Stop that only the delivery hears of', async () => {
    const world = createWorld(withClerk(paying()), { callModel })
    world.beforeSend = ({ text }) => {
      if (text === 'Fine.') throw new DeliveryError('stopped', 'Stop was pressed.')
    }
    await world.say('go')
    await world.pass()
    expect(world.texts()).toEqual(told)
  })

  test('when it is stopped while it waits for approval of more', async () => {
    const clerk = {
      description: 'Helps.',
      instructions: 'pay',
      tools: { pay: paying(), more: paying({ needsApproval: true }) },
    }
    const asksForMore = (request) =>
      request.instructions === 'pay' && request.messages.length === 3
        ? callModel({ instructions: 'more', messages: [{ content: 'go' }] })
        : callModel(request)
    const world = createWorld({ instructions: 'clerk', agents: { clerk } }, { callModel: asksForMore })
    await world.say('go')
    await world.pass()
    await world.engine.cancel(idOf(), { input: 1 })
    await world.pass(120_000)
    expect(world.cards()).toMatchObject([{ toolName: 'more' }])
    expect(world.texts()).toContain('Stopped. "pay" had already begun, and it completed.')
  })
})

describe('a message that replaces another', () => {
  // Only a caller's turn can be found by its key.
  const asCaller = { body: { text: 'go', meta: {} } }

  test("withdraws a sub-agent's request", async () => {
    const pay = paying({ needsApproval: true })
    const world = createWorld(withClerk(pay), { callModel })
    const { input: key } = await world.say('go', asCaller)
    await world.pass()
    const [{ threadId, executionId, requestedBy }] = world.cards()
    await world.say('never mind', { replaces: key })
    await world.pass()
    await world.engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: requestedBy })
    await world.pass()
    expect(pay.execute).not.toHaveBeenCalled()
  })

  test('withdraws a call that was approved while it waited', async () => {
    const pay = paying({ approvers: ['bob'] })
    const world = createWorld({ instructions: 'pay', tools: { pay } }, { callModel })
    await world.say('hello', { conversationId: 'his', user: bob })
    const { input: key } = await world.say('go', asCaller)
    const [{ executionId }] = world.cards()
    await world.say('never mind', { replaces: key, runForMs: 0 })
    await world.engine.settle(idOf(), { kind: 'approval', executionId, approved: true, by: bob })
    await world.pass(120_000)
    expect(pay.execute).not.toHaveBeenCalled()
    expect(await world.executions()).toMatchObject([{ status: 'failed' }])
  })

  test('repeats no effect unasked when further fragments interrupt it', async () => {
    const pay = paying()
    const world = createWorld({ instructions: 'pay', tools: { pay }, whenBusy: 'interrupt' }, { callModel })
    const { input: key } = await world.say('go', asCaller)
    await world.say('please', { replaces: key, runForMs: 0 })
    await world.say('now', { runForMs: 0 })
    await world.say('go', { runForMs: 0 })
    await world.pass(120_000)
    expect(pay.execute).toHaveBeenCalledTimes(1)
    expect(world.cards()).toMatchObject([{ repeatsUnknown: true }])
  })
})
