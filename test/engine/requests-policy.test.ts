import { z } from 'zod'
import { defineAgent, tool } from '../../src'
import { scriptedModel, testAgent } from '../../src/testing'

test('`beforeTool` judges an edited input too', async () => {
  const bought = []
  const inputSchema = z.object({ cents: z.int() })
  const buy = tool({ inputSchema, approvalEditable: ['cents'], execute: ({ cents }) => bought.push(cents) })
  const beforeTool = ({ input }) => (input.cents > 10_000 ? { deny: 'Too much.' } : undefined)
  const model = scriptedModel([{ tool: 'buy', input: { cents: 9000 } }, 'Asked.', 'Refused.'])
  const chat = testAgent(defineAgent({ tools: { buy }, beforeTool }), { model })
  await chat.say('Buy it.')
  await chat.approve({ input: { cents: 50_000 } })
  expect([bought, (await chat.executions())[0].error]).toEqual([[], expect.stringContaining('Too much.')])
})
