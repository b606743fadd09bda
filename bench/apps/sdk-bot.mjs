// The same agent on the Agents SDK alone, as a Functions app, with its history in conversation state.
// With STREAMS set, it reads the model's answer as a stream, as Turnkeep does. It passes the words on as they
// come over /api/chat, and in Teams if the activity's value says `streamed`.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import functions from '@azure/functions'
import { AgentApplication, CloudAdapter } from '@microsoft/agents-hosting'
import { generateText, stepCountIs, streamText } from 'ai'
import { openBareStore } from './bare-store.cjs'
import { instructions, peerTools } from './parts.mjs'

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

function callOf(history = [], question, messageId) {
  const messages = [...history, { role: 'user', content: question }]
  const tools = Object.fromEntries(
    peerTools.map(([name, tool]) => [name, { ...tool, execute: (input) => tool.execute(input, messageId) }]),
  )
  // The pauses double from 2 s, so six retries outlast a minute without the model.
  return { model, instructions, messages, tools, stopWhen: stepCountIs(25), maxRetries: 6 }
}

const historyAfter = ({ messages }, text) => [...messages, { role: 'assistant', content: text }].slice(-KEPT_MESSAGES)

functions.app.setup({ enableHttpStream: true })
const adapter = new CloudAdapter({})
const bot = new AgentApplication({ storage, adapter })
bot.onTurn('afterTurn', async () => true)
bot.onActivity('message', async (context, { conversation }) => {
  const { id, text: question, value } = context.activity
  const call = callOf(conversation.history, question, id)
  let text
  if (value?.streamed) {
    const result = streamText(call)
    for await (const piece of result.textStream) context.streamingResponse.queueTextChunk(piece)
    await context.streamingResponse.endStream()
    text = await result.text
  } else {
    text = await (STREAMS ? streamText(call) : await generateText(call)).text
    await context.sendActivity(text)
  }
  conversation.history = historyAfter(call, text)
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

functions.app.http('chat', {
  methods: ['POST'],
  async handler(request) {
    const { id, message } = await request.json()
    const call = callOf(await store.read(idOf(id)), message.parts[0].text, message.id)
    const result = streamText({ ...call, onEnd: ({ text }) => store.write(idOf(id), historyAfter(call, text)) })
    const { headers, body } = result.toUIMessageStreamResponse()
    return { headers, body }
  },
})
