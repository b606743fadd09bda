import { scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'
import { gate } from './world'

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
  expect(JSON.stringify(await chat.history())).not.toContain('withdrawn')
})
