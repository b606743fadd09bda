import fc from 'fast-check'
import { Admission } from '../../../src/frontends/bot/access/admission'
import { refusalOf } from '../../../src/frontends/bot/bot-service'
import { createBotChannel } from '../../../src/frontends/bot/channel'
import { isFileHost } from '../../../src/frontends/bot/incoming/download'
import { messageBody } from '../../../src/frontends/bot/incoming/message-body'
import * as messages from '../../../src/frontends/bot/messages-route'
import { splitText } from '../../../src/frontends/bot/outgoing/split-text'
import { SignInFlows } from '../../../src/frontends/bot/sign-in/sign-in-flows'
import { createServer } from '../../../src/http/server'
import { MemoryStorage } from '../../../src/storage/memory-storage'
import { startTeamsConnector, streamInfo } from '../../support/teams-connector'
import { waitFor } from '../../support/wait-for'

afterEach(() => jest.restoreAllMocks())

describe('splitting', () => {
  test('loses nothing, fits Teams and keeps characters whole', () => {
    const run = fc.tuple(fc.constantFrom('a', 'b c', 'd.\n', '\u0001', '"', '👩‍👩‍👧', '語。'), fc.nat(20_000))
    const property = fc.property(fc.array(run, { maxLength: 5 }), (runs) => {
      const text = runs.map(([unit, count]) => unit.repeat(count)).join('')
      const parts = splitText(text)
      expect(parts.join('').trimEnd() === text.trimEnd()).toBe(true)
      for (const part of parts) {
        expect(JSON.stringify(part).length).toBeLessThan(37_000)
        expect(part.isWellFormed() && !/^\u200d|\u200d$/.test(part)).toBe(true)
      }
    })
    fc.assert(property, { seed: 7, numRuns: 60 })
  })

  const rows = (count, line = (n) => `| ${n} | ${'x'.repeat(40)} |\n`) =>
    Array.from({ length: count }, (_, n) => line(n))

  test.each([
    ['| Id | Name |\n|---|---|\n', rows(700)],
    ['Id | Name\r\n:-- | --:\r\n', rows(2000, (n) => `${n} | A sentence. And another one.\r\n`)],
    ['| Id | Name |\n|---|---|\n', rows(1500, (n) => (n % 9 === 7 ? '| - | - |\n' : `| ${n} | ${'x'.repeat(40)} |\n`))],
    ['> | Id | Name |\n> |---|---|\n', rows(700).map((row) => `> ${row}`)],
  ])('a table goes on under its header, and has each row once: %j', (header, all) => {
    const parts = splitText(`Here it is:\n\n${header}${all.join('')}\nThat is all.`)
    expect(parts.length).toBeGreaterThan(1)
    for (const part of parts.slice(1)) expect(part.slice(0, header.length)).toBe(header)
    expect(parts.map((part) => part.replace(header, '')).join('')).toBe(`Here it is:\n\n${all.join('')}\nThat is all.`)
  })

  test('a header stays with its first row, and heads neither the text nor the table after it', () => {
    const [first, second] = ['| A | B |\n|---|---|\n', '| C | D |\n|---|---|\n']
    for (let length = 23_950; length < 24_010; length++) {
      const lead = `${'a'.repeat(length)}\n`
      const [, ...rest] = splitText(`${lead}${first}${rows(3).join('')}`)
      expect(rest.join('')).toContain(`${first}| 0 |`)
    }
    const parts = splitText(`${first}${rows(400).join('')}\n${second}${rows(700).join('')}\n${'Words.\n'.repeat(5000)}`)
    expect(parts.map((part) => part.slice(0, 5))).toEqual(['| A |', '| C |', '| C |', 'Words'])
  })

  test('a header that leaves no room for the next row is not repeated without end', () => {
    const header = `| ${'\u0001'.repeat(3900)} |\n|---|\n`
    const parts = splitText(`${header}${`| ${'\u0001'.repeat(9000)} |\n`.repeat(3)}`)
    expect(parts.join('').split('\u0001').length - 1).toBe(3900 + 27_000)
  })

  test('closes a code block and opens it again', () => {
    const parts = splitText(`\`\`\`ts\n${'const a = 1\n'.repeat(5000)}\`\`\``)
    expect(parts.map((part) => /^```ts\n(const a = 1\n)+```$/.test(part))).toEqual([true, true, true])
  })
})

