import { waitFor } from '../../support/host'
import { echoScript } from '../../support/model-server'
import { person, teamsChat, tenantId, webChat } from '../../support/teams-activities'
import { refusal, startTeamsConnector, streamInfo } from '../../support/teams-connector'
import { answerOf, startRig, type Rig } from '../../support/teams-rig'

let rig: Rig
const words = Array.from({ length: 40 }, (_, index) => `word${index}`).join(' ')
const essay = Array.from({ length: 90 }, (_, index) => `${index}: ${'長い'.repeat(500)}.`).join('\n\n')
beforeAll(async () => {
  rig = await startRig()
  rig.model.script = (request) => {
    if (request.last.text.endsWith('slowly')) return { text: words, chunkDelayMs: 100 }
    // In a group the speaker's name comes first.
    const text = request.last.text.replace(/^.*?(?=pay \{"note":"lunch"\}$)/s, '')
    return text === 'essay' ? essay : echoScript({ ...request, last: { ...request.last, text } })
  }
})
afterAll(() => rig.stop())

const newChat = (type?: string, user?) => teamsChat(rig.connector.serviceUrl, type, user)
const proactive = async (body, key?: string) =>
  answerOf(await rig.host.post('/api/proactive', body, key ? { 'idempotency-key': key } : {}))
async function startedChat() {
  const chat = newChat()
  await rig.post(chat.message('/count'))
  return { ...chat, threadId: (await rig.settled(chat.id)).id }
}

describe('messages', () => {
  test('a command sees the verified user', async () => {
    const chat = newChat('groupChat')
    await rig.post(chat.mention('@ /user'))
    expect(JSON.parse((await rig.reply(chat.id)).text)).toEqual({ ...chat.user, tenantId, isGroup: true })
  })

  test.each([
    ['@ /args a  b\n', '[a  b]'],
    ['@&nbsp;/args a', '[a]'],
    ['@\u00a0/ARGS a', '[a]'],
    ['/args a @ b', '[a b]'],
    ['@ /args <at>Someone Else</at>', '[@Someone Else]'],
    ['@', expect.stringContaining('@Help Desk')],
  ])("the bot's own mention is taken out of %j", async (text, reply) => {
    const chat = newChat('channel')
    await rig.post(chat.mention(text))
    expect((await rig.reply(chat.id)).text).toEqual(reply)
  })

  test('each thread of a channel has its own state, and the model is told who speaks', async () => {
    const first = newChat('channel')
    const second = teamsChat(rig.connector.serviceUrl, 'channel', first.user, first.id.replace(/\d+$/, '1'))
    for (const chat of [first, first, second]) await rig.post(chat.mention('@ /count'))
    await rig.post(second.mention('@ hello', { from: person('Second Speaker') }))
    expect((await rig.reply(first.id, 2)).text).toBe('2')
    expect((await rig.reply(second.id)).text).toBe('1')
    expect((await rig.reply(second.id, 2)).text).toMatch(/Second Speaker.*hello/s)
  })

  test("an attachment or a card's value alone reaches the model, and Teams' HTML copy does not", async () => {
    const chat = newChat()
    const file = { contentType: 'application/vnd.microsoft.teams.file.download.info', name: 'report.pdf', content: {} }
    await rig.post(chat.message(undefined, { attachments: [file] }))
    await rig.post(chat.message(undefined, { value: { colour: 'teal' } }))
    await rig.post(chat.message('plain'))
    await rig.reply(chat.id, 4)
    const leftOut = expect.stringContaining('I left out `report.pdf`')
    const texts = [expect.stringContaining('report.pdf'), leftOut, expect.stringContaining('teal'), 'Echo: plain']
    expect(rig.connector.texts(chat.id)).toEqual(texts)
  })

  test('edits, reactions and other activities are acknowledged and store nothing', async () => {
    const chat = newChat()
    const others = [
      chat.message('/count', { type: 'messageUpdate', channelData: { eventType: 'editMessage' } }),
      chat.activity({ type: 'messageDelete' }),
      chat.activity({ type: 'messageReaction', reactionsAdded: [{ type: 'like' }], replyToId: '1' }),
      chat.activity({ type: 'conversationUpdate', channelData: { eventType: 'teamRenamed' } }),
      chat.activity({ type: 'event', name: 'application/vnd.microsoft.readReceipt' }),
      chat.activity({ type: 'somethingNew' }),
      chat.message(' ', { attachments: [] }),
      chat.removed(),
    ]
    for (const activity of others) expect(await rig.post(activity)).toEqual({ status: 200 })
    expect((await rig.post(chat.invoke('composeExtension/query', {}))).status).toBe(501)
    expect(await rig.thread(chat.id)).toBeUndefined()
  })

  test('expectReplies gets the replies in the body, again on a redelivery, and none through the connector', async () => {
    const chat = newChat()
    const activity = chat.message('/card', { deliveryMode: 'expectReplies' })
    const first = await rig.post(activity)
    const attachments = [{ contentType: 'application/vnd.microsoft.card.adaptive' }]
    expect(first.body.activities).toMatchObject([{ type: 'message', replyToId: activity.id, attachments }])
    expect(await rig.post(activity)).toEqual(first)
    expect((await rig.post({ ...activity, type: 'typing' })).body).toEqual({ activities: [] })
    expect((await rig.settled(chat.id)).turns).toBe(1)
    expect(rig.connector.callsTo(chat.id)).toEqual([])
  })

  test('a Web Chat reply names the message that it answers', async () => {
    const chat = webChat(rig.connector.serviceUrl)
    const activity = chat.message('/count')
    await rig.post(activity)
    expect(await rig.reply(chat.id)).toMatchObject({ replyToId: activity.id, from: activity.recipient })
  })
})

