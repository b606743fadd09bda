// The kinds of work that release 2 added open whole. Nothing here looks at how today's build stores them.
import { waitFor } from '../support/host'
import { readStored } from './raw-storage'
import { openRecording, recordingsSince, type Opened } from './recording'
import { use } from './stage'

describe.each(recordingsSince(2))('what release %i left on %s', (release, provider) => {
  let stage: Opened
  let notes: Opened['notes']
  beforeAll(async () => {
    stage = await openRecording(release, 'features', provider)
    notes = stage.notes
  })
  afterAll(() => stage?.stop())

  const talksOn = (chat) => stage.say(chat, 'and now?', 'Echo: and now?')
  const texts = (chat) => stage.connector.texts(chat.id)
  const stored = async () => JSON.stringify(await readStored(stage.storage))

  describe('finished work', () => {
    test('is exported as that release exported it, with its files, ratings and sub-agents', async () => {
      for (const { format: _, ...exported } of notes.exports) {
        expect(await stage.ok('GET', `threads/${exported.thread.id}/export`)).toMatchObject(exported)
      }
    })

    test('old files reach the model and a tool, and are erased with their thread', async () => {
      const { files } = notes
      await stage.say(files, use('read', 'notes.txt'), 'read a secret recipe')
      const { messages } = stage.model.requests.find(({ userText }) => userText === use('read', 'notes.txt'))
      expect(JSON.stringify(messages)).toContain(files.image)

      const secret = new RegExp(`a secret recipe|${btoa('a secret recipe')}|${files.image}`)
      const { id } = await stage.reaches(files, 'idle')
      expect(secret.test(await stored())).toBe(true)
      await stage.ok('DELETE', `threads/${id}`)
      expect(secret.test(await stored())).toBe(false)
    })

    test('a rating is listed, and the old reply can be rated again', async () => {
      const { rated } = notes
      const ratings = async () => (await stage.ok('GET', 'threads/feedback')).feedback
      expect(await ratings()).toMatchObject(rated.feedback)
      await stage.rate(rated, rated.replyToId, 'like')
      expect(await ratings()).toMatchObject([{ turn: 1, reaction: 'like' }])
    })

    test('a web chat shows what it showed, knows its old message, and goes on', async () => {
      expect(await stage.ok('GET', 'chat/web')).toMatchObject(notes.webChat)
      expect(await stage.useChat('web', use('act', 'on the web'))).toContain('did on the web')
      expect(await stage.useChat('web', 'onward')).toContain('onward')
      expect(stage.count('on the web')).toBe(0)
    })
  })

  describe('a call', () => {
    test('with half a quorum needs one more person, and only one', async () => {
      const { asker, first, second } = notes.quorum
      await stage.click(first, first.card.actions[0])
      expect(await stage.executions(asker)).toMatchObject([{ status: 'awaitingApproval' }])
      await stage.click(second, second.card.actions[0])
      await stage.hears(asker, 'did released by 2')
      await talksOn(asker)
      expect(stage.count('released by 2')).toBe(1)
    })

    test('that is safe, and was killed, runs again under its old key', async () => {
      await stage.hears(notes.keyed, 'did held with a key')
      expect(stage.effects().filter((line) => line.startsWith('key '))).toEqual([notes.keyUsed])
    })

    test('that is unknown is not repeated without approval', async () => {
      await stage.say(notes.doubted, use('wire', 'wired'), 'Result')
      expect(await stage.executions(notes.doubted)).toMatchObject([
        { status: 'unknown' },
        { status: 'awaitingApproval' },
      ])
      expect(stage.count('wired')).toBe(0)
    })

    test('that acted is not repeated by the answer that was being regenerated', async () => {
      const chat = () => stage.ok('GET', `chat/${notes.regenerated.id}`).then(JSON.stringify)
      await waitFor(async () => (await chat()).includes('approval-requested'))
      expect(stage.count('acted once')).toBe(0)
    })

    test('that an older build left to a newer one runs once', async () => {
      await stage.hears(notes.lacksTool, 'did shipped')
      await talksOn(notes.lacksTool)
      expect(stage.count('shipped')).toBe(1)
    })
  })

  test('a message that was still waiting brings its file to the model', () =>
    stage.hears(notes.lateFile, 'a late file'))

  describe('a sub-agent', () => {
    test('killed in a model step gives its answer', async () => {
      await stage.hears(notes.childThinks, 'Echo: thinking as a child')
      await talksOn(notes.childThinks)
    })

    test('killed in a tool leaves that call unknown, and answers once it is resolved', async () => {
      const [{ childThreadId }] = await stage.executions(notes.childActs)
      const path = `threads/${childThreadId}/executions`
      const { id } = await waitFor(async () =>
        (await stage.ok('GET', path)).executions.find(({ status }) => status === 'unknown'),
      )
      await stage.ok('POST', `${path}/${id}/resolve`, { result: 'It went through' })
      await stage.hears(notes.childActs, 'It went through')
      await talksOn(notes.childActs)
      expect(stage.count('held in the child')).toBe(0)
    })

    test('that waits for a person is approved by its old card', async () => {
      const { childAsks } = notes
      await stage.click(childAsks, childAsks.card.actions[0])
      await stage.hears(childAsks, 'did paid by the child')
      await talksOn(childAsks)
      expect(stage.count('paid by the child')).toBe(1)
    })

    test('that waits for an operation hears of it by its old id', async () => {
      await stage.ok('POST', `operations/${notes.childOrders.operationId}`, { result: 'Delivered' })
      await stage.hears(notes.childOrders, 'Delivered')
      await talksOn(notes.childOrders)
      expect(stage.count('ordered by the child')).toBe(0)
    })

    test('that has finished is erased with its parent', async () => {
      const { id } = notes.exports.at(-1).thread
      const [{ childThreadId }] = (await stage.ok('GET', `threads/${id}/executions`)).executions
      await stage.ok('GET', `threads/${childThreadId}`)
      await stage.ok('DELETE', `threads/${id}`)
      expect((await stage.call('GET', `threads/${childThreadId}`)).status).toBe(404)
    })
  })

  test.each([
    ['after a step that failed', 'failedStep', 'Out of stock, did apologised', { reserved: 0, apologised: 1 }],
    [
      'after a loop that used one step name twice',
      'loop',
      'did charged tea, did charged milk, did receipt',
      { 'charged tea': 0, 'charged milk': 0, receipt: 1 },
    ],
    ["that an older build left for the type of a step's result", 'lacksType', 'quoted 990', { priced: 0 }],
  ])('a handler goes on %s', async (_, name, reply, counts) => {
    await stage.connector.waitForMessages(notes[name].id)
    await talksOn(notes[name])
    expect(texts(notes[name])).toEqual([reply, 'Echo: and now?'])
    for (const [label, count] of Object.entries(counts)) expect(stage.count(label)).toBe(count)
  })

  test('a schedule finishes the occurrence that was killed, and runs those that it missed', async () => {
    await stage.hears(notes.subscriber, 'footer 09:09:30')
    const missed = ['09:09:00', '09:09:30']
    expect(texts(notes.subscriber)).toEqual([
      'footer 09:06:30',
      ...missed.flatMap((time) => [`digest ${time}`, `footer ${time}`]),
    ])
    expect(stage.effects().filter((line) => line.startsWith('gathered'))).toEqual(
      missed.map((time) => `gathered ${time}`),
    )
  })

  test('afterTurn gets the turns that it was owed, in order, and then a new one', async () => {
    const calls = () => stage.effects().filter((line) => line.startsWith('after turn'))
    await waitFor(() => calls().length === 2)
    await stage.say(notes.owed, 'owed third', 'owed third')
    await waitFor(() => calls().length === 3)
    expect(calls()).toEqual([1, 2, 3].map((turn) => `after turn ${turn}, with usage`))
  })
})
