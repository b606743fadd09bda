// What each release stored for an agent opens whole. Nothing here looks at how today's build stores it.
import { runCommand, waitFor } from '../support/host'
import { readStored } from './raw-storage'
import { openRecording, programPath, recordingsSince, type Opened } from './recording'

const DAY = 86_400_000

describe.each(recordingsSince(1))('what release %i left on %s', (release, provider) => {
  let stage: Opened
  let notes: Opened['notes']
  beforeAll(async () => {
    stage = await openRecording(release, 'agent', provider)
    notes = stage.notes
  })
  afterAll(() => stage?.stop())

  const textOf = ({ output }) => output.at(-1).content[0].text
  const promptFor = (text: string) =>
    JSON.stringify(stage.model.requests.find(({ userText }) => userText === text).messages)
  const talksOn = (chat) => stage.say(chat, 'and now?', 'Echo: and now?')
  const pathOf = async (chat) => `threads/${(await stage.thread(chat)).id}`
  const stored = async () => JSON.stringify(await readStored(stage.storage))

  describe('finished work', () => {
    test('is exported as that release exported it', async () => {
      for (const { format: _, ...exported } of notes.exports) {
        expect(await stage.ok('GET', `threads/${exported.thread.id}/export`)).toMatchObject(exported)
      }
    })

    test('is listed, and its responses can be retrieved', async () => {
      const { threads } = await stage.ok('GET', 'threads?limit=200')
      expect(threads.map(({ id }) => id)).toEqual(expect.arrayContaining(notes.exports.map(({ thread }) => thread.id)))
      const own = await stage.ok('GET', `threads?userId=${notes.chat.user.aadObjectId}`)
      expect(own.threads).toMatchObject([{ conversationId: notes.chat.id }])
      for (const { id, status, output, usage } of [notes.long.early, notes.compacted.early, notes.keyed]) {
        expect(await stage.ok('GET', `v1/responses/${id}`)).toMatchObject({ id, status, output, usage })
      }
    })

    test('a long thread goes on with its whole history and its state', async () => {
      const next = await stage.ask('long again', notes.long.last)
      expect(next.thread_id).toBe(notes.long.last.thread_id)
      expect(promptFor('long again').match(/long \d+ x{1600}/g)).toHaveLength(140)
      expect(textOf(await stage.ask('/count', next))).toBe('count 3')
    })

    test('a branch goes on, and an early response begins another', async () => {
      expect((await stage.ask('same branch', notes.branch)).thread_id).toBe(notes.branch.thread_id)
      expect(promptFor('same branch')).toMatch(/long 1 .*long 20 .*on the branch/)
      expect(promptFor('same branch')).not.toContain('long 21 ')
      const branch = await stage.ask('new branch', notes.long.early)
      expect(promptFor('new branch').match(/long \d+ /g)).toHaveLength(6)
      expect(textOf(await stage.ask('/count', branch))).toBe('count 2')
    })

    test('a compacted thread goes on from its summary, and branches from before it', async () => {
      await stage.ask('summarised', notes.compacted.last)
      expect(promptFor('summarised')).toContain('The gist of it.')
      expect(promptFor('summarised')).not.toContain('old 1 ')
      await stage.ask('unsummarised', notes.compacted.early)
      expect(promptFor('unsummarised')).toMatch(/did before the summary.*old 1 /)
      expect(promptFor('unsummarised')).not.toMatch(/gist|old 2 /)
    })

    test('a chat keeps its state, and knows its old message and proactive key', async () => {
      const { chat } = notes
      await stage.post(chat.message)
      const again = await stage.ok('POST', 'proactive', chat.proactive, { 'idempotency-key': 'proactive-key' })
      expect(again.duplicate).toBe(true)
      await stage.say(chat, '/inspect', '0,true,2,true')
      await stage.say(chat, '/count', 'count')
      expect(stage.connector.texts(chat.id)).toEqual(['0,true,2,true', 'count 2'])
    })

    test('an idempotency key gives its old response, and refuses another request', async () => {
      const key = { 'idempotency-key': 'response-key' }
      const { id, output } = notes.keyed
      expect(await stage.ask('act {"label":"keyed"}', undefined, {}, key)).toMatchObject({ id, output })
      expect(stage.count('keyed')).toBe(0)
      const other = await stage.call('POST', 'v1/responses', { input: 'x', previous_response_id: id }, key)
      expect(other.body.error.code).toBe('idempotency_key_reused')
    })

    test("the agent's own data is read, a value too large for a Cosmos item included", async () => {
      const { results } = await stage.ok('POST', 'storage/read', { keys: ['odd key/é?#', 'huge'] })
      expect(results['odd key/é?#'].value).toEqual({ n: 1 })
      expect(results.huge.value.text === 'z'.repeat(2_200_000)).toBe(true)
    })

    test('an erased thread stays erased when its message is redelivered, and can begin anew', async () => {
      await stage.post(notes.erased.message)
      expect((await stage.call('GET', `threads/${notes.erased.threadId}`)).status).toBe(404)
      await talksOn(notes.erased)
      expect(stage.connector.texts(notes.erased.id)).toEqual(['Echo: and now?'])
    })
  })

  describe('unfinished work', () => {
    test('needs attention as it did', async () => {
      const { attention } = await stage.ok('GET', 'threads/attention?limit=200')
      const waiting = [notes.unknown, notes.unknownStep, notes.undelivered, notes.approval].map(({ id }) => id)
      expect(attention.map(({ thread }) => thread.conversationId)).toEqual(expect.arrayContaining(waiting))
    })

    test('a turn killed in a model step is finished, and then the input that waited behind it', async () => {
      await stage.hears(notes.inModel, 'count 1')
      for (const message of [notes.inModel.message, notes.waitingInput]) await stage.post(message)
      await talksOn(notes.inModel)
      expect(stage.connector.texts(notes.inModel.id)).toEqual(['Echo: thinking in a chat', 'count 1', 'Echo: and now?'])
    })

    test('a background response is finished under its old id', async () => {
      const read = () => stage.ok('GET', `v1/responses/${notes.background.id}`)
      await waitFor(async () => (await read()).status === 'completed')
      expect(textOf(await read())).toBe('Echo: thinking in the background')
      expect(textOf(await stage.ask('more', notes.background))).toBe('Echo: more')
    })

    test('a killed tool is unknown, and does not run again', async () => {
      await stage.hears(notes.inTool, 'Result')
      await talksOn(notes.inTool)
      expect(await stage.executions(notes.inTool)).toMatchObject([{ status: 'unknown' }])
      expect(stage.count('held never')).toBe(0)
    })

    test.each([
      ['a killed safe tool runs again', 'inSafeTool', 'did held safe', { 'held safe': 1 }],
      ['a handler goes on between steps', 'betweenSteps', '7, did after held', { 'before held': 0, 'after held': 1 }],
      ['a reminder is sent', 'reminder', 'Time for tea', { 'Time for tea': 0 }],
    ])('%s, by its old wake-up', async (_, name, reply, counts) => {
      await stage.hears(notes[name], reply)
      await stage.post(notes[name].message)
      await talksOn(notes[name])
      expect(stage.connector.texts(notes[name].id)).toHaveLength(2)
      for (const [label, count] of Object.entries(counts)) expect(stage.count(label)).toBe(count)
    })

    test.each(['throttled', 'sending'])('the rest of a reply that was %s is sent, by its old wake-up', async (name) => {
      await stage.hears(notes[name], 'three')
      await talksOn(notes[name])
      expect(stage.connector.texts(notes[name].id)).toEqual(['two', 'three', 'Echo: and now?'])
    })

    test('an undelivered reply is sent when an operator asks', async () => {
      const path = await pathOf(notes.undelivered)
      const [{ replyId }] = (await stage.ok('GET', path)).concerns
      await stage.ok('POST', `${path}/replies/${replyId}/retry`)
      await stage.hears(notes.undelivered, 'two')
      await talksOn(notes.undelivered)
      expect(stage.connector.texts(notes.undelivered.id)).toEqual(['two', 'Echo: and now?'])
    })

    test("the asker's old cards approve once, and deny", async () => {
      const { approval, denial } = notes
      await stage.click(approval, approval.card.actions[0])
      await stage.click(approval, approval.card.actions[0])
      await stage.click(denial, denial.card.actions[1])
      await stage.hears(approval, 'did approved')
      await Promise.all([approval, denial].map(talksOn))
      expect(await stage.executions(denial)).toMatchObject([{ status: 'denied' }])
      expect(['approved', 'denied'].map(stage.count)).toEqual([1, 0])
    })

    test("an approver's old card works for them alone", async () => {
      const { asker, approver } = notes
      await stage.click(asker, approver.card.actions[0])
      expect(await stage.executions(asker)).toMatchObject([{ status: 'awaitingApproval' }])
      await stage.click(approver, approver.card.actions[0])
      await stage.hears(asker, 'did granted')
      await Promise.all([asker, approver].map(talksOn))
      expect(stage.count('granted')).toBe(1)
    })

    test('an approval request of the Responses API is answered by its old id', async () => {
      const { id } = notes.apiApproval.output.at(-1)
      const input = [{ type: 'mcp_approval_response', approval_request_id: id, approve: true }]
      expect(textOf(await stage.ask(input, notes.apiApproval))).toContain('did approved by API')
      expect(stage.count('approved by API')).toBe(1)
    })

    test('an operation is completed once, by its old id', async () => {
      const complete = (result: string) => stage.ok('POST', `operations/${notes.operationId}`, { result })
      expect([await complete('Shipped'), await complete('Again')]).toMatchObject([
        { changed: true },
        { changed: false },
      ])
      await stage.hears(notes.operation, 'Shipped')
      await talksOn(notes.operation)
      expect(stage.count('ordered')).toBe(0)
    })

    test('a sign-in is finished from its old card', async () => {
      const { card, user } = notes.signIn
      const value = { id: card.tokenExchangeResource.id, connectionName: 'graph', token: `sso-for-${user.id}` }
      await stage.post(stage.activities(notes.signIn).invoke('signin/tokenExchange', value))
      await stage.hears(notes.signIn, 'did signed in')
      await talksOn(notes.signIn)
      expect(stage.count('signed in')).toBe(1)
    })

    test.each([
      ['tool call is retried', 'unknown', { retry: true }, 'did held unknown', 'held unknown', 1],
      ['step is given its result', 'unknownStep', { result: 'found' }, 'step gave found', 'held step', 0],
    ])('an unknown %s by an operator', async (_, name, resolution, reply, label, runs) => {
      const [{ id, status }] = await stage.executions(notes[name])
      expect(status).toBe('unknown')
      await stage.ok('POST', `${await pathOf(notes[name])}/executions/${id}/resolve`, resolution)
      await stage.hears(notes[name], reply)
      await talksOn(notes[name])
      expect(stage.count(label)).toBe(runs)
    })

    test('a blocked thread answers its kept message, now that its type is back', async () => {
      await stage.ok('POST', `${await pathOf(notes.blocked)}/resume`)
      await stage.hears(notes.blocked, 'still 1250')
      await talksOn(notes.blocked)
    })

    test('erasures that were cut short are finished by the same request', async () => {
      const secrets = async () => [...new Set((await stored()).match(/(half-erased|personal) secret/g))].sort()
      expect(await secrets()).toEqual(['half-erased secret', 'personal secret'])
      await stage.call('DELETE', `threads/${notes.halfErasedId}`)
      await stage.ok('POST', 'users/erase', { userId: notes.leaver.user.aadObjectId })
      expect(await secrets()).toEqual([])
    })
  })

  test('cleanup, long after, expires the old journal and keeps the old history', async () => {
    const [{ thread, messages }] = notes.exports
    // The emulators date what they store by the real clock, and a sweep spares what is new.
    const later = Math.max(Date.now(), stage.clock.now() + 31 * DAY)
    for (const days of [2, 4]) {
      stage.clock.set(later + days * DAY)
      expect(await runCommand(['cleanup', programPath('agent')], { settings: stage.settings })).toMatchObject({
        code: 0,
      })
    }
    const now = await stage.ok('GET', `threads/${thread.id}/export`)
    expect(now.turns).toEqual([])
    expect(now.messages.slice(0, messages.length)).toMatchObject(messages)
    stage.connector.calls.length = 0
    await stage.say(notes.chat, '/inspect', '0,true,2,true')
  })
})
