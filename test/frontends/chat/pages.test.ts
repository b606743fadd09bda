import { z } from 'zod'
import { digest, inputKey, threadIdFor } from '../../../src/record/names'
import { createWorld } from '../../engine/world'
import { chatRoute } from '../../support/chat-route'

const threadId = threadIdFor('chat', 'c')
const echo = { onMessage: (turn) => turn.reply(`re ${turn.text}`) }
const textsOf = (messages) => messages.map(({ parts }) => parts.flatMap((part) => part.text ?? []).join('|'))

async function allPages(chat, limit) {
  const messages = []
  let page = { cursor: '', messages: [] }
  do messages.unshift(...(page = await chat.page(`limit=${limit}&cursor=${page.cursor}`)).messages)
  while (page.cursor)
  return messages
}

/** A page that keeps its messages current through the route of changes alone. */
function follower(chat) {
  let [version, messages] = ['', []]
  return async () => {
    const response = await chat.changes(version)
    if (response.status === 204) return messages
    const changes = await response.json()
    version = changes.version
    const kept = messages.findIndex(({ id }) => id === changes.after) + 1
    expect(kept > 0).toBe(changes.after !== undefined)
    return (messages = [...messages.slice(0, kept), ...changes.messages])
  }
}

/** The keys that an instance which has nothing cached reads for it. */
async function readsOf(world, work) {
  let reads = 0
  const read = world.threadStorage.read.bind(world.threadStorage)
  const spy = jest.spyOn(world.threadStorage, 'read').mockImplementation((keys) => ((reads += keys.length), read(keys)))
  await work(chatRoute(world.instance()))
  spy.mockRestore()
  return reads
}

test('opening a long chat, regenerating its last answer and reading its oldest page each cost a page', async () => {
  const turns = Number(process.env.CHAT_TURNS ?? 600)
  const world = createWorld(echo)
  const chat = chatRoute(world.engine)
  for (let n = 1; n <= turns; n++) await chat.send(`m${n}`)
  const last = `m${turns}`

  const reads = {
    open: await readsOf(world, async (cold) => {
      const texts = textsOf((await cold.page()).messages)
      expect([texts.length, ...texts.slice(-2)]).toEqual([100, last, `re ${last}`])
    }),
    oldest: await readsOf(world, (cold) => cold.page('cursor=51')),
    regenerate: await readsOf(world, (cold) => cold.regenerate(last)),
    lost: await readsOf(world, ({ post, said }) =>
      post({ messages: [said(last, last), said('new', 'new')], trigger: 'regenerate-message' }),
    ),
    afterEdit: await chat.edit('m2', 'again').then(() => readsOf(world, (cold) => cold.page())),
  }
  if (process.env.CHAT_TURNS) console.log(reads)
  expect(Math.max(...Object.values(reads))).toBeLessThan(40)
  expect(textsOf((await chat.page()).messages)).toEqual(['m1', 're m1', 'again', 're again'])
  const history = await world.stores.messages.getHistory(threadId)
  expect(history.map(({ content }) => content)).toEqual(['m1', 're m1', 'again', 're again'])
})

test("a chat's calls cost no reads of their own, in a stream or in a page", async () => {
  async function reads(steps) {
    const world = createWorld({
      async onMessage(turn) {
        for (let n = 0; n < steps; n++) await turn.step(`step ${n}`, () => n, { timeoutSeconds: 1 })
        turn.reply('done')
      },
    })
    const outputs = (text) => new Set(text.match(/"output":\d+/g)).size
    return [
      await readsOf(world, async (cold) => expect(outputs(await cold.send('m1'))).toBe(steps)),
      await readsOf(world, async (cold) => expect(outputs(await (await cold.get()).text())).toBe(steps)),
    ]
  }
  const [few, many] = [await reads(1), await reads(12)]
  for (const n of [0, 1]) expect(many[n] - few[n]).toBeLessThan(6)
})

