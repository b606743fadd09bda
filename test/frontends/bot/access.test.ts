import { SignJWT, UnsecuredJWT } from 'jose'
import { startConnector } from '../../support/connector'
import { waitFor, type Host } from '../../support/host'
import { appId, teamsChat, tenantId, webChat } from '../../support/teams-activities'
import { botToken, signingKey } from '../../support/teams-identity'
import { answerOf, startRig, type Rig } from '../../support/teams-rig'

let rig: Rig
let unsigned: Host
beforeAll(async () => {
  rig = await startRig()
  unsigned = await rig.addHost({ BOT_APP_ID: undefined, BOT_ALLOWED_TENANTS: undefined })
})
afterAll(() => rig.stop())

const newChat = () => teamsChat(rig.connector.serviceUrl)
const sign = (claims = {}, key?) => rig.identity.sign({ serviceurl: rig.connector.serviceUrl, ...claims }, key)
const post = async (body, token) =>
  answerOf(await rig.host.post('/api/messages', body, token ? { authorization: `Bearer ${token}` } : {}))
const inSeconds = (seconds: number) => Date.now() / 1000 + seconds
const entra = `https://login.microsoftonline.com/${tenantId}/v2.0`

describe('tokens', () => {
  test.each([
    ['a channel token', () => sign()],
    ['one that expired within the allowed skew', () => sign({ exp: inSeconds(-200) })],
    ['an Entra v2 token', () => sign({ iss: entra }, rig.identity.entraKey)],
    ['an Entra v1 token', () => sign({ iss: `https://sts.windows.net/${tenantId}/` }, rig.identity.entraKey)],
  ])("%s is taken, and the reply carries the bot's own token", async (_name, token) => {
    const chat = newChat()
    expect((await post(chat.message('/count'), await token())).status).toBe(200)
    expect(await rig.reply(chat.id)).toMatchObject({ text: '1', conversation: { id: chat.id } })
    expect(rig.connector.callsTo(chat.id)[0].headers.authorization).toBe(`Bearer ${botToken}`)
  })

  const claims = () => ({ iss: 'https://api.botframework.com', aud: appId, exp: inSeconds(60) })
  const altered = (from: string | RegExp, to: string) =>
    sign({ serviceurl: rig.connector.serviceUrl.replace(from, to) })
  test.each([
    ['no token', () => undefined, 401, 'missing_token'],
    ['a token that is not a JWT', () => 'a.b.c', 403, 'invalid_token'],
    ['no signature', () => new UnsecuredJWT(claims()).encode(), 403, 'invalid_token'],
    [
      'another algorithm',
      () => new SignJWT(claims()).setProtectedHeader({ alg: 'HS256' }).sign(Buffer.alloc(32)),
      403,
      'invalid_token',
    ],
    ['an unpublished key', () => sign({}, signingKey()), 403, 'invalid_token'],
    ["another issuer's key", () => sign({}, rig.identity.entraKey), 403, 'invalid_token'],
    ['another audience', () => sign({ aud: 'another-bot' }), 403, 'invalid_token'],
    ['another tenant as issuer', () => sign({ iss: 'https://sts.windows.net/other/' }), 403, 'invalid_token'],
    ['an expired token', () => sign({ exp: inSeconds(-400) }), 403, 'invalid_token'],
    ['no expiry', () => sign({ exp: undefined }), 403, 'invalid_token'],
    ['a token for later', () => sign({ nbf: inSeconds(600) }), 403, 'invalid_token'],
    ['no serviceurl claim', () => sign({ serviceurl: undefined }), 403, 'service_url_mismatch'],
    [
      'an Entra token without that claim',
      () => sign({ iss: entra, serviceurl: undefined }, rig.identity.entraKey),
      403,
      'service_url_mismatch',
    ],
    ['a claim for another scheme', () => altered('http', 'https'), 403, 'service_url_mismatch'],
    ['a claim for another port', () => altered(/:\d+/, `:${new URL(rig.model.url).port}`), 403, 'service_url_mismatch'],
    ['a claim for another path', () => altered('emea', 'amer'), 403, 'service_url_mismatch'],
  ])('%s is refused, and nothing is stored or sent', async (_name, token, status, code) => {
    const chat = newChat()
    expect(await post(chat.message('/count'), await token())).toMatchObject({ status, body: { code } })
    expect(await rig.thread(chat.id)).toBeUndefined()
    expect(rig.connector.callsTo(chat.id)).toEqual([])
  })

  test('a key signs only for the channels that it is endorsed for', async () => {
    expect((await rig.post(newChat().message('hi', { channelId: 'slack' }))).body.code).toBe('channel_not_endorsed')
    expect((await rig.post(newChat().message('hi', { channelId: 'msteams:COPILOT' }))).status).toBe(200)
  })

  test('keys are cached, and fetched again for one that is new', async () => {
    await rig.post(newChat().activity({ type: 'typing' }))
    const fetches = rig.identity.keyFetches.length
    await rig.post(newChat().activity({ type: 'typing' }))
    expect(rig.identity.keyFetches).toHaveLength(fetches)

    const key = signingKey(['msteams'])
    rig.identity.keys.get('/login.botframework.com/v1/.well-known/keys').push(key.jwk)
    await waitFor(async () => (await post(newChat().activity({ type: 'typing' }), await sign({}, key))).status === 200)
    expect(rig.identity.keyFetches).toHaveLength(fetches + 1)
  })

  test('keys that cannot be fetched give 503, so that the channel tries again', async () => {
    const token = await sign({ iss: 'https://sts.windows.net/d6d49420-f39b-4df7-a1dc-d59a935871db/' })
    const answer = await post(newChat().message('hi'), token)
    expect(answer).toMatchObject({ status: 503, body: { code: 'signing_keys_unavailable' } })
  })
})