describe('the welcome', () => {
  test('is sent once for each installation', async () => {
    const chat = newChat()
    await Promise.all(chat.installed().map((activity) => rig.post(activity)))
    await rig.settled(chat.id)
    await rig.post(chat.removed())
    for (const activity of chat.installed().reverse()) await rig.post(activity)
    expect(await rig.settled(chat.id)).toMatchObject({ turns: 2, uninstalled: false })
    expect(rig.connector.texts(chat.id)).toEqual(['Welcome aboard.', 'Welcome aboard.'])
  })

  test('is sent once in Web Chat, whose thread belongs to the visitor', async () => {
    const chat = webChat(rig.connector.serviceUrl)
    for (const activity of chat.opened()) await rig.post(activity)
    expect(await rig.settled(chat.id)).toMatchObject({ user: { id: chat.user.id } })
    expect(rig.connector.texts(chat.id)).toEqual(['Welcome aboard.'])
  })

  test('is not sent when a person joins a group', async () => {
    const chat = newChat('groupChat')
    await rig.post(chat.activity({ type: 'conversationUpdate', membersAdded: [chat.user] }))
    expect(await rig.thread(chat.id)).toBeUndefined()
  })
})

describe('delivery', () => {
  test.concurrent('a personal chat gets a stream that breaks no rule', async () => {
    const chat = newChat()
    await rig.post(chat.message('slowly'))
    expect((await rig.reply(chat.id)).text).toBe(words)
    const kinds = rig.connector.callsTo(chat.id).flatMap((call) => streamInfo(call)?.streamType ?? [])
    expect(kinds.join(' ')).toMatch(/^(streaming )+final$/)
    expect(rig.connector.refusedTo(chat.id)).toEqual([])
  })

  test.concurrent('a group gets a typing indicator and no stream', async () => {
    const chat = newChat('groupChat')
    await rig.post(chat.mention('@ slowly'))
    await rig.reply(chat.id)
    const calls = rig.connector.callsTo(chat.id)
    expect(calls.map(({ activity }) => activity.type).join(' ')).toMatch(/^(typing )+message$/)
    expect([...calls.filter(streamInfo), ...rig.connector.refusedTo(chat.id)]).toEqual([])
  })

  test.concurrent.each([
    ['start', (info) => info, 0],
    ['middle', (info) => info?.streamId, 1],
    ['end', (info) => info?.streamType === 'final', 1],
  ])('a stream refused at its %s ends in an ordinary message', async (_name, refuses, deletions) => {
    const chat = newChat()
    rig.connector.faults.set(chat.id, (call) =>
      refuses(streamInfo(call)) ? refusal(403, 'ContentStreamNotAllowed') : undefined,
    )
    await rig.post(chat.message('slowly'))
    await rig.settled(chat.id)
    expect(rig.connector.shown(chat.id)).toMatchObject([
      { type: 'message', text: words, entities: [{ '@type': 'Message' }] },
    ])
    expect(rig.connector.callsTo(chat.id).filter(({ method }) => method === 'DELETE')).toHaveLength(deletions)
  })

  test.concurrent('a long reply is split between paragraphs', async () => {
    const chat = newChat()
    await rig.post(chat.message('essay'))
    await rig.settled(chat.id)
    const parts = rig.connector.texts(chat.id)
    expect(parts.join('')).toBe(essay)
    expect(parts.map((part) => /^\d+: /.test(part))).toEqual([true, true, true, true])
  })

  test.concurrent('replies past the rate limit wait as long as they are told, and keep their order', async () => {
    const chat = newChat()
    await rig.post(chat.message('/burst'))
    await rig.reply(chat.id, 12)
    expect(rig.connector.texts(chat.id)).toEqual(Array.from({ length: 12 }, (_, index) => `part ${index}`))
    for (const { at } of rig.connector.refusedTo(chat.id)) {
      expect(rig.connector.callsTo(chat.id).filter((call) => call.at > at && call.at < at + 990)).toEqual([])
    }
  })

  test.concurrent.each([412, 502])('a reply that meets %i is sent again', async (status) => {
    const chat = newChat()
    const failures = [refusal(status, 'Transient')]
    rig.connector.faults.set(chat.id, ({ activity }) => (activity.type === 'message' ? failures.pop() : undefined))
    await rig.post(chat.message('/count'))
    expect((await rig.reply(chat.id)).text).toBe('1')
    expect(failures).toEqual([])
  })

  test.concurrent(
    'a reply refused for good is shown to the operator, the user is told, and the next one arrives',
    async () => {
      const chat = newChat()
      rig.connector.faults.set(chat.id, ({ activity }) =>
        activity.text === '1' ? refusal(400, 'BadSyntax') : undefined,
      )
      await rig.post(chat.message('/count'))
      await rig.post(chat.message('/count'))
      await rig.reply(chat.id, 2)
      expect(rig.connector.texts(chat.id)).toEqual([expect.stringMatching(/^My reply could not be shown/), '2'])
      expect((await rig.settled(chat.id)).status).toBe('trouble')
      expect(rig.connector.refusedTo(chat.id)).toHaveLength(1)
    },
  )
})

