// Hooks, quorums, groups and sub-agents, in the combinations that a payments team meets.
import { defineAgent, tool } from 'turnkeep'
import { scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'

const model = () =>
  scriptedModel(({ messages, text, tools }) =>
    messages.at(-1).role === 'user' && text.endsWith('go') ? { tool: tools[0], input: { task: 'go' } } : 'Noted.',
  )

function paying(options) {
  const paid = []
  const execute = (_input, { approvedBy }) => paid.push(approvedBy.map(({ id }) => id))
  return { paid, tools: { pay: tool({ inputSchema: z.object({}), execute, ...options }) } }
}

const placings = [
  ['an agent', (tools) => ({ tools })],
  ['a sub-agent', (tools) => ({ agents: { clerk: { description: 'Pays.', tools } } })],
]

test.each(placings)("the others in the asker's group approve the call of %s", async (_, agentWith) => {
  const { paid, tools } = paying({ approvalsNeeded: 2, selfApproval: false })
  const app = testAgent(defineAgent(agentWith(tools)), { model: model() })
  const [sam, ada, grace] = ['sam', 'ada', 'grace'].map((id) => app.as(id, { group: 'finance' }))
  const { executionId } = (await sam.say('go')).at(-1)
  await expect(sam.approve()).rejects.toMatchObject({ code: 'not_an_approver' })
  await expect(app.as('outsider').approve(executionId)).rejects.toMatchObject({ code: 'not_an_approver' })
  await ada.approve()
  expect(paid).toEqual([])
  await grace.approve()
  expect(paid).toEqual([['ada', 'grace']])
})

test.each(placings)('the members of another group approve the call of %s', async (_, agentWith) => {
  const { paid, tools } = paying({ approvalThread: () => ada.threadId })
  const sam = testAgent(defineAgent(agentWith(tools)), { model: model() })
  const ada = sam.as('ada', { group: 'finance' })
  await ada.say('hello')
  await sam.say('go')
  await ada.approve()
  expect(paid).toEqual([['ada']])
})

test('an approved call that a failing beforeTurn holds back is not called unavailable', async () => {
  const { paid, tools } = paying({ needsApproval: true })
  const beforeTurn = ({ kind }) => (kind === 'execution' ? Promise.reject(new Error('Search is down.')) : undefined)
  const sam = testAgent(defineAgent({ tools, beforeTurn }), { model: model() })
  await sam.say('go')
  expect((await sam.approve()).at(-1)).toMatch(/did not run.*failed\. Ask for it again/)
  expect(paid).toEqual([])
})