test('pages of any size give the same chat, after any mix of sending, editing and regenerating', async () => {
  const world = createWorld(echo)
  const chat = chatRoute(world.engine)
  const catchUp = follower(chat)
  let expected = []
  for (let step = 0; step < 90; step++) {
    const chance = parseInt(digest(step, 4), 16)
    const at = expected.length - 1 - (chance % 3)
    if (at < 0 || chance % 7 > 1) {
      await chat.send(`m${step}`)
      expected.push({ id: `m${step}`, text: `m${step}` })
    } else {
      const { id, text } = { ...expected[at], ...(chance % 7 === 0 && { text: `edit ${step}` }) }
      await (chance % 7 === 0 ? chat.edit(id, text) : chat.regenerate(id, text))
      expected = [...expected.slice(0, at), { id, text }]
    }
    if (chance % 5 < 2) expect(textsOf(await catchUp())).toEqual(expected.flatMap(({ text }) => [text, `re ${text}`]))
  }
  const texts = expected.flatMap(({ text }) => [text, `re ${text}`])
  expect(texts.length).toBeGreaterThan(40)
  for (const limit of [1, 2, 7, 16, 200]) expect(textsOf(await allPages(chat, limit))).toEqual(texts)
  expect((await world.stores.messages.getHistory(threadId)).map(({ content }) => content)).toEqual(texts)
})

test('asking for changes costs one read while there are none, and then gives only the end of the chat', async () => {
  const world = createWorld(echo)
  const chat = chatRoute(world.engine)
  for (const id of ['m1', 'm2', 'm3']) await chat.send(id)
  await world.pass(60_000)
  const { version } = await (await chat.changes()).json()
  expect(await readsOf(world, async (cold) => expect((await cold.changes(version)).status).toBe(204))).toBe(1)

  await chat.send('m4')
  const { after, status, messages } = await (await chat.changes(version)).json()
  expect([after, status, textsOf(messages)]).toEqual(['m3', 'idle', ['re m3', 'm4', 're m4']])
  await world.engine.threads.erase(threadId)
  expect(await (await chat.changes(version)).json()).toEqual({
    version: expect.any(String),
    status: 'idle',
    messages: [],
  })
  expect((await chat.changes('yesterday')).status).toBe(400)
})

test('an edit that release 2 stored, without its first turn, still hides what it replaced', async () => {
  const { engine } = createWorld(echo)
  const chat = chatRoute(engine)
  for (let n = 1; n <= 20; n++) await chat.send(`m${n}`)
  const body = { text: 'edited', meta: { messageId: 'm2', fingerprint: 'f' } }
  await engine.submit({ threadId, kind: 'message', body, replaces: inputKey('["send","m2"]') }, { runForMs: 60_000 })
  expect(textsOf(await allPages(chat, 1))).toEqual(['m1', 're m1', 'edited', 're edited'])
})

test('the answer to a late approval stays with the message that asked, pages before it', async () => {
  const usage = { inputTokens: 1, outputTokens: 1 }
  async function callModel({ messages }) {
    const { content } = messages.at(-1)
    const call = { toolName: 'pay', input: {} }
    const asking = { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', ...call }] }
    if (content === 'pay') return { message: asking, text: '', calls: [{ callId: 'c', ...call }], usage }
    const text = String(content).includes('completed') ? 'Paid.' : 'Fine.'
    return { message: { role: 'assistant', content: text }, text, calls: [], usage }
  }
  const pay = { inputSchema: z.object({}), needsApproval: true, timeoutSeconds: 5, execute: () => 'paid' }
  const chat = chatRoute(createWorld({ tools: { pay } }, { callModel }).engine)
  for (const text of ['one', 'pay', 'two', 'three']) await chat.send(text)
  const catchUp = follower(chat)
  const { approval } = (await catchUp())[3].parts[0]
  const parts = [{ state: 'approval-responded', approval: { id: approval.id, approved: true } }]
  await chat.post({ message: { role: 'assistant', parts } })
  await chat.send('four')

  const whole = await allPages(chat, 50)
  expect(await catchUp()).toEqual(whole)
  expect(textsOf(whole).slice(2, 5)).toEqual(['pay', expect.stringMatching(/Paid\.$/), 'two'])
  for (const limit of [1, 2, 3]) expect(await allPages(chat, limit)).toEqual(whole)
})

test('files end a page early, and a cursor that is none is refused', async () => {
  const chat = chatRoute(createWorld(echo).engine)
  const file = { type: 'file', url: `data:image/png;base64,${'A'.repeat(3 * 2 ** 20)}` }
  for (const id of ['m1', 'm2', 'm3']) await chat.send(id, id, [file])
  expect(textsOf((await chat.page()).messages)).toEqual(['m2', 're m2', 'm3', 're m3'])
  expect((await chat.get('cursor=next')).status).toBe(400)
})