describe('proactive messages', () => {
  test('a text and a prompt reach the user in order, by either id', async () => {
    const chat = await startedChat()
    await rig.post(teamsChat(rig.connector.serviceUrl, 'groupChat', chat.user).mention('@ /count'))
    const answer = await proactive({ userId: chat.user.aadObjectId, text: 'Laptop ready.', prompt: '' })
    expect(answer).toEqual({ status: 202, body: { threadId: chat.threadId, duplicate: false } })
    await proactive({ threadId: chat.threadId, prompt: 'Remind them.' })
    await rig.reply(chat.id, 3)
    expect(rig.connector.texts(chat.id)).toEqual(['1', 'Laptop ready.', expect.stringMatching(/^Echo: .*Remind them/s)])
  })

  test('an Idempotency-Key sends once, even after the user has moved to another chat', async () => {
    const chat = await startedChat()
    const message = { userId: chat.user.id, text: 'Once.' }
    await Promise.all([proactive(message, 'k'), proactive(message, 'k')])
    await rig.post(newChat('personal', chat.user).message('/count'))
    expect((await proactive(message, 'k')).body).toEqual({ threadId: chat.threadId, duplicate: true })
    expect((await proactive({ ...message, text: 'Other.' }, 'k')).status).toBe(422)
    await rig.settled(chat.id)
    expect(rig.connector.texts(chat.id)).toEqual(['1', 'Once.'])
  })

  test('the newest serviceUrl is used', async () => {
    const [chat, moved] = [await startedChat(), await startTeamsConnector()]
    await rig.post(chat.activity({ type: 'conversationUpdate', serviceUrl: moved.serviceUrl }))
    await proactive({ threadId: chat.threadId, text: 'Moved.' })
    expect(await moved.waitForMessages(chat.id).finally(moved.stop)).toMatchObject([{ text: 'Moved.' }])
  })

  test('an uninstalled bot says so, until the user writes again', async () => {
    const chat = await startedChat()
    await rig.post(chat.removed())
    const message = { userId: chat.user.id, text: 'Hello?' }
    expect(await proactive(message)).toMatchObject({ status: 409, body: { code: 'bot_uninstalled' } })
    await rig.post(chat.message('/count'))
    expect((await proactive(message)).status).toBe(202)
  })

  test('a connector that says the bot is blocked counts as an uninstall', async () => {
    const chat = await startedChat()
    const body = { errorCode: 209, message: '{"subCode":"MessageWritesBlocked"}' }
    rig.connector.faults.set(chat.id, () => ({ status: 403, body }))
    await proactive({ threadId: chat.threadId, text: 'Hello?' })
    await waitFor(async () => (await rig.thread(chat.id)).uninstalled)
    expect((await proactive({ threadId: chat.threadId, text: 'Hello?' })).status).toBe(409)
  })

  test.each([
    [{ text: 'a' }, 400, 'invalid_request'],
    [{ threadId: 't', userId: 'u', text: 'a' }, 400, 'invalid_request'],
    [{ threadId: 't', text: ' ' }, 400, 'invalid_request'],
    [{ threadId: 't', text: 'a', prompt: 'b' }, 400, 'invalid_request'],
    [{ threadId: 't', text: 'a' }, 404, 'thread_not_found'],
    [{ userId: 'u', text: 'a' }, 404, 'user_not_found'],
  ])('%j gets %i', async (body, status, code) => {
    expect(await proactive(body)).toMatchObject({ status, body: { code } })
  })
})

