// How the bot answers: labels, ratings, status, Stop, streams, refusals and mentions.
import { waitFor } from '../../../support/host'
import { person, teamsChat } from '../../../support/teams-activities'
import { outOfTime, refusal, stopPressed, streamInfo } from '../../../support/teams-connector'
import type { Rig } from '../../../support/teams-rig'
import { MESSAGE_ENTITY } from '../../../support/teams-rules'

export const words = Array.from({ length: 40 }, (_, index) => `word${index}`).join(' ')

export function answering(theRig: () => Rig) {
  const newChat = (type?: string) => teamsChat(theRig().connector.serviceUrl, type)
  const kindsIn = (id: string) =>
    theRig()
      .connector.callsTo(id)
      .flatMap((call) => streamInfo(call)?.streamType ?? [])
  const executions = async (id: string) =>
    (await theRig().get(`/api/threads/${(await theRig().settled(id)).id}/executions`)).executions
  const rate = (chat, replyToId: string, reaction: string, feedbackText?: string, fields = {}) => {
    const actionValue = { reaction, feedback: JSON.stringify({ feedbackText }) }
    return theRig().post(
      chat.invoke('message/submitAction', { actionName: 'feedback', actionValue }, { replyToId, ...fields }),
    )
  }

  test.concurrent(
    "a model's answer has the label, the buttons and its citations, and a command's has none",
    async () => {
      const rig = theRig()
      const chat = newChat()
      await rig.post(
        chat.message(`sources [25] ${Array.from({ length: 24 }, (_, index) => `[${index + 1}]`).join('')}`),
      )
      await rig.post(chat.message('/count'))
      const [answer, counted] = await rig.connector.waitForMessages(chat.id, 2)
      const label = answer.entities.find(({ type }) => type === MESSAGE_ENTITY)
      expect(answer.channelData.feedbackLoop).toEqual({ type: 'default' })
      expect(label.additionalType).toEqual(['AIGeneratedContent'])
      expect(label.citation).toHaveLength(20)
      expect(label.citation[0]).toMatchObject({ position: 25, appearance: { url: 'https://policies.example/25' } })
      expect([counted.entities, counted.channelData]).toEqual([undefined, undefined])
    },
  )

  test('a rating is stored with its turn, replaced by the next, listed in pages, exported and erased', async () => {
    const rig = theRig()
    const [chat, other] = [newChat('groupChat'), person('Other')]
    for (const text of ['@ one', '@ two']) await rig.post(chat.mention(text))
    await rig.reply(chat.id, 2)
    const [first, second] = rig.connector.shown(chat.id).map(({ id }) => id)
    expect(await rate(chat, second, 'like')).toEqual({ status: 200, body: {} })
    await rate(chat, first, 'like', 'At first.')
    await Promise.all([1, 2].map(() => rate(chat, first, 'dislike', 'Wrong. '.repeat(500))))
    await rate(chat, first, 'like', ' ', { from: other })
    expect((await rate(chat, 'no such message', 'like')).status).toBe(200)
    expect((await rate(chat, first, 'love')).status).toBe(400)

    const { id: threadId, turns } = await rig.settled(chat.id)
    const page = await rig.get('/api/threads/feedback?limit=2')
    const rest = await rig.get(`/api/threads/feedback?cursor=${page.cursor}`)
    const [time, user] = [expect.any(String), expect.objectContaining(chat.user)]
    expect(page.feedback).toEqual([
      { threadId, turn: 1, reaction: 'like', user: expect.objectContaining(other), time },
      { threadId, turn: 1, reaction: 'dislike', text: 'Wrong. '.repeat(500).trim(), user, time },
    ])
    expect(rest).toEqual({ feedback: [{ threadId, turn: 2, reaction: 'like', user, time }] })
    expect(turns).toBe(2)
    expect((await rig.get('/api/threads/feedback?reaction=dislike')).feedback).toHaveLength(1)
    expect((await rig.host.get('/api/threads/feedback?cursor=nonsense')).status).toBe(400)
    expect((await rig.get(`/api/threads/${threadId}/export`)).turns.map(({ feedback }) => feedback.length)).toEqual([
      2, 1,
    ])
    expect(rig.host.logs()).not.toContain('Wrong.')

    await fetch(`${rig.host.url}/api/threads/${threadId}`, { method: 'DELETE' })
    expect((await rate(chat, first, 'like')).status).toBe(200)
    expect([await rig.get('/api/threads/feedback'), await rig.thread(chat.id)]).toEqual([{ feedback: [] }, undefined])
  })

  test.concurrent('suggested replies are those that Teams can show, for the person who asked', async () => {
    const chat = newChat()
    await theRig().post(chat.message('/offer'))
    const actions = ['Red', 'Green', 'Blue'].map((value) => ({ type: 'imBack', title: value, value }))
    expect(await theRig().reply(chat.id)).toMatchObject({
      text: 'Which?',
      suggestedActions: { to: [chat.user.id], actions },
    })
  })

  test.concurrent("a tool's title and then its status show, in the stream that the answer ends", async () => {
    const rig = theRig()
    const chat = newChat()
    const lines = ['Export the books', '語'.repeat(100)]
    const shows = (line: string) => waitFor(() => rig.connector.shown(chat.id)[0]?.text.startsWith(line))
    const url = rig.connector.host((response) => void shows(lines.shift()).then(() => response.end()))
    await rig.post(chat.message(`export ${JSON.stringify({ url, status: '語'.repeat(2000) })}`))
    await rig.reply(chat.id)
    expect(kindsIn(chat.id).join(' ')).toMatch(/^(informative ){2,}(streaming )*final$/)
    expect(rig.connector.shown(chat.id)).toMatchObject([{ text: expect.stringContaining('export run 1') }])
    expect(rig.connector.refusedTo(chat.id)).toEqual([])
  })

  test.concurrent('Stop at the second chunk stops the turn: no tool runs, and nothing more is sent', async () => {
    const rig = theRig()
    const chat = newChat()
    rig.connector.faults.set(chat.id, (call) => (streamInfo(call)?.streamId ? stopPressed : undefined))
    await rig.post(chat.message('export slowly'))
    expect(await executions(chat.id)).toEqual([])
    expect([rig.connector.messages(chat.id), rig.connector.refusedTo(chat.id).length]).toEqual([[], 1])
    await rig.post(chat.message('/count'))
    expect((await rig.reply(chat.id)).text).toBe('1')
  })

  test.concurrent.each([
    ['while its tool runs', (info) => info?.streamId],
    ['at its last message', (info) => info?.streamType === 'final'],
  ])('an answer that is stopped %s is not sent, and the effect is reported', async (when, isStopped) => {
    const rig = theRig()
    const chat = newChat()
    rig.connector.faults.set(chat.id, (call) => (isStopped(streamInfo(call)) ? stopPressed : undefined))
    const seen = () => (when.includes('tool') ? rig.connector.refusedTo(chat.id) : kindsIn(chat.id)).length > 0
    const url = rig.connector.host((response) => void waitFor(seen).then(() => response.end()))
    await rig.post(chat.message(`export ${JSON.stringify({ url })}`))
    await rig.reply(chat.id)
    expect((await rig.settled(chat.id)).status).toBe('idle')
    expect(rig.connector.texts(chat.id)).toEqual(['Stopped. "Export the books" had already begun, and it completed.'])
  })

  test.concurrent('one stream goes on across a hand-over, and is ended', async () => {
    const rig = theRig()
    const chat = newChat()
    await rig.post(chat.message('export slowly'))
    expect((await rig.reply(chat.id)).text).toBe(`${words}\n\n${words}`)
    const chunks = rig.connector.callsTo(chat.id).filter((call) => streamInfo(call)?.streamType === 'streaming')
    expect(chunks.at(-1).activity.text.length).toBeGreaterThan(words.length)
    expect(rig.connector.shown(chat.id)).toHaveLength(1)
    expect([...rig.connector.refusedTo(chat.id), ...rig.connector.openStreams(chat.id)]).toEqual([])
  })

  test.concurrent.each([
    ['a chunk', (info) => info?.streamId],
    ['its last message', (info) => info?.streamType === 'final'],
  ])('a stream that runs out of time at %s is finished by an edit', async (_when, isLate) => {
    const rig = theRig()
    const chat = newChat()
    rig.connector.faults.set(chat.id, (call) => (isLate(streamInfo(call)) ? outOfTime : undefined))
    await rig.post(chat.message('slowly'))
    await rig.settled(chat.id)
    expect(rig.connector.shown(chat.id)).toMatchObject([{ type: 'message', text: words }])
    expect(rig.connector.callsTo(chat.id).at(-1).method).toBe('PUT')
  })

  test.concurrent('a card that the connector refuses is replaced by a word that says so', async () => {
    const rig = theRig()
    const chat = newChat()
    rig.connector.faults.set(chat.id, ({ activity }) => activity.attachments && refusal(413, 'MessageSizeTooBig'))
    await rig.post(chat.message('/card'))
    const { id } = await rig.settled(chat.id)
    expect(rig.connector.texts(chat.id)).toEqual([`My reply could not be shown here. Reference: ${id}-1`])
  })

  test.concurrent('in a group a reminder mentions the person it is for, and an answer does not', async () => {
    const chat = newChat('channel')
    await theRig().post(chat.mention('@ remind {}'))
    const [answer, reminder] = await theRig().connector.waitForMessages(chat.id, 2)
    const mention = { type: 'mention', text: '<at>Test User</at>', mentioned: { id: chat.user.id, name: 'Test User' } }
    expect(reminder).toMatchObject({ text: '<at>Test User</at> Stand-up.', entities: [mention] })
    expect(answer.text).not.toContain('<at>')
  })
}
