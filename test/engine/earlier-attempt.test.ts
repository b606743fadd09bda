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