const emoji = 'itemtype="http://schema.skype.com/Emoji"'
test.each([
  ['the new plan:', `<p>the new plan: <img ${emoji} alt="👎"></p>`, 'the new plan: 👎'],
  ['the new plan: 👎', `<p>the new plan: <img ${emoji} alt="👎"></p>`, 'the new plan: 👎'],
  [' ', `<p><span type="(no)" class="animated-emoticon"><img ${emoji} itemid="no" alt="👎🏽"></span></p>`, '👎🏽'],
  ['go  now', '<p>go <emoji id="x" alt="❌" title="Cross mark"></emoji> now</p>', 'go ❌ now'],
  ['ship it', '<p>ship it <customemoji id="MTs=" alt="not-yet"></customemoji></p>', 'ship it :not-yet:'],
  ['then  end', '<p><emoji alt="👍🏽"/> then <emoji alt="👎"/> end</p>', '👍🏽 then 👎 end'],
  ['go', '<p>go <img itemtype="http://schema.skype.com/CustomEmoji" alt="ship-it"></p>', 'go :ship-it:'],
  ['well', `<p>well <img ${emoji} alt="" itemid="sad"></p>`, 'well :sad:'],
])('an emoji keeps its meaning: %j as %s', async (text, content, expected) => {
  const attachments = [{ contentType: 'text/html', content }]
  expect(await messageBody({ type: 'message', text, attachments })).toEqual({ text: expected })
})

test.each([
  [429, {}, '7', { kind: 'retry', retryAfterMs: 7000 }],
  [429, {}, 'Thu, 01 Jan 1970 00:00:00 GMT', { kind: 'retry', retryAfterMs: 0 }],
  [503, {}, 'soon', { kind: 'retry', retryAfterMs: undefined }],
  [401, {}, '', { kind: 'retry' }],
  [413, { code: 'MessageSizeTooBig' }, '', { kind: 'refused', message: 'The channel answered 413 MessageSizeTooBig.' }],
  [403, { code: 'BotDisabledByAdmin' }, '', { kind: 'refused' }],
  [403, { code: 'BotNotInConversationRoster' }, '', { kind: 'gone' }],
  [404, { code: 'ConversationNotFound' }, '', { kind: 'gone' }],
])('the answer %i %j with Retry-After %j means %j', (status, error, after, expected) => {
  expect(refusalOf({ status, data: { error }, headers: new Headers({ 'retry-after': after }) })).toMatchObject(expected)
})

test('without an app id, a host that is not local takes nothing', async () => {
  const app = async () => ({ channel: { admission: new Admission({ local: false }) }, log() {} })
  const serve = createServer(messages, { name: 'messages', keyed: false, app, log() {} })
  const request = new Request('http://127.0.0.1', {
    method: 'POST',
    headers: { authorization: 'Bearer a.b.c' },
    body: '{}',
  })
  expect(await serve(request, ['messages'])).toMatchObject({ status: 403 })
  expect(request.bodyUsed).toBe(false)
})

test('overlapping sign-ins share one flow, which expires', async () => {
  const storage = new MemoryStorage()
  const flows = () => new SignInFlows(storage, 'msteams', '29:a/b')
  await Promise.all(['a', 'b', 'c'].map((threadId) => flows().join('graph', threadId)))
  expect((await flows().get('graph')).threads.toSorted()).toEqual(['a', 'b', 'c'])
  expect((await storage.list('users/29%3Aa%2Fb/')).keys).toHaveLength(1)
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 16 * 60_000)
  expect(await flows().all()).toEqual([])
})

