// A real outage: a host on Azurite, the model stub over HTTP, and the real clock.
import { Chat } from '@ai-sdk/react'
import { DefaultChatTransport } from 'ai'
import OpenAI from 'openai'
import { waitFor } from '../support/host'
import { echoScript } from '../support/model-server'
import { teamsChat } from '../support/teams-activities'
import { startRig, type Rig } from '../support/teams-rig'

let rig: Rig
beforeAll(async () => void (rig = await startRig('blob')))
afterAll(() => rig.stop())

const DELAYED = expect.stringContaining('My answer is delayed')

test('Teams, useChat and a waiting caller are all answered after an outage, and the first two are told of it', async () => {
  rig.model.script = () => ({ status: 503 })
  const chats = Array.from({ length: 10 }, () => teamsChat(rig.connector.serviceUrl))
  const web = new Chat({ transport: new DefaultChatTransport({ api: `${rig.host.url}/api/chat` }) })
  const shown = () => web.lastMessage.parts.map((part) => part.type === 'text' && part.text)
  const openai = new OpenAI({ baseURL: `${rig.host.url}/api/v1`, apiKey: 'unused', maxRetries: 0 })

  const asked = openai.responses.create({ input: 'api' }).then(({ output_text }) => output_text)
  const sending = web.sendMessage({ text: 'web' })
  await Promise.all(chats.map((chat) => rig.post(chat.message('teams'))))
  await Promise.all(chats.map(({ id }) => rig.reply(id)))
  await waitFor(() => String(shown()).includes('delayed'), 'the notice')
  expect((await rig.thread(chats[0].id)).hold).toMatchObject({ reason: 'model' })

  rig.model.script = echoScript
  await sending
  expect([await asked, shown()]).toEqual(['Echo: api', ['Echo: web']])
  await Promise.all(chats.map(({ id }) => rig.reply(id, 2)))
  for (const { id } of chats) expect(rig.connector.texts(id)).toEqual([DELAYED, 'Echo: teams'])
  expect(rig.host.logs()).not.toContain('turn.failed')
})

test('the notice ends a stream that had begun, and "stop" ends the turn', async () => {
  const chat = teamsChat(rig.connector.serviceUrl)
  rig.model.script = () => ({ status: 429, retryAfterSeconds: 600 })
  rig.model.next({ text: 'word '.repeat(60), chunkDelayMs: 100, fault: 'cut' })
  await rig.post(chat.message('hi'))
  await rig.reply(chat.id)
  await rig.post(chat.message('Stop'))
  await rig.reply(chat.id, 2)
  expect(rig.connector.shown(chat.id)).toMatchObject([{ text: DELAYED }, { text: 'Stopped.' }])
  expect(rig.connector.openStreams(chat.id)).toEqual([])
  expect((await rig.settled(chat.id)).status).toBe('idle')
})

test('an operator runs an unanswered turn again through the API, once', async () => {
  const chat = teamsChat(rig.connector.serviceUrl)
  rig.model.script = echoScript
  rig.model.next({ status: 429, retryAfterSeconds: 7200 })
  await rig.post(chat.message('hi'))
  const { id } = await rig.settled(chat.id)
  expect((await rig.get(`/api/threads/${id}`)).concerns).toMatchObject([{ kind: 'unansweredTurn', text: 'hi' }])
  const retry = async () => (await rig.host.post(`/api/threads/${id}/turns/1/unanswered/retry`)).status
  expect([await retry(), await retry()]).toEqual([204, 404])
  await waitFor(() => rig.connector.texts(chat.id).includes('Echo: hi'), 'the answer')
  expect((await rig.settled(chat.id)).turns).toBe(2)
})