describe('allowed tenants', () => {
  test.each([
    ['another tenant', { tenantId: 'other' }, { tenant: { id: 'other' } }],
    ['two tenants, one of them foreign', { tenantId }, { tenant: { id: 'other' } }],
    ['no tenant', {}, {}],
  ])('a Teams activity that names %s is refused', async (_name, conversation, channelData) => {
    const chat = newChat()
    const answer = await rig.post(chat.message('hi', { conversation: { id: chat.id, ...conversation }, channelData }))
    expect(answer).toMatchObject({ status: 403, body: { code: 'tenant_not_allowed' } })
    expect(await rig.thread(chat.id)).toBeUndefined()
  })

  test("Web Chat is let in, but its client's word on Entra ids is not taken", async () => {
    const chat = webChat(rig.connector.serviceUrl, { id: 'dl_1', aadObjectId: 'someone-else', tenantId })
    await rig.post(chat.message('/user'))
    expect(JSON.parse((await rig.reply(chat.id)).text)).toEqual({ id: 'dl_1', isGroup: false })
  })
})

describe('bad input', () => {
  const deep = JSON.parse(`${'['.repeat(500)}${']'.repeat(500)}`)
  test.each([
    ['no conversation', { conversation: undefined }, 400, /conversation/],
    ['a blank conversation id', { conversation: { id: ' ' } }, 400, /conversation\.id/],
    ['a conversation id that is a path', { conversation: { id: '..' } }, 400, /conversation\.id/],
    ['no type', { type: undefined }, 400, /type/],
    ['no channel', { channelId: null }, 400, /channelId/],
    ['text that is not text', { text: 5 }, 400, /text/],
    ['a value nested without end', { value: deep }, 400, /levels deep/],
    ['over a megabyte', { text: 'x'.repeat(1024 * 1024) }, 413, /1 MB/],
  ])('%s is refused by name', async (_name, fields, status, detail) => {
    const chat = newChat()
    const answer = await rig.post(chat.message('hi', fields))
    expect(answer).toMatchObject({ status, body: { detail: expect.stringMatching(detail) } })
    expect(await rig.thread(chat.id)).toBeUndefined()
  })

  test.each(['{"type":', '', 'null', '[]'])('the body %j gets 400', async (body) => {
    expect((await post(body, await sign())).status).toBe(400)
  })

  test('null stands for a missing field, and the type may be in any case', async () => {
    const chat = newChat()
    await rig.post(
      chat.message('/count', {
        type: 'Message ',
        id: null,
        attachments: null,
        entities: null,
        value: null,
        name: null,
      }),
    )
    expect((await rig.reply(chat.id)).text).toBe('1')
  })
})

describe('without an app id', () => {
  const postUnsigned = async (activity) => answerOf(await unsigned.post('/api/messages', activity))

  test('replies go to loopback with no token, whatever characters the ids hold', async () => {
    const id = 'a/b?c#d e%2F/../ü'
    await postUnsigned(rig.connector.activity(id, '/count', { id: 'x/y?z' }))
    expect((await rig.reply(id)).text).toBe('1')
    expect(rig.connector.callsTo(id)[0].activityId).toBe('x/y?z')
    expect(rig.connector.callsTo(id)[0].headers).not.toHaveProperty('authorization')
  })

  // Each would lead to this test's own connector, if anywhere.
  test.each(['http://0.0.0.0:PORT/', 'http://user@127.0.0.1:PORT/', 'ftp://127.0.0.1:PORT/', 'nonsense', undefined])(
    'the serviceUrl %s is refused unless the replies go into the response',
    async (serviceUrl) => {
      const chat = teamsChat(serviceUrl?.replace('PORT', new URL(rig.connector.url).port))
      const refused = await postUnsigned(chat.message('/count'))
      expect(refused).toMatchObject({ status: 400, body: { code: 'invalid_service_url' } })
      const answered = await postUnsigned(chat.message('/count', { deliveryMode: 'expectReplies' }))
      expect(answered.body.activities).toMatchObject([{ text: '1' }])
      expect(unsigned.logs()).not.toContain('Blocked a request')
    },
  )

  test('a redirect is not followed', async () => {
    const elsewhere = await startConnector()
    const chat = newChat()
    const location = `${elsewhere.url}/v3/conversations/c/activities`
    rig.connector.faults.set(chat.id, () => ({ status: 307, headers: { location } }))
    await postUnsigned(chat.message('/count'))
    const status = async () => (await (await unsigned.get('/api/threads')).json()).threads.map((each) => each.status)
    await waitFor(async () => (await status()).includes('trouble'))
    await elsewhere.stop()
    expect(elsewhere.calls).toEqual([])
  })
})
