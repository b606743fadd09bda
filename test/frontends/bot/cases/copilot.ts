// What differs when the bot is a custom engine agent in Microsoft 365 Copilot.
import { waitFor } from '../../../support/host'
import { copilotChat, person, teamsChat, tenantId } from '../../../support/teams-activities'
import { outOfTime, streamInfo } from '../../../support/teams-connector'
import type { Rig } from '../../../support/teams-rig'
import { MESSAGE_ENTITY } from '../../../support/teams-rules'
import { words } from './answering'

export function inCopilot(theRig: () => Rig) {
  function newChat() {
    const { connector } = theRig()
    const chat = copilotChat(connector.serviceUrl)
    connector.inCopilot.add(chat.id)
    return chat
  }
  const cardsIn = ({ id }) =>
    theRig()
      .connector.shown(id)
      .flatMap(({ attachments }) => attachments?.[0].content ?? [])
  const said = ({ id }, part: string) =>
    waitFor(() =>
      theRig()
        .connector.messages(id)
        .find(({ text }) => text?.includes(part)),
    )

  test.concurrent('the stream begins before the model has said a word, and the answer ends it', async () => {
    const rig = theRig()
    const chat = newChat()
    await rig.post(chat.message('late'))
    await said(chat, 'word39')
    const [first] = rig.connector.callsTo(chat.id)
    expect([streamInfo(first).streamType, first.activity.text]).toEqual(['informative', 'Working on it…'])
    expect(rig.connector.shown(chat.id)).toMatchObject([{ type: 'message', text: words }])
    expect([...rig.connector.refusedTo(chat.id), ...rig.connector.openStreams(chat.id)]).toEqual([])
  })

  test.concurrent('a stream that runs out of time is followed by the answer, and not edited', async () => {
    const rig = theRig()
    const chat = newChat()
    rig.connector.faults.set(chat.id, (call) => (streamInfo(call)?.streamId ? outOfTime : undefined))
    await rig.post(chat.message('slowly'))
    expect((await rig.reply(chat.id)).text).toBe(words)
    expect(rig.connector.refusedTo(chat.id).map(({ method }) => method)).toEqual(['POST'])
  })

  test.concurrent(
    'an answer has its label and citations, and no buttons for a rating that would never come',
    async () => {
      const chat = newChat()
      await theRig().post(chat.message('sources [2]'))
      const { entities, channelData } = await theRig().reply(chat.id)
      expect(entities.find(({ type }) => type === MESSAGE_ENTITY)).toMatchObject({
        additionalType: ['AIGeneratedContent'],
        citation: [{ position: 2 }],
      })
      expect(channelData?.feedbackLoop).toBeUndefined()
    },
  )

  const channelData = { tenant: { id: tenantId } }
  test.concurrent.each([
    ['an entity', '/rows', { channelData }],
    ["the channel's data", '/picture', { entities: [] }],
    ["the channel's id", '/rows', { channelData, entities: [], channelId: 'msteams:COPILOT' }],
  ])('Copilot is known by %s, and the person is told that it takes no file', async (_by, command, fields) => {
    const chat = newChat()
    await theRig().post(chat.message(command, fields))
    expect((await theRig().reply(chat.id)).text).toMatch(/^I cannot send `\w+\.\w+` here, because Copilot/)
  })

  test.concurrent('an approval is followed by its result, with no edit and no mention', async () => {
    const rig = theRig()
    const chat = newChat()
    await rig.post(chat.message('pay {"note":"rent"}'))
    const { verb, data } = (await waitFor(() => cardsIn(chat)[0])).actions[0]
    const replyToId = rig.connector.shown(chat.id).at(-1).id
    const { body } = await rig.post(chat.invoke('adaptiveCard/action', { action: { verb, data } }, { replyToId }))
    expect(JSON.stringify(body.value)).toContain('Approved')
    expect((await said(chat, 'pay run 1')).text).not.toContain('<at>')
    await rig.settled(chat.id)
    expect([cardsIn(chat).length, rig.connector.refusedTo(chat.id)]).toEqual([1, []])
  })

  test.concurrent("a card in reply to a card's button is a new message", async () => {
    const rig = theRig()
    const chat = newChat()
    await rig.post(chat.message('/card'))
    const { id: replyToId } = await waitFor(() => rig.connector.shown(chat.id)[0])
    await rig.post(chat.invoke('adaptiveCard/action', { action: { verb: 'page', data: { page: 2 } } }, { replyToId }))
    await waitFor(() => cardsIn(chat).length === 2)
    expect(rig.connector.refusedTo(chat.id)).toEqual([])
  })

  test.concurrent("a sign-in card and a proactive message go to the person's chat in Teams", async () => {
    const rig = theRig()
    const chat = newChat()
    const own = teamsChat(rig.connector.serviceUrl, 'personal', chat.user)
    rig.connector.install(own)
    await rig.post(chat.message('mail {}'))
    expect(await waitFor(() => cardsIn(own)[0])).toMatchObject({ connectionName: 'graph' })
    await said(chat, 'Please sign in')
    await rig.post(own.message(rig.tokenService.signIn(own.user.id)))
    await said(chat, 'mail run 1')
    await rig.host.post('/api/proactive', { userId: chat.user.aadObjectId, text: 'Closed.' })
    await said(own, 'Closed.')
    expect(cardsIn(chat)).toEqual([])
  })

  describe("a person's data", () => {
    const ask = async (what: string, { aadObjectId: userId }) =>
      (await theRig().host.post(`/api/users/${what}`, { userId })).json()
    async function write(chat, text: string, fields = {}) {
      await theRig().post(chat.message(text, fields))
      await said(chat, text)
      await theRig().settled(chat.id)
    }
    const threadsOf = async ({ id }) =>
      (await (await theRig().host.get(`/api/threads?conversationId=${encodeURIComponent(id)}`)).json()).threads

    test.concurrent.each([false, true])(
      'has the chat in which only they have written, which is still a group (after a welcome: %s)',
      async (isWelcomed) => {
        const chat = newChat()
        if (isWelcomed) for (const activity of chat.installed()) await theRig().post(activity)
        await write(chat, 'my secret')
        await write(chat, 'unmarked', { channelData, entities: [] })
        expect(await threadsOf(chat)).toMatchObject([{ isGroup: true }])
        expect(JSON.stringify((await ask('export', chat.user)).threads)).toContain('my secret')
        expect((await ask('erase', chat.user)).erased.threads).toBe(1)
        expect(await threadsOf(chat)).toEqual([])
      },
    )

    const unmarked = { channelData, entities: [] }
    test.concurrent.each([
      ['after them', 1, {}],
      ['after them, from Teams', 1, unmarked],
      ['before them, from Teams', 0, unmarked],
    ])('does not have a chat in which someone else has written %s', async (_when, place, fields) => {
      const [chat, other] = [newChat(), person('Bob')]
      const writings = [() => write(chat, 'first of mine'), () => write(chat, 'second of mine')]
      writings.splice(place, 0, () => write(chat, 'theirs', { ...fields, from: other }))
      for (const writing of writings) await writing()
      for (const user of [chat.user, other]) {
        expect([(await ask('export', user)).threads, (await ask('erase', user)).erased.threads]).toEqual([[], 0])
      }
      expect(await threadsOf(chat)).toHaveLength(1)
    })
  })
}
