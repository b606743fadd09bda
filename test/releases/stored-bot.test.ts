// What each release stored for a hosted Agents SDK bot opens whole.
import { waitFor } from '../support/host'
import { openRecording, recordingsSince, type Opened } from './recording'

describe.each(recordingsSince(1))('a bot that release %i hosted on %s', (release, provider) => {
  let stage: Opened
  beforeAll(async () => void (stage = await openRecording(release, 'bot', provider)))
  afterAll(() => stage?.stop())

  test('keeps conversation and user state, and knows an old message', async () => {
    const { talked } = stage.notes
    await stage.post(talked.message)
    await stage.say(talked, 'count', 'here')
    expect(stage.connector.texts(talked.id)).toEqual(['here 2, all 2'])
    await stage.say(stage.activities({ user: talked.user }), 'count', 'here 1, all 3')
  })

  test('edits a message that the release sent', async () => {
    const { talked } = stage.notes
    await stage.post(stage.activities(talked).message('edit'))
    const edit = await waitFor(() => stage.connector.calls.find(({ method }) => method === 'PUT'))
    expect(edit).toMatchObject({ activityId: talked.draftId, activity: { text: 'edited' } })
  })

  test.each([
    ['after a step', 'afterStep', 'pay held', 1],
    ['prepared, before its user state was written', 'beforeWrite', 'pay before', 2],
    ['prepared, after its user state was written', 'afterWrite', 'pay after', 1],
  ])('finishes a turn that was killed %s, and repeats nothing', async (_, name, charge, count) => {
    const chat = stage.notes[name]
    const replies = [count, count + 1].map((each) => `here ${each}, all ${each}`)
    await stage.hears(chat, replies[0])
    await stage.say(chat, 'count', replies[1])
    expect(stage.connector.texts(chat.id)).toEqual(replies)
    expect(stage.count(charge)).toBe(0)
  })
})
