import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { startConnector } from '../../support/connector'
import { runCommand, waitFor } from '../../support/host'
import { sendJson, startJsonServer } from '../../support/json-server'
import { bot, person, webChat } from '../../support/teams-activities'
import { botToken } from '../../support/teams-identity'
import { startSdkRig, type SdkRig } from './rig'

const providers = ['blob', 'cosmos'] as const
const rigs: Partial<Record<(typeof providers)[number], SdkRig>> = {}
const tills = []
let rig: SdkRig
beforeAll(async () => {
  await Promise.all(
    providers.map(async (name) => (rigs[name] = await startSdkRig('fixtures/application.cjs', name, 2))),
  )
  rig = rigs.blob
})
afterAll(() => Promise.all([...Object.values(rigs), ...tills].map((each) => each.stop())))

const conversationKey = (chat) => `msteams/${bot.id}/conversations/${chat.id}`
const userKey = (chat) => `msteams/${bot.id}/users/${chat.user.id}`
const press = (chat) =>
  chat.invoke('adaptiveCard/action', { action: { type: 'Action.Execute', verb: 'count', data: {} } })

async function startTill() {
  const till = {
    charges: 0,
    ...(await startJsonServer((_body, _request, response) => sendJson(response, 200, { number: ++till.charges }))),
  }
  tills.push(till)
  return till
}

describe.each(providers)('state on %s', (provider) => {
  let rig: SdkRig
  beforeAll(() => void (rig = rigs[provider]))

  test('a redelivery to another instance is not a new turn', async () => {
    const chat = rig.chat()
    const message = chat.message('count')
    await Promise.all([...rig.hosts, ...rig.hosts].map((host) => rig.post(message, host)))
    await rig.post(chat.message('count'))
    expect(await rig.texts(chat.id, 2)).toEqual(['here 1, all 1', 'here 2, all 2'])
  })

  test('overlapping conversations lose no update of user state, and repeat no step', async () => {
    const till = await startTill()
    const user = person('Test User')
    const chats = Array.from({ length: 6 }, () => rig.chat('groupChat', user))
    await Promise.all(chats.map((chat, index) => rig.post(chat.mention(`@charge ${till.url}`), rig.hosts[index % 2])))
    const replies = (await Promise.all(chats.map((chat) => rig.texts(chat.id, 1)))).flat()
    expect(replies.map((text) => text.slice(3)).sort()).toEqual([1, 2, 3, 4, 5, 6].map((n) => `here 1, all ${n}`))
    expect(till.charges).toBe(6)
  })

  test("state has JSON's semantics, and shows nothing of ours", async () => {
    const chat = webChat(rig.connector.serviceUrl)
    await rig.say(chat, 'count')
    await rig.say(chat, 'date')
    const conversation = { count: 1, when: '1970-01-01T00:00:00.000Z', map: {} }
    expect(JSON.parse(await rig.say(chat, 'show', rig.hosts[1]))).toEqual([conversation, { count: 1 }])
  })

  test('a handler that throws saves and sends nothing of its own', async () => {
    const chat = rig.chat()
    const reply = await rig.say(chat, 'fail')
    expect(reply).toContain(await rig.threadId(chat))
    expect(await rig.say(chat, 'count')).toBe('here 1, all 1')
  })

  test('state that is deleted and saved again in one turn starts afresh', async () => {
    const chat = rig.chat()
    await rig.say(chat, 'count')
    expect(await rig.say(chat, 'restart')).toBe('here 1, all 1')
    expect(await rig.say(chat, 'count', rig.hosts[1])).toBe('here 2, all 2')
  })

  test('state that the plain SDK saved is found after turnkeep import', async () => {
    const chat = rig.chat()
    const { endpoint, key } = rigs.cosmos.storage.cosmos
    const old = JSON.stringify({ endpoint, key, database: provider, activity: chat.message('count') })
    await promisify(execFile)(process.execPath, [join(__dirname, 'fixtures', 'save-old-state.cjs'), old])
    const source = ['--from', 'cosmos', '--url', endpoint, '--database', provider, '--container', 'state']
    const { stdout } = await runCommand(['import', ...source], {
      settings: { ...rig.settings, IMPORT_COSMOS_KEY: key },
    })
    expect(stdout).toContain('2 copied')
    expect(await rig.say(chat, 'count')).toBe('here 11, all 21')
  })

  test.each(['deleted', 'erased'])('imported state stays gone once %s', async (how) => {
    const chat = rig.chat()
    await rig.api('/api/storage/write', {
      changes: { [conversationKey(chat)]: { count: 10, eTag: 'old' }, [userKey(chat)]: { count: 20, eTag: 'old' } },
    })
    expect(await rig.say(chat, 'count')).toBe('here 11, all 21')
    expect(await rig.say(chat, 'count', rig.hosts[1])).toBe('here 12, all 22')
    if (how === 'deleted') await rig.say(chat, 'forget')
    else await rig.api('/api/users/erase', { userId: chat.user.id })
    expect(await rig.say(chat, 'count')).toBe('here 1, all 1')
  })

  test("another conversation's state can be read, and not changed", async () => {
    const [chat, other] = [rig.chat(), rig.chat()]
    await rig.say(other, 'count')
    expect(await rig.say(chat, `peek ${conversationKey(other)}`)).toBe('1 foreign_conversation_state')
  })
})

