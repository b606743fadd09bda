// What people send: quotes, links, mentions, files and presses of a card's buttons.
import { createHash, randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { waitFor } from '../../../support/host'
import { startJsonServer } from '../../../support/json-server'
import { person, teamsChat } from '../../../support/teams-activities'
import { botToken } from '../../../support/teams-identity'
import type { Rig } from '../../../support/teams-rig'

export const png = (length = 200_000) => Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), randomBytes(length)])
export const pasted = (contentUrl: string) => ({ contentType: 'image/*', contentUrl })
const sha = (bytes) => createHash('sha256').update(bytes).digest('hex')
const html = (content: string) => ({ attachments: [{ contentType: 'text/html', content }] })
const file = (name: string, downloadUrl: string) => ({
  contentType: 'application/vnd.microsoft.teams.file.download.info',
  name,
  content: { downloadUrl, uniqueId: 'u', fileType: name.split('.').pop() },
})
const quoted = (preview: string) => ({
  entities: [{ type: 'quotedReply', quotedReply: { messageId: '17', senderName: 'Sam', preview } }],
})
const olderQuote = (preview: string, after: string) =>
  html(
    `<blockquote itemscope itemtype="http://schema.skype.com/Reply" itemid="17">\r\n<strong itemprop="mri">Sam</strong>` +
      `<span itemprop="time" itemid="17"></span>\r\n<p itemprop="preview">${preview}</p>\r\n</blockquote>\r\n${after}`,
  )

