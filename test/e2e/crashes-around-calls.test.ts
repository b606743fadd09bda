import { checkCrashes, scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'

const inputSchema = z.object({})

test("news from a sub-agent's sub-agent is passed on once, wherever a crash comes", async () => {
  const remind = {
    inputSchema,
    replay: 'safe',
    execute: (_input, { schedule }) => schedule({ inSeconds: 600, text: 'Due.' }),
  }
  const junior = { description: 'Reminds.', tools: { remind } }
  const agent = { agents: { clerk: { description: 'Delegates.', agents: { junior } } } }
  const script = ({ messages, tools: [tool] }) => (messages.length === 1 ? { tool, input: { task: 'Go.' } } : 'Done.')
  await checkCrashes(async () => {
    const chat = testAgent(agent as never, { model: scriptedModel(script) })
    await chat.say('go')
    await chat.advance({ hours: 1 })
    expect((await chat.events()).filter((event) => JSON.stringify(event).includes('"kind":"say"'))).toHaveLength(1)
  })
})

test('wherever a crash comes around a claim, a denied act is free again, and then happens once', async () => {
  await checkCrashes(async () => {
    const keys = new Set()
    const refund = {
      ...{ inputSchema, replay: 'safe' as const, onceKey: () => 'refund:A-1002' },
      needsApproval: (_input, { user }) => user.id === 'ann',
      execute: (_input, { idempotencyKey }) => void keys.add(idempotencyKey),
    }
    const model = scriptedModel(({ messages, text }) =>
      messages.length === 1 && text === 'refund' ? { tool: 'refund' } : 'Noted.',
    )
    const app = testAgent({ tools: { refund } }, { model })
    await app.as('ann').say('refund')
    await app.as('bob').say('refund')
    expect(keys.size).toBe(0)
    await app.as('ann').deny()
    for (const id of ['cy', 'di']) await app.as(id).say('refund')
    expect(keys.size).toBe(1)
  })
})
