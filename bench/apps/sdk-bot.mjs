// The same agent on the Agents SDK alone, as a Functions app, with its history in conversation state.
// With STREAMS set, it reads the model's answer as a stream, as Turnkeep does.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import functions from '@azure/functions'
import { AgentApplication, CloudAdapter } from '@microsoft/agents-hosting'
import { generateText, stepCountIs, streamText } from 'ai'
import { openBareStore } from './bare-store.cjs'
import { instructions, lookUp, toolNames } from './parts.mjs'

/** About what fits the model's window. */
const KEPT_MESSAGES = 800

const { MODEL_BASE_URL, MODEL_NAME, STREAMS } = process.env
const model = createOpenAICompatible({ name: 'stub', baseURL: MODEL_BASE_URL, includeUsage: true }).chatModel(
  MODEL_NAME,
)
const store = openBareStore(process.env, 'bot')
const idOf = (key) => Buffer.from(key).toString('base64url')

const storage = {
  async read(keys) {
    const items = await Promise.all(keys.map(async (key) => [key, await store.read(idOf(key))]))
    return Object.fromEntries(items.filter(([, item]) => item))
  },
  write: (changes) => Promise.all(Object.entries(changes).map(([key, item]) => store.write(idOf(key), item))),
  delete: (keys) => Promise.all(keys.map((key) => store.delete(idOf(key)))),
}

const adapter = new CloudAdapter({})
const bot = new AgentApplication({ storage, adapter })
bot.onTurn('afterTurn', async () => true)
bot.onActivity('message', async (context, { conversation }) => {
  const messages = [...(conversation.history ?? []), { role: 'user', content: context.activity.text }]
  const tools = Object.fromEntries(toolNames.map((name) => [name, lookUp]))
  const call = { model, instructions, messages, tools, stopWhen: stepCountIs(25) }
  const text = await (STREAMS ? streamText(call) : await generateText(call)).text
  await context.sendActivity(text)
  conversation.history = [...messages, { role: 'assistant', content: text }].slice(-KEPT_MESSAGES)
})

functions.app.http('messages', {
  methods: ['POST'],
  async handler(request) {
    const answer = { body: '' }
    const response = {
      status: (status) => (answer.status = status),
      send: (body) => (answer.body = JSON.stringify(body)),
      setHeader() {},
      end() {},
    }
    const incoming = { method: 'POST', headers: Object.fromEntries(request.headers), body: await request.json() }
    await adapter.process(incoming, response, (context) => bot.run(context))
    return answer
  },
})