export function understanding(theRig: () => Rig) {
  const newChat = (type?: string) => teamsChat(theRig().connector.serviceUrl, type)
  async function answerTo(text: string | undefined, fields: object, chat = newChat()) {
    await theRig().post(chat.message(text, fields))
    await theRig().settled(chat.id)
    return theRig().connector.texts(chat.id).join('\n---\n')
  }

  const why = 'Echo: [Quoting Sam]\n> Refund 88 was denied\n\nwhy?'
  test.concurrent.each([
    ['a quote', '<quoted messageId="17"/> why?', quoted('Refund 88 was denied'), why],
    ['an older quote', 'Sam Refund 88 was denied\nwhy?', olderQuote('Refund 88 was denied', '<p>why?</p>'), why],
    ['a quoted command', '<quoted messageId="17"/>', quoted('/count'), 'Echo: [Quoting Sam]\n> /count'],
    ['an older quoted command', '/count', olderQuote('/count', ''), 'Echo: [Quoting Sam]\n> /count'],
    ['a command set as a quote', '/count', html('<blockquote><p>/count</p></blockquote>'), 'Echo: > /count'],
    ['a command after a quote', '<quoted messageId="17"/>/args a', quoted('b'), '[a]'],
    ['a quote, by a handler', '<quoted messageId="17"/>/quotes', quoted('b'), '[{"from":"Sam","text":"b"}]'],
    ['a quoted notice', '<quoted messageId="1"/>', quoted('[Turnkeep] ok'), 'Echo: [Quoting Sam]\n> (Turnkeep) ok'],
    [
      'a link',
      'see this',
      html('<p>see <a href="https://a.example/1">this</a></p>'),
      'Echo: see this (https://a.example/1)',
    ],
    [
      'links as HTML may write them',
      'a < b\nx',
      html("<P>a &lt; <A title='>' HREF=https://a.example/?a=1&amp;b=2><b>b</b></A><br>x"),
      'Echo: a < b (https://a.example/?a=1&b=2)\nx',
    ],
    [
      'an address as its own label',
      '/args a.example',
      html('<p>/args <a href="http://a.example/">a.example</a></p>'),
      '[a.example]',
    ],
    ['a mention', 'ask <at>Sam &amp; Co</at> if a<b', {}, 'Echo: ask @Sam & Co if a<b'],
    ['HTML without an end', 'deep', html('<a href="x">'.padEnd(600_000, '<b>')), 'Echo: deep'],
  ])('%s is understood', async (_name, text, fields, answer) => {
    expect(await answerTo(text, fields)).toBe(answer)
  })

  test.concurrent.each([
    ['words on two lines of the source', '<p><b>see</b>\r\n<i>this</i></p>', 'see this'],
    ['a block after bare text', '<div>first<div>second</div></div>', 'first\nsecond'],
    ['highlighted code', '<pre><code><span>a()</span>\n<span>b()</span></code></pre>', 'a()\nb()'],
    ['a numbered list', '<ol start="2">\n<li>a</li>\n<li>b</li>\n</ol><p>Do 3</p>', '2. a\n3. b\nDo 3'],
    ['a list within a list', '<ul><li>a<ol><li>b</li></ol></li><li>c</li></ul>', '- a\n  1. b\n- c'],
    ['what was struck out', '<p>Refund <s>100</s> 10</p>', 'Refund ~~100~~ 10'],
    ['an address whose link is escaped', '<a href="http://a.example/%C3%A9">A.example/é</a>', 'A.example/é'],
    [
      'a label that is another address',
      '<a href="http://a.example/A">a.example/a</a>',
      'a.example/a (http://a.example/A)',
    ],
  ])('HTML keeps the meaning of %s', async (_what, content, text) => {
    expect(await answerTo(undefined, html(content))).toBe(`Echo: ${text}`)
  })

  test.concurrent("beside a link, the bot's mention goes and another's stays", async () => {
    const chat = newChat('channel')
    const span = (id, name) =>
      `<span itemtype="http://schema.skype.com/Mention" itemscope itemid="${id}">${name}</span>`
    const content = `<p>${span(0, 'Help Desk')}&nbsp;/args ${span(1, 'Sam')} <a href="https://a.example/1">this</a></p>`
    const activity = chat.mention('@ /args <at>Sam</at> this', html(content))
    activity.entities.splice(1, 0, { type: 'mention', text: '<at>Sam</at>', mentioned: person('Sam') })
    await theRig().post(activity)
    expect((await theRig().reply(chat.id)).text).toBe('[@Sam this (https://a.example/1)]')
  })

  test.concurrent(
    "a pasted image reaches the model and a later tool, is exported, and is fetched once with the bot's token",
    async () => {
      const rig = theRig()
      const [chat, image] = [newChat(), png()]
      const url = rig.connector.host(image)
      const message = chat.message('what is this?', { attachments: [pasted(url)] })
      await Promise.all([rig.post(message), rig.post(message)])
      await rig.reply(chat.id)
      const prompts = JSON.stringify(rig.model.requests.map(({ messages }) => messages))
      expect(prompts.includes(`data:image/png;base64,${image.toString('base64')}`)).toBe(true)
      const fetched = rig.connector.downloads.filter(({ path }) => url.endsWith(path))
      expect(fetched.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${botToken}`])

      expect(await answerTo('read {}', {}, chat)).toContain(`image/png ${sha(image)}`)
      const exported = await rig.get(`/api/threads/${(await rig.thread(chat.id)).id}/export`)
      expect(sha(Buffer.from(exported.messages[0].files[0].base64, 'base64'))).toBe(sha(image))
    },
  )

  test.concurrent('a handler reads files, which are fetched with no token, and those left out are named', async () => {
    const { connector } = theRig()
    const csv = connector.host('a,b\n1,2')
    const attachments = [
      file('Q1.CSV', csv),
      file('tool.exe', connector.host('MZ\0')),
      file('fake.png', connector.host('<html>Sign in</html>')),
      file('fourth.txt', connector.host('x')),
    ]
    const [read, leftOut] = (await answerTo('/files', { attachments })).split('\n---\n')
    expect(read.split('\n')[0]).toBe(`Q1.CSV text/csv ${sha('a,b\n1,2')}`)
    expect(leftOut.split('\n\n')).toEqual([
      'I left out `tool.exe`: I cannot read that kind of file.',
      'I left out `fake.png`: I cannot read that kind of file.',
      'I left out `fourth.txt`: I take at most 3 in a message.',
    ])
    expect(connector.downloads.find(({ path }) => csv.endsWith(path)).headers.authorization).toBeUndefined()
  })

  test.concurrent('the model reads a workbook, a document and a CSV in Windows-1252', async () => {
    const { connector, model } = theRig()
    const fixture = (name) => file(name, connector.host(readFileSync(join(__dirname, '../../../fixtures/files', name))))
    const csv = file('a.csv', connector.host(Buffer.from('Ren\xe9e M\xfc\xdfig;\x8012', 'latin1')))
    await answerTo('office files', { attachments: [fixture('orders.xlsx'), fixture('policy.docx'), csv] })
    const prompt = JSON.stringify(model.requests.find(({ userText }) => userText.includes('office files')).messages)
    for (const text of ['## Sheet: Orders', '<h1>Travel policy</h1>', 'Renée Müßig;€12']) expect(prompt).toContain(text)
  })

  test.concurrent('a file without an end is not read past the limit', async () => {
    let closed = false
    const url = theRig().connector.host((response) => {
      const more = () => response.write(Buffer.alloc(65_536), (error) => error || more())
      response.on('close', () => (closed = true))
      more()
    })
    expect(await answerTo('look', { attachments: [file('big.txt', url)] })).toContain(
      '`big.txt`: it is larger than 300000 bytes',
    )
    await waitFor(() => closed)
  })

  test.concurrent('no other origin is asked for a file, even after a redirect', async () => {
    const { connector } = theRig()
    const asked = []
    const other = await startJsonServer((_body, request, response) => (asked.push(request.url), response.end('secret')))
    const redirect = (location: string) => connector.host((response) => response.writeHead(302, { location }).end())
    const image = png(10)
    const attachments = [pasted(redirect(connector.host(image))), pasted(redirect(other.url)), file('a.txt', other.url)]
    const answer = await answerTo('/files', { attachments }).finally(other.stop)
    expect(answer).toContain(`image/png ${sha(image)}`)
    expect(answer).toMatch(/an image: I may not fetch.*`a.txt`: I may not fetch/s)
    expect(asked).toEqual([])
  })

  test.concurrent.each([
    [
      'Action.Execute',
      (chat, fields) => chat.invoke('adaptiveCard/action', { action: { verb: 'next', data: { page: 2 } } }, fields),
      'next 2',
    ],
    ['Action.Submit', (chat, fields) => chat.message(undefined, { value: { page: 2 }, ...fields }), 'undefined 2'],
  ])("%s on the agent's own card starts a turn, and a card in reply replaces it", async (kind, press, text) => {
    const rig = theRig()
    const chat = newChat()
    await answerTo('/card', {}, chat)
    const activity = press(chat, { replyToId: rig.connector.shown(chat.id)[0].id })
    const answers = [await rig.post(activity), await rig.post(activity)]
    expect((await rig.settled(chat.id)).turns).toBe(2)
    const content = { body: [{ text }] }
    expect(rig.connector.shown(chat.id)).toMatchObject([{ attachments: [{ content }] }, { text: 'Turned.' }])
    const body = { statusCode: 200, type: 'application/vnd.microsoft.card.adaptive', value: content }
    expect(answers).toMatchObject(Array(2).fill(kind === 'Action.Execute' ? { status: 200, body } : { status: 200 }))
  })
}