describe('the channel', () => {
  let connector
  beforeAll(async () => (connector = await startTeamsConnector()))
  afterAll(() => connector.stop())

  const credential = { getToken: async () => ({ token: 'secret', expiresOnTimestamp: Infinity }) }
  const settings = { local: true, botAppId: 'app' }
  const channel = createBotChannel({ settings, credential, storage: new MemoryStorage(), log() {} })
  const signal = new AbortController().signal
  const addressOf = (conversationId: string, fields = {}) => ({
    ...{ serviceUrl: connector.serviceUrl, channelId: 'msteams', type: 'personal', conversationId },
    ...fields,
  })

  test('gives no token to an address that was stored before there was an app id', async () => {
    await channel.send(addressOf('a:old', { unsigned: true }), { type: 'message', text: 'hi' }, { signal })
    expect(connector.callsTo('a:old')[0].headers).not.toHaveProperty('authorization')
  })

  test('updates and deletes a message by its id', async () => {
    const address = addressOf('a:edit')
    const { id } = await channel.send(address, { type: 'message', text: 'one' }, { signal })
    await channel.send(address, { type: 'message', text: 'two' }, { signal, target: id })
    await channel.send(address, { type: 'messageDelete' }, { signal, target: id })
    expect(connector.callsTo('a:edit').slice(1)).toMatchObject([
      { method: 'PUT', activityId: id, activity: { text: 'two' } },
      { method: 'DELETE', activityId: id },
    ])
  })

  test('still replies when the message that it answers has been deleted', async () => {
    connector.faults.set('deleted', ({ activityId }) => (activityId ? { status: 404 } : undefined))
    await channel.send(addressOf('deleted', { replyToId: '1' }), { type: 'message', text: 'hi' }, { signal })
    expect(connector.texts('deleted')).toEqual(['hi'])
  })

  test.each([
    ['outlives ten minutes', 'The start, and the rest.', 601_000, ['POST', 'PUT']],
    ['is contradicted by a second attempt', 'Another answer.', 0, ['POST', 'DELETE', 'POST']],
  ])('leaves only the whole answer of a stream that %s', async (name, text, laterMs, methods) => {
    const address = addressOf(`a:${name}`, { replyToId: '1' })
    const live = await channel.live(address, { onStream: async () => true, onStop: async () => undefined })
    live.update('The start')
    await waitFor(() => connector.callsTo(address.conversationId).some(streamInfo))
    const [{ body }] = await channel.render({ kind: 'text', text, stream: await live.hold() }, address)
    live.close()
    if (laterMs) jest.spyOn(Date, 'now').mockReturnValue(Date.now() + laterMs)
    await channel.send(address, body, { signal })

    expect(connector.callsTo(address.conversationId).map(({ method }) => method)).toEqual(methods)
    expect(connector.shown(address.conversationId)).toMatchObject([{ type: 'message', text }])
  })

  test('removes a stream that began after its turn had moved to another worker', async () => {
    const address = addressOf('a:moved', { replyToId: '1' })
    const live = await channel.live(address, { onStream: async () => false, onStop: async () => undefined })
    live.update('The start')
    await waitFor(() => connector.callsTo('a:moved').length === 2)
    expect([await live.hold(), connector.shown('a:moved')]).toEqual([undefined, []])
  })
})

test.each([
  ['https://contoso-my.sharepoint.com/a', true],
  ['https://NorthEurope1-mediap.SVC.ms/a', true],
  ['http://contoso.sharepoint.com/a', false],
  ['https://contoso.sharepoint.com:8443/a', false],
  ['https://notsharepoint.com/a', false],
  ['https://contoso.sharepoint.com.example/a', false],
])("%s is one of Teams' file hosts: %s", (url, is) => expect(isFileHost(new URL(url))).toBe(is))