test('a step whose outcome is unknown fails the turn, which runs again once an operator resolves it', async () => {
  const chat = rig.chat()
  expect(await rig.say(chat, 'hang')).toMatch(/do not know whether/)
  const executions = `/api/threads/${await rig.threadId(chat)}/executions`
  const [{ id, status }] = (await rig.api(executions)).executions
  expect(status).toBe('unknown')
  await rig.api(`${executions}/${id}/resolve`, { result: 'done' })
  expect((await rig.texts(chat.id, 2))[1]).toBe('done: here 1, all 1')
})

test.concurrent.each(providers)(
  'kill -9 just before or just after user state is written to %s repeats neither that nor a step',
  async (provider) => {
    const rig = rigs[provider]
    const { host: doomed, proxy } = await rig.addProxiedHost({ TURN_LEASE_SECONDS: '3' })
    await rig.say(rig.chat(), 'count', doomed)
    const till = await startTill()
    const [before, after] = [rig.chat(), rig.chat()]
    const held = new Set()
    const hold = (chat) => () => new Promise(() => held.add(chat))
    const userWrite =
      ({ user }) =>
      ({ kind, url, body }) =>
        kind === 'write' && url.includes('/data/') && body.includes(user.id)
    proxy.inject(userWrite(before), { before: hold(before) }, Infinity)
    proxy.inject(userWrite(after), { loseAnswer: true, meanwhile: hold(after) })

    // On a slow machine another instance could otherwise take the turns before they reach that write.
    for (const host of rig.hosts) host.pause()
    try {
      for (const chat of [before, after]) rig.post(chat.message(`pay ${till.url}`), doomed).catch(() => undefined)
      await waitFor(() => held.size === 2)
      await doomed.kill()
    } finally {
      for (const host of rig.hosts) host.resume()
    }

    for (const chat of [before, after]) {
      const replies = [await rig.say(rig.chat('groupChat', chat.user), 'count'), ...(await rig.texts(chat.id, 1))]
      expect(replies.map((text) => text.replace(/^\d: /, '')).sort()).toEqual(['here 1, all 1', 'here 1, all 2'])
      expect(await rig.say(chat, 'count')).toBe('here 2, all 3')
    }
    expect(till.charges).toBe(2)
  },
)

