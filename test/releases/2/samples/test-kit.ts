// The members of the test kit, which the manual shows in a table.
import { defineAgent } from 'turnkeep'
import { checkCrashes, scriptedModel, testAgent } from 'turnkeep/testing'

const call = { tool: 'pay', input: {} }
const model = scriptedModel(['Hello', call, [call, call], { status: 429 }, new Error('Down')])
scriptedModel(({ text, instructions, messages, tools }) => text + instructions + messages.length + tools.length)

const agent = defineAgent<{ count?: number }>({})
const chat = testAgent(agent, { model, now: new Date() })
await chat.say('Hi', { value: {}, attachments: [{ contentType: 'text/plain', bytes: async () => new Uint8Array() }] })
await chat.as('ada').approve()
await chat.as({ id: 'grace' }, { group: 'finance' }).deny()
await chat.stop()
await chat.signIn('graph', 'token')
await chat.complete('operation', { result: 'Shipped' })
await chat.complete('operation', { error: 'Lost' })
await chat.advance({ days: 1, hours: 2, minutes: 3, seconds: 4 })
await chat.deploy(agent)
await chat.storage.read(['key'])
await checkCrashes(() => chat.say('Hi'), { only: 'crashBefore@1' })

export const seen = [
  chat.now,
  chat.replies.length,
  model.prompts[0]?.text,
  (await chat.state())?.count,
  (await chat.history())[0]?.role,
  (await chat.executions())[0]?.status,
  (await chat.events()).length,
]