describe('approvals', () => {
  const cardIn = (message) => message.attachments[0].content
  const cardsTo = (id: string) =>
    rig.connector
      .messages(id)
      .filter(({ attachments }) => attachments)
      .map(cardIn)
  const cardTo = (id: string) => waitFor(() => cardsTo(id).find(({ actions }) => actions))
  const press = (chat, { type, verb, data }, fields?) =>
    rig.post(chat.invoke('adaptiveCard/action', { action: { type, verb, data }, trigger: 'manual' }, fields))
  async function executions(id: string) {
    return (await rig.get(`/api/threads/${(await rig.settled(id)).id}/executions`)).executions
  }
  const completed = (id: string) =>
    waitFor(async () => (await executions(id)).find(({ status }) => status === 'completed'))

  test.concurrent('in a group only the asker decides, and repeated clicks run the tool once', async () => {
    const chat = newChat('groupChat')
    await rig.post(chat.mention('@ pay {"note":"lunch"}'))
    const [approve, deny] = (await cardTo(chat.id)).actions
    const other = await press(chat, approve, { from: person('Bystander') })
    expect(other.body).toMatchObject({ statusCode: 200, value: 'This request is not yours to decide.' })

    await Promise.all([press(chat, approve), press(chat, approve)])
    const late = await press(chat, deny)
    expect(JSON.stringify(late.body.value)).toContain('Already approved by Test User.')
    expect(late.body.value.actions).toBeUndefined()
    expect(await completed(chat.id)).toMatchObject({ result: 'pay run 1', approval: { decidedBy: chat.user } })
  })

  test.concurrent('a Web Chat submit denies', async () => {
    const chat = webChat(rig.connector.serviceUrl)
    await rig.post(chat.message('pay {"note":"lunch"}'))
    const [, deny] = (await cardTo(chat.id)).actions
    expect(deny.type).toBe('Action.Submit')
    await rig.post(chat.message(undefined, { value: deny.data, channelData: { postBack: true } }))
    expect(await executions(chat.id)).toMatchObject([{ status: 'denied' }])
  })

  test.concurrent('a named approver decides from their own chat, and nobody can pose as them', async () => {
    const [asker, approver] = [newChat(), await startedChat()]
    await rig.post(asker.message(`grant {"approver":"${approver.user.aadObjectId}"}`))
    const [approve] = (await cardTo(approver.id)).actions
    expect((await cardTo(asker.id)).actions).toMatchObject([{ title: 'Withdraw' }])

    await press(asker, approve)
    const posing = webChat(rig.connector.serviceUrl, { id: approver.user.aadObjectId })
    await rig.post(posing.message(undefined, { value: approve.data }))
    expect(await executions(asker.id)).toMatchObject([{ status: 'awaitingApproval' }])

    await rig.post(approver.message(undefined, { value: approve.fallback.data }))
    expect(rig.connector.texts(approver.id).at(-1)).toBe('Approved by Test User.')
    expect((await completed(asker.id)).result).toBe('grant run 1')
  })

  test('a click on a request that is gone says so', async () => {
    const data = { verb: 'turnkeep.approval', threadId: 'none', executionId: 'none', approved: true }
    const action = { type: 'Action.Execute', verb: data.verb, data }
    expect((await press(newChat(), action)).body.value).toBe('This request no longer exists.')
    expect((await press(newChat(), { ...action, data: { ...data, approved: 'no' } })).status).toBe(400)
  })
})
