import { createHash } from 'node:crypto'
import { BlobServiceClient } from '@azure/storage-blob'
import { waitFor, type Host } from '../../support/host'
import { appId, person, teamsChat, webChat } from '../../support/teams-activities'
import { streamInfo } from '../../support/teams-connector'
import { startRig, type Rig } from '../../support/teams-rig'

let rig: Rig
let other: Host
beforeAll(async () => {
  rig = await startRig('blob')
  other = await rig.addHost({ TURN_LEASE_SECONDS: '2' })
})
afterAll(() => rig.stop())

const newChat = (user?) => teamsChat(rig.connector.serviceUrl, 'personal', user)

async function askedToSignIn(chat = newChat()) {
  await rig.post(chat.message('mail {}'))
  const message = await waitFor(() => rig.connector.messages(chat.id).find(({ attachments }) => attachments))
  await rig.settled(chat.id)
  return { ...chat, cardMessage: message, card: message.attachments[0].content }
}

const executionsOf = async ({ id }) =>
  (await rig.get(`/api/threads/${(await rig.thread(id)).id}/executions`)).executions

async function expectRanOnce(chat) {
  const hash = createHash('sha256').update(rig.tokenService.tokens.get(chat.user.id)).digest('hex')
  await waitFor(() => rig.connector.texts(chat.id).some((text) => text?.includes(hash)))
  await rig.settled(chat.id)
  expect(await executionsOf(chat)).toMatchObject([{ status: 'completed', result: `mail run 1 with ${hash}` }])
}

const exchange = (chat, token = `sso-for-${chat.user.id}`) =>
  chat.invoke('signin/tokenExchange', { id: chat.card.tokenExchangeResource.id, connectionName: 'graph', token })

const typedCodes: string[] = []

describe('a tool that needs a token', () => {
  test.concurrent('goes on after verifyState on another instance, and needs no card the next time', async () => {
    const chat = await askedToSignIn()
    expect(chat.card).toMatchObject({ connectionName: 'graph', buttons: [{ type: 'signin' }] })
    expect(chat.cardMessage.recipient.id).toBe(chat.user.id)
    const state = rig.tokenService.states.find(({ conversation }) => conversation.user.id === chat.user.id)
    expect(state).toMatchObject({ msAppId: appId, conversation: { conversation: { id: chat.id } } })

    expect((await rig.post(chat.invoke('signin/verifyState', { state: 'wrong' }), other)).status).toBe(412)
    const verify = chat.invoke('signin/verifyState', { state: rig.tokenService.signIn(chat.user.id) })
    expect((await rig.post(verify, other)).status).toBe(200)
    expect((await rig.post(verify)).status).toBe(200)
    await expectRanOnce(chat)

    await rig.post(chat.message('mail {}'))
    await waitFor(() => rig.connector.texts(chat.id).some((text) => text?.includes('mail run 2')))
    expect(rig.connector.messages(chat.id).filter(({ attachments }) => attachments)).toHaveLength(1)
  })

  test.concurrent('runs once when three devices send the same exchange', async () => {
    const chat = await askedToSignIn()
    const { id } = chat.card.tokenExchangeResource
    expect(await rig.post(exchange(chat, 'no-consent'))).toMatchObject({ status: 412, body: { id } })
    const answers = await Promise.all([rig.host, other, other].map((host) => rig.post(exchange(chat), host)))
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200])
    await expectRanOnce(chat)
  })

  test.concurrent('goes on after a typed code, and six digits are an ordinary message again afterwards', async () => {
    const chat = await askedToSignIn(webChat(rig.connector.serviceUrl))
    await rig.post(chat.message('000000'), other)
    expect(rig.connector.texts(chat.id).at(-1)).toMatch(/not accepted/)

    const code = rig.tokenService.signIn(chat.user.id)
    typedCodes.push(code)
    const typed = chat.message(` ${code}\r\n`)
    await rig.post(typed, other)
    await rig.post(typed)
    await expectRanOnce(chat)
    await rig.post(chat.message('000001'))
    await waitFor(() => rig.connector.texts(chat.id).includes('Echo: 000001'))
  })

  test.concurrent("goes on after Web Chat's tokens/response event", async () => {
    const chat = await askedToSignIn(webChat(rig.connector.serviceUrl))
    const value = { connectionName: 'graph', token: 'user-token-from-the-event' }
    rig.tokenService.tokens.set(chat.user.id, value.token)
    await rig.post(chat.activity({ type: 'event', name: 'tokens/response', value }))
    await expectRanOnce(chat)
  })

  test.concurrent("goes on in each of the user's threads, and in nobody else's", async () => {
    const user = person('Two Chats')
    const [first, second, stranger] = await Promise.all(
      [user, user, undefined].map((who) => askedToSignIn(newChat(who))),
    )
    await rig.post(exchange(first))
    await Promise.all([expectRanOnce(first), expectRanOnce(second)])
    expect(await executionsOf(stranger)).toMatchObject([{ status: 'waiting', waitingFor: 'signIn' }])
  })

  test.concurrent('fails with the name of a connection that does not exist', async () => {
    const chat = newChat()
    await rig.post(chat.message('mail {"connection":"grpah"}'))
    expect((await rig.reply(chat.id)).text).toMatch(/OAuth connection named .*grpah/)
  })
})

test('no token or typed code is in storage, in the logs or before the model', async () => {
  const stored: string[] = []
  const account = BlobServiceClient.fromConnectionString(rig.storage.azurite.connectionString)
  for await (const { name } of account.listContainers()) {
    const container = account.getContainerClient(name)
    for await (const blob of container.listBlobsFlat()) {
      stored.push(String(await container.getBlobClient(blob.name).downloadToBuffer()))
    }
  }
  const everything = [...stored, rig.host.logs(), other.logs(), JSON.stringify(rig.model.requests)].join('\n')
  expect(stored.join()).toContain('mail run 1')
  expect(everything).not.toMatch(/user-token-|sso-for-|own-token/)
  expect(everything).not.toMatch(new RegExp(`\\b${typedCodes[0]}\\b`))
})

test('a stream whose instance dies is replaced by an answer that differs', async () => {
  const chat = newChat()
  rig.model.next({ text: 'word '.repeat(600), chunkDelayMs: 100 }, 'The whole answer.')
  const posted = rig.post(chat.message('go'), other).catch(() => undefined)
  await waitFor(() => rig.connector.callsTo(chat.id).some((call) => streamInfo(call)?.streamId))
  await other.kill()
  await posted
  await rig.reply(chat.id)
  expect(rig.connector.shown(chat.id)).toMatchObject([{ type: 'message', text: 'The whole answer.' }])
})

test('with storage down the answer is 503', async () => {
  await rig.storage.stop()
  const answers = await Promise.all([newChat().message('hi'), newChat().removed()].map((each) => rig.post(each)))
  expect(answers.map(({ status }) => status)).toEqual([503, 503])
})
