import { setTimeout as sleep } from 'node:timers/promises'
import { scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'
import { inputKey } from '../../src/record/names'
import fixture from '../fixtures/format/1.json'
import { waitFor } from '../support/wait-for'
import { callModel, agent as formatAgent } from '../threads/format-agent'
import { createWorld, gate, idOf } from './world'

const inputSchema = z.object({})
const payOnce = () => scriptedModel(({ messages }) => (messages.length === 1 ? { tool: 'pay' } : 'Noted.'))

test.each([
  ['left out', () => ({ beforeTurn: () => ({ activeTools: [] }) })],
  ['removed', () => ({ tools: {} })],
  ['made to need approval', (pay) => ({ tools: { pay: { ...pay, needsApproval: true } } })],
])('a safe call that lost its worker and was then %s is unknown', async (_name, change) => {
  const paid = gate()
  const pay = { inputSchema, replay: 'safe' as const, execute: jest.fn(() => (paid.open(), gate().opened)) }
  const model = payOnce()
  const chat = testAgent({ tools: { pay } }, { model })
  const saying = chat.say('pay')
  await paid.opened
  await Promise.all([saying, chat.deploy({ tools: { pay }, ...change(pay) }), chat.advance({ minutes: 3 })])
  expect(await chat.executions()).toMatchObject([{ status: 'unknown' }])
  expect(JSON.stringify(model.prompts.at(-1))).toContain('may or may not')
  expect(pay.execute).toHaveBeenCalledTimes(1)
})

test('a call that only waited for a sign-in before it was left out did not run', async () => {
  const tools = { pay: { inputSchema, replay: 'safe' as const, execute: (_input, { getToken }) => getToken('bank') } }
  const chat = testAgent({ tools }, { model: payOnce() })
  await chat.say('pay')
  await chat.deploy({ tools, beforeTurn: () => ({ activeTools: [] }) })
  await chat.signIn('bank')
  expect(await chat.executions()).toMatchObject([{ status: 'failed', error: expect.stringContaining('did not run') }])
})

test('a safe call that kills every worker is unknown, and another like it needs approval', async () => {
  const execute = jest.fn(() => (void chat.deploy(agent), gate().opened))
  const agent = { tools: { pay: { inputSchema, replay: 'safe' as const, execute } } }
  const model = scriptedModel(({ messages }) => (messages.at(-1).role === 'user' ? { tool: 'pay' } : 'Noted.'))
  const chat = testAgent(agent, { model })
  await Promise.all([chat.say('pay'), chat.advance({ minutes: 5 })])
  expect(chat.replies).toEqual([expect.stringContaining('"pay" may have taken effect')])
  await chat.say('pay')
  expect(await chat.executions()).toMatchObject([{ status: 'unknown' }, { status: 'awaitingApproval' }])
})

test('a safe call that lost its worker, and then waited in vain for a sign-in, is unknown', async () => {
  const paid = gate()
  const execute = jest.fn((_input, { getToken }) => getToken('bank'))
  execute.mockImplementationOnce(() => (paid.open(), gate().opened))
  const agent = { tools: { pay: { inputSchema, replay: 'safe' as const, execute } } }
  const chat = testAgent(agent, { model: payOnce() })
  const saying = chat.say('pay')
  await paid.opened
  await Promise.all([saying, chat.deploy(agent), chat.advance({ minutes: 20 })])
  expect(chat.replies).toContainEqual({ type: 'signIn', connection: 'bank' })
  expect(await chat.executions()).toMatchObject([{ status: 'unknown' }])
})

test('a safe step that lost its worker, and that its handler never reaches again, is unknown', async () => {
  const paid = gate()
  const chat = testAgent({
    onMessage: (turn) => turn.step('pay', () => (paid.open(), gate().opened), { replay: 'safe' }),
  })
  const saying = chat.say('pay')
  await paid.opened
  await Promise.all([
    saying,
    chat.deploy({ onMessage: () => Promise.reject(new Error('No.')) }),
    chat.advance({ minutes: 3 }),
  ])
  expect(await chat.executions()).toMatchObject([{ status: 'unknown' }])
  expect(chat.replies).toEqual([expect.stringContaining('"pay" may have taken effect')])
})

test('a stop does not say that it did not run while it waits for that sign-in', async () => {
  const [paid, asked] = [gate(), gate()]
  const execute = jest.fn((_input, { getToken }) => getToken('bank'))
  execute.mockImplementationOnce(() => (paid.open(), gate().opened))
  const agent = { tools: { pay: { inputSchema, replay: 'safe' as const, execute } } }
  const model = scriptedModel(({ messages }) =>
    messages.length === 1 ? { tool: 'pay' } : (asked.open(), gate().opened),
  )
  const chat = testAgent(agent, { model })
  const saying = chat.say('pay')
  await paid.opened
  const goingOn = [saying, chat.deploy(agent), chat.advance({ minutes: 1 })]
  await asked.opened
  await Promise.all([chat.stop(), ...goingOn])
  expect(chat.replies).toEqual([expect.stringContaining('I do not know whether it took effect')])
  const history = JSON.stringify(await chat.history())
  expect(history).toContain('may or may not have taken effect: pay')
  expect(history).not.toContain('withdrawn')
})

test('a turn that fails during that wait tells of it, and another call like it needs approval', async () => {
  const paid = gate()
  const execute = jest.fn((_input, { getToken }) => getToken('bank'))
  execute.mockImplementationOnce(() => (paid.open(), gate().opened))
  const agent = { tools: { pay: { inputSchema, replay: 'safe' as const, execute } } }
  let otherwise = { status: 503, retryAfterSeconds: 86_400 } as { status: number } | string
  const model = scriptedModel(({ messages }) => (messages.at(-1).role === 'user' ? { tool: 'pay' } : otherwise))
  const chat = testAgent(agent, { model })
  const saying = chat.say('pay')
  await paid.opened
  await Promise.all([saying, chat.deploy(agent), chat.advance({ minutes: 5 })])
  expect(chat.replies).toContainEqual(expect.stringContaining('"pay" may have taken effect'))
  otherwise = 'Noted.'
  await chat.say('pay')
  expect(await chat.executions()).toMatchObject([{ status: 'waiting' }, { status: 'awaitingApproval' }])
})

test.each([
  ['is stopped and never ends', (chat) => Promise.all([chat.stop(), chat.advance({ minutes: 2 })])],
  ['times out', (chat) => chat.advance({ minutes: 4 })],
])('a safe call whose replay %s is unknown, and another like it needs approval', async (_name, end) => {
  const attempts = [gate(), gate()]
  const execute = jest.fn(() => (attempts[execute.mock.calls.length - 1]?.open(), gate().opened))
  const agent = { tools: { pay: { inputSchema, replay: 'safe' as const, execute } } }
  const model = scriptedModel(({ messages }) =>
    JSON.stringify(messages.at(-1).content).includes('"please"') ? { tool: 'pay' } : 'Noted.',
  )
  const chat = testAgent(agent, { model })
  const saying = chat.say('please')
  await attempts[0].opened
  const goingOn = [saying, chat.deploy(agent), chat.advance({ seconds: 20 })]
  await attempts[1].opened
  await Promise.all([end(chat), ...goingOn])
  await chat.say('please')
  expect(await chat.executions()).toMatchObject([{ status: 'unknown' }, { status: 'awaitingApproval' }])
})

test("an operator's retry that lost its worker, and then finds no sign-in, stays unknown", async () => {
  const [began, stall] = [gate(), gate()]
  const execute = jest.fn((_input, { getToken }) => (began.open(), stall.opened.then(() => getToken('bank'))))
  execute.mockRejectedValueOnce(new TypeError('fetch failed', { cause: { code: 'ECONNRESET' } }))
  const channel = { render: async () => [], signIn: async () => ({ card: {} }) }
  const world = createWorld({ tools: { ask: { inputSchema, execute } } }, { channel, callModel })
  await world.say('ask')
  const [{ id }] = await world.executions()
  await world.engine.settle(idOf(), { kind: 'call', executionId: id, resolution: { retry: true } })
  const working = world.engine.wake({ threadId: idOf() })
  await began.opened
  await world.pass(45_000, world.instance())
  await (stall.open(), working)
  expect(await world.executions()).toMatchObject([{ status: 'unknown', resolvedBy: 'lateResult' }])
})

test('a safe call that release 1 was about to run again is unknown if its tool is gone', async () => {
  const items = structuredClone(fixture.items)
  const call = items[`heads/${idOf()}`].executions.find(({ status }) => status === 'inFlight')
  Object.assign(call, { status: 'pending', run: { ...call.run, replay: 'safe' } })
  const world = createWorld({ types: formatAgent.types }, { callModel })
  world.skip(fixture.now - Date.now())
  await world.threadStorage.write(items)
  await world.enqueue(fixture.wakeUp, 0)
  await world.pass(300_000)
  expect(await world.executions()).toContainEqual(expect.objectContaining({ id: call.id, status: 'unknown' }))
})

/** The first attempt at `pay` loses its worker. Gives the chat once `replay` has been called. */
async function replayed(
  replay,
  agentWith = (execute) => ({ tools: { pay: { inputSchema, replay: 'safe', execute } } }),
) {
  const [first, second] = [gate(), gate()]
  const execute = jest.fn(() => (second.open(), replay()))
  execute.mockImplementationOnce(() => (first.open(), gate().opened))
  const agent = agentWith(execute) as never
  const chat = testAgent(agent, { model: payOnce() })
  const saying = chat.say('pay')
  await first.opened
  const goingOn = Promise.all([saying, chat.deploy(agent), chat.advance({ seconds: 20 })])
  await second.opened
  return { chat, goingOn }
}

describe.each([
  ['call', undefined],
  ['step', (pay) => ({ onMessage: (turn) => turn.step('pay', pay, { replay: 'safe' }) })],
])('the replay of a safe %s', (_kind, agentWith) => {
  test.each([
    ['a broken connection', 'unknown', new TypeError('fetch failed', { cause: { code: 'ECONNRESET' } })],
    ['a refused connection', 'unknown', new TypeError('fetch failed', { cause: { syscall: 'connect' } })],
    ['an answer', 'unknown', new Error('The card was declined.')],
  ])('that throws %s is %s', async (_name, status, error) => {
    const { chat, goingOn } = await replayed(() => Promise.reject(error), agentWith)
    await goingOn
    expect(await chat.executions()).toMatchObject([{ status }])
  })

  test('that was stopped is settled by its own result', async () => {
    const answer = gate()
    const { chat, goingOn } = await replayed(() => answer.opened, agentWith)
    await Promise.all([chat.stop(), goingOn, sleep(50).then(() => answer.open('paid'))])
    expect(await chat.executions()).toMatchObject([{ status: 'completed', result: 'paid' }])
  })
})

test('a message that is sent again while its safe step has no worker finds that step unknown', async () => {
  const [began, stall] = [gate(), gate()]
  const pay = jest.fn(() => (began.open(), stall.opened))
  const world = createWorld({ onMessage: (turn) => turn.step('pay', pay, { replay: 'safe' }) })
  const saying = world.say('pay', { id: 'first', body: { text: 'pay', meta: 'of the API' } })
  await began.opened
  const engine = world.instance()
  await world.say('pay', { id: 'again', replaces: inputKey('first'), engine, runForMs: 0 })
  pay.mockImplementation(async () => 'paid twice')
  await world.pass(45_000, engine)
  expect([pay.mock.calls.length, await world.executions()]).toMatchObject([1, [{ status: 'unknown' }]])
  await (stall.open(), saying)
})

test("an operator's retry outlives a stop of its turn, and the model is not told that the call failed", async () => {
  const [began, slow] = [gate(), gate()]
  const execute = jest.fn(() => 'paid').mockImplementationOnce((_input, { outcomeUnknown }) => outcomeUnknown())
  const tools = { pay: { inputSchema, execute }, slow: { inputSchema, execute: () => (began.open(), slow.opened) } }
  const calls = ['pay', 'slow'].map((toolName) => ({ callId: toolName, toolName, input: {} }))
  const content = calls.map(({ callId, ...call }) => ({ type: 'tool-call', toolCallId: callId, ...call }))
  const both = async (request) => ({ ...(await callModel(request)), message: { role: 'assistant', content }, calls })
  const world = createWorld({ tools }, { callModel: jest.fn(callModel).mockImplementationOnce(both) })
  const saying = world.say('go')
  await began.opened
  await waitFor(async () => (await world.executions())[0].status === 'unknown')
  await world.engine.settle(idOf(), {
    kind: 'call',
    executionId: (await world.executions())[0].id,
    resolution: { retry: true },
  })
  await world.engine.cancel(idOf(), { input: 1 })
  await (slow.open('done'), saying)
  await world.pass(1000)
  expect(await world.executions()).toMatchObject([{ status: 'completed', result: 'paid' }, { status: 'completed' }])
  expect(JSON.stringify(await world.history())).not.toContain('failed')
})
