import { text } from 'node:stream/consumers'
import { inputKey, threadIdFor } from '../../src/record/names'
import { chatRoute } from '../support/chat-route'
import { createWorld, DAY, dump } from './world'

const threadId = threadIdFor('chat', 'c')
const data = Buffer.from('%PDF-1.7 The content of the file. '.repeat(300)).toString('base64')
const file = {
  type: 'file',
  mediaType: 'application/pdf',
  filename: 'a.pdf',
  url: `data:application/pdf;base64,${data}`,
}
const icon = { type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,iVBORw0KGgoA' }
const parts = [
  { type: 'file', mediaType: 'image/png', data: 'iVBORw0KGgoA' },
  { type: 'file', mediaType: 'application/pdf', filename: 'a.pdf', data },
  { type: 'text', text: 'look' },
]

function setUp(agent = {}, options = {}) {
  const prompts = []
  async function callModel({ messages }) {
    prompts.push(messages)
    const usage = { inputTokens: 1, outputTokens: 1 }
    return { text: 'Fine.', calls: [], message: { role: 'assistant', content: 'Fine.' }, usage }
  }
  const world = createWorld(agent, { callModel, ...options })
  const copies = async () => JSON.stringify(await dump(world.threadStorage)).split(data).length - 1
  async function cleanUpAfter(days) {
    for (const wait of [days, 1.1, 1.1]) await world.pass(wait * DAY).then(() => world.engine.cleanup())
  }
  return { world, prompts, copies, cleanUpAfter, chat: chatRoute(world.engine) }
}

test("a caller's file is stored once, though its answer is regenerated, and every reader gets it in its place", async () => {
  const seen = []
  const beforeTurn = async ({ attachments }) =>
    void seen.push(Buffer.from(await attachments[1].bytes()).toString('base64'))
  const { world, chat, prompts, copies } = setUp({ beforeTurn })
  await chat.send('m', 'look', [icon, file])
  await chat.regenerate('m', 'look', [icon, file])
  expect([await copies(), seen]).toEqual([1, [data, data]])

  const { threads } = world.engine
  const readers = [
    prompts[1],
    await world.stores.messages.getHistory(threadId),
    (await threads.messages(threadId)).items,
    JSON.parse(await text(await threads.export(threadId))).messages,
    (await world.engine.readContent(threadId, inputKey('["send","m"]'))).messages,
  ]
  for (const [{ content }] of readers) expect(content).toEqual(parts)
  expect((await chat.page()).messages[0].parts).toEqual([icon, file, parts[2]])
})

test('it outlasts the journal and the sweep, and goes with its message', async () => {
  const { chat, prompts, copies, cleanUpAfter } = setUp({}, { threadRetentionDays: 60 })
  await chat.send('m', 'look', [icon, file])
  await cleanUpAfter(31)
  await chat.send('more')
  expect(prompts.at(-1)[0].content).toEqual(parts)
  await cleanUpAfter(31)
  expect(await copies()).toBe(0)
})

test('a branch keeps the file when the thread that it came from is erased', async () => {
  const { world, chat } = setUp()
  await chat.send('m', 'look', [icon, file])
  await world.engine.threads.branch(threadId, 1, 'branch', { channelId: 'chat', conversationId: 'branch' })
  await world.engine.threads.erase(threadId)
  expect((await world.stores.messages.getHistory('branch'))[0].content).toEqual(parts)
})
