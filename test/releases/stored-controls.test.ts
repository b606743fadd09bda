// An app that an earlier release paused stays paused, and keeps its usage. The tests run in order, on one app.
import { waitFor } from '../support/host'
import { readStored } from './raw-storage'
import { openRecording, recordingsSince, type Opened } from './recording'

describe.each(recordingsSince(2))('an app that release %i paused on %s', (release, provider) => {
  let stage: Opened
  let notes: Opened['notes']
  beforeAll(async () => {
    stage = await openRecording(release, 'controls', provider)
    notes = stage.notes
  })
  afterAll(() => stage?.stop())

  const usage = async (by: string) => (await stage.ok('GET', `usage?by=${by}`)).usage

  test('keeps its controls and its usage', async () => {
    expect(await stage.ok('GET', 'controls')).toMatchObject({ paused: true, disabledTools: ['act'] })
    for (const by of ['day', 'user', 'model']) expect(await usage(by)).toMatchObject(notes.usage[by])
  })

  test("erases a person's old usage, and keeps the totals", async () => {
    const userId = notes.leaver.user.aadObjectId
    const isStored = async () => JSON.stringify(await readStored(stage.storage)).includes(userId)
    expect(await isStored()).toBe(true)
    await stage.ok('POST', 'users/erase', { userId })
    expect((await usage('user')).map(({ key }) => key)).not.toContain(userId)
    expect(await usage('day')).toMatchObject(notes.usage.day)
    expect(await isStored()).toBe(false)
  })

  test('runs nothing until the pause ends, and then the kept message and the approved call', async () => {
    expect([stage.model.requests, stage.connector.messages()]).toEqual([[], []])
    await stage.ok('PUT', 'controls', { paused: false })
    await stage.post(notes.kept.message)
    await stage.say(notes.kept, 'and now?', 'Echo: and now?')
    expect(stage.connector.texts(notes.kept.id)).toEqual(['Echo: anyone there?', 'Echo: and now?'])
    await stage.say(notes.approved, 'and now?', 'Echo: and now?')
    await stage.hears(notes.approved, 'did paid after the pause')
    expect(stage.count('paid after the pause')).toBe(1)
  })

  test('holds a person to the budget that they had spent', async () => {
    await stage.post(stage.activities(notes.spender).message('more, please'))
    await stage.connector.waitForMessages(notes.spender.id)
    expect(stage.model.requests.map(({ userText }) => userText)).not.toContain('more, please')
  })

  test("adds new usage to the day's old usage", async () => {
    const [old] = notes.usage.day
    await waitFor(async () => (await usage('day'))[0].turns === old.turns + 4)
    expect((await usage('day'))[0].inputTokens).toBeGreaterThan(old.inputTokens)
  })
})