describe('activities', () => {
  test('a sent message can be updated in the same turn and a later one, and deleted', async () => {
    const chat = rig.chat()
    for (const [index, text] of ['post', 'edit', 'retract'].entries())
      await rig.post(chat.message(text), rig.hosts[index % 2])
    const [first, ...changes] = await waitFor(
      () => rig.connector.callsTo(chat.id).length === 4 && rig.connector.callsTo(chat.id),
    )
    expect(first.activity).toMatchObject({ text: 'draft', conversation: { id: chat.id }, from: bot })
    expect(changes.map(({ method, activityId, activity }) => [method, activityId, activity?.text])).toEqual([
      ['PUT', first.id, 'same turn'],
      ['PUT', first.id, 'later turn'],
      ['DELETE', first.id, undefined],
    ])
  })

  test('an invoke is answered in the response, its messages are sent, and a duplicate gets the same answer', async () => {
    const chat = rig.chat()
    const invoke = press(chat)
    const answer = await rig.post(invoke)
    expect(answer).toMatchObject({ status: 200, body: { statusCode: 200, value: 'here 1, all 1' } })
    expect(await rig.post(invoke, rig.hosts[1])).toEqual(answer)
    await rig.post(chat.message('count'))
    expect(await rig.texts(chat.id, 2)).toEqual(['pressed', 'here 2, all 2'])
    expect((await rig.post(chat.invoke('task/fetch', {}))).status).toBe(501)
  })

  test('expectReplies gets its replies in the response', async () => {
    const chat = rig.chat()
    const { body } = await rig.post(chat.message('count', { deliveryMode: 'expectReplies' }))
    expect(body.activities).toMatchObject([{ text: 'here 1, all 1', channelId: 'msteams' }])
    expect(rig.connector.callsTo(chat.id)).toEqual([])
  })

  test('a stream arrives as one ordinary message', async () => {
    const chat = rig.chat()
    expect(await rig.say(chat, 'stream')).toBe('one, two')
    expect(rig.connector.callsTo(chat.id)).toHaveLength(1)
    expect(rig.connector.refusedTo(chat.id)).toEqual([])
  })

  test("a proactive prompt is an event from the chat's user", async () => {
    const chat = rig.chat()
    await rig.say(chat, 'count')
    await rig.api('/api/proactive', { userId: chat.user.id, prompt: 'remind' })
    expect((await rig.texts(chat.id, 2))[1]).toBe('turnkeep/prompt remind: here 2, all 2')
  })

  test('the Responses API reaches the bot, and a branch keeps its state', async () => {
    const respond = (previous_response_id?) => rig.api('/api/v1/responses', { input: 'count', previous_response_id })
    const { id } = await respond()
    for (const { output } of [await respond(id), await respond(id)])
      expect(output[0].content[0].text).toBe('here 2, all 2')
  })
})

describe('other conversations', () => {
  test('a conversation id resolved on another instance reaches the user', async () => {
    const [chat, agent] = [rig.chat(), webChat(`${rig.connector.url}/other/`)]
    const id = await rig.say(chat, 'delegate')
    expect(await rig.say(agent, `answer ${id}`, rig.hosts[1])).toBe('told')
    const { activity, headers } = rig.connector.callsTo(chat.id)[1]
    expect(activity.text).toBe('from the other agent')
    expect(headers.authorization).toBe(`Bearer ${botToken}`)
  })

  test('storage and the adapter also work outside a turn', async () => {
    expect(await rig.say(rig.chat(), 'later')).toBe('after the turn')
  })

  test("the SDK's file downloader does not get the bot's token", async () => {
    const files = await startJsonServer((_body, { headers }, response) =>
      response.end(headers.authorization ?? 'no token'),
    )
    const chat = rig.chat()
    const attachments = [{ contentType: 'image/png', contentUrl: files.url.replace('127.0.0.1', 'localhost') }]
    await rig.post(chat.message('download', { attachments }))
    const said = await rig.texts(chat.id, 1)
    await files.stop()
    expect(said).toEqual(['no token'])
  })

  test("an address that nobody vouched for gets nothing from the SDK's clients", async () => {
    const stranger = await startConnector()
    const said = await rig.say(rig.chat(), `leak ${stranger.url}`)
    await stranger.stop()
    expect(JSON.parse(said)).toEqual([...Array(3).fill('address_not_vouched'), {}])
    expect(stranger.calls).toEqual([])
  })
})

describe("the SDK's own sign-in", () => {
  let watched
  let written = ''
  beforeAll(async () => {
    watched = await rig.addProxiedHost()
    watched.proxy.onRequest = ({ body }) => (written += body)
  })
  /** An id or a time may hold the same digits, but not as a word. */
  const expectNoTrace = (code: string) =>
    expect(written + watched.host.logs()).not.toMatch(new RegExp(`\\b${code.slice(0, 3)} ?${code.slice(3)}\\b`))

  async function begin(chat = rig.chat()) {
    await rig.post(chat.message('token'))
    expect((await rig.connector.waitForMessages(chat.id))[0].attachments[0].contentType).toBe(
      'application/vnd.microsoft.card.oauth',
    )
    return chat
  }
  const exchange = (chat, token = `sso-for-${chat.user.id}`) =>
    chat.invoke('signin/tokenExchange', { id: 'exchange-1', connectionName: 'graph', token })
  const afterCard = async (chat) => {
    await rig.post(chat.message('count'))
    return (await rig.texts(chat.id, 3)).slice(1)
  }
  const signedIn = ['token of 47', 'here 1, all 1']

  test('the same exchange from three devices is handled once', async () => {
    const chat = await begin()
    expect((await rig.post(exchange(chat, 'no good'))).status).toBe(412)
    const answers = await Promise.all([0, 1, 1].map((index) => rig.post(exchange(chat), rig.hosts[index])))
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 200])
    expect(await afterCard(chat)).toEqual(signedIn)
  })

  test('verifyState finishes it on another instance, and its code is not stored', async () => {
    const chat = await begin()
    const state = rig.tokenService.signIn(chat.user.id)
    expect((await rig.post(chat.invoke('signin/verifyState', { state }), watched.host)).status).toBe(200)
    await rig.post(chat.invoke('signin/verifyState', { state }), watched.host)
    expect(await afterCard(chat)).toEqual(signedIn)
    expect(written).toContain('signin/verifyState')
    expectNoTrace(state)
  })

  test.each([
    ['alone', (code) => code, () => rig.chat()],
    ['with spaces', (code) => ` ${code.slice(0, 3)} ${code.slice(3)}\n`, () => webChat(rig.connector.serviceUrl)],
    ['among words', (code) => `It says ${code}.`, () => rig.chat()],
  ])('a code typed %s finishes it, and is not stored', async (_how, typed, newChat) => {
    const chat = await begin(newChat())
    const code = rig.tokenService.signIn(chat.user.id)
    const message = chat.message(typed(code))
    await Promise.all([rig.post(message, watched.host), rig.post(message, watched.host)])
    expect(await afterCard(chat)).toEqual(signedIn)
    expect(written).toContain(message.id)
    expectNoTrace(code)
  })

  test('a code that was used, though its message could not be stored, works when that is delivered again', async () => {
    const chat = await begin()
    const code = rig.tokenService.signIn(chat.user.id)
    const message = chat.message(code)
    watched.proxy.inject(({ kind, body }) => kind === 'write' && body.includes(message.id), { status: 403 }, Infinity)
    expect((await rig.post(message, watched.host)).status).toBe(503)
    expect(rig.tokenService.tokens.has(chat.user.id)).toBe(true)
    watched.proxy.reset()
    await rig.post(message, watched.host)
    expect(await afterCard(chat)).toEqual(signedIn)
    expectNoTrace(code)
  })

  test('digits that are no code stay as they were typed, and the stand-in signs nobody in', async () => {
    const chat = await begin()
    rig.tokenService.signIn(chat.user.id)
    expect(await rig.say(chat, '000000')).toMatch(/^Invalid/)
    expect(await rig.say(chat, 'echo 012345')).toBe('012345')
    await rig.say(chat, 'token')
    expect(await rig.say(chat, rig.tokenService.signIn(chat.user.id))).toBe('token of 47')
    expect(await rig.say(chat, 'echo 543210')).toBe('543210')
  })

  test("a card's own sign-in gets its token from the code in the invoke, which is not stored", async () => {
    const chat = rig.chat()
    const profile = (state?) =>
      chat.invoke('adaptiveCard/action', { action: { type: 'Action.Execute', verb: 'profile', data: {} }, state })
    expect((await rig.post(profile())).body.value).toBe(`${rig.tokenService.url}/signin`)
    const code = rig.tokenService.signIn(chat.user.id)
    expect((await rig.post(profile(code), watched.host)).body.value).toBe('token of 47')
    expectNoTrace(code)
  })

  test('a sign-in under way is erased with its user', async () => {
    const chat = await begin()
    const flows = async () => (await rig.api('/api/storage/list', { prefix: `auth/msteams/${chat.user.id}` })).keys
    expect(await flows()).toHaveLength(1)
    await rig.api('/api/users/erase', { userId: chat.user.id })
    expect(await flows()).toEqual([])
  })

  test('no token reaches storage, though the bot gets it', async () => {
    const { host } = watched
    const chat = await begin()
    await rig.post(exchange(chat), host)
    const token = rig.tokenService.tokens.get(chat.user.id)
    await rig.post(
      chat.activity({ type: 'event', name: 'tokens/response', value: { connectionName: 'graph', token } }),
      host,
    )
    const invoke = press(chat)
    invoke.value.authentication = { id: 'a', connectionName: 'graph', token: `sso-for-${chat.user.id}` }
    await rig.post(invoke, host)
    expect((await rig.texts(chat.id, 4)).slice(1)).toEqual([
      'token of 47',
      'tokens/response 47: here 1, all 1',
      'pressed',
    ])
    await host.stop()
    expect(written).toMatch(/tokenExchange.*tokens\/response.*authentication/s)
    expect(written + host.logs()).not.toMatch(/sso-for-|user-token-/)
  })
})
