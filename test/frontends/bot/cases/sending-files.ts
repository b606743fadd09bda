// Files that the agent sends: the consent flow, pictures, and chats that can take neither.
import { waitFor } from '../../../support/host'
import { teamsChat, webChat } from '../../../support/teams-activities'
import { stopPressed, streamInfo } from '../../../support/teams-connector'
import type { Rig } from '../../../support/teams-rig'

const ROWS = Array.from({ length: 1000 }, (_, row) => row)

export function sendingFiles(theRig: () => Rig) {
  async function asked(command: string, type?: string) {
    const { connector, post, settled } = theRig()
    const chat = teamsChat(connector.serviceUrl, type)
    await post(chat.message(command))
    await settled(chat.id)
    return { chat, first: connector.shown(chat.id)[0] }
  }

  /** OneDrive takes one whole upload at an address. `before` are the statuses that it answers first. */
  function drive(...before: number[]) {
    const puts = []
    const uploadUrl = theRig().connector.host((response, body) => {
      const { method, headers } = response.req
      const isWhole =
        headers['content-range'] === `bytes 0-${+headers['content-length'] - 1}/${headers['content-length']}`
      const isValid = method === 'PUT' && isWhole && !headers.authorization
      const status = before.shift() ?? (!isValid ? 400 : puts.length > 0 ? 404 : 201)
      if (status === 201) puts.push(body)
      response.writeHead(status).end()
    })
    const contentUrl = 'https://contoso.sharepoint.com/rows.json'
    return { puts, uploadInfo: { name: 'rows.json', uploadUrl, contentUrl, uniqueId: 'u', fileType: 'json' } }
  }

  const accept = (chat, card, uploadInfo) =>
    chat.invoke(
      'fileConsent/invoke',
      { type: 'fileUpload', action: 'accept', context: card.attachments[0].content.acceptContext, uploadInfo },
      { replyToId: card.id },
    )

  test.concurrent('a file is offered, put in OneDrive once when it is accepted, and then linked', async () => {
    const rig = theRig()
    const { chat, first: card } = await asked('/rows')
    expect(card.attachments).toMatchObject([
      { contentType: expect.stringMatching(/card.file.consent$/), name: 'rows.json', content: { sizeInBytes: 3891 } },
    ])
    const { puts, uploadInfo } = drive(503)
    await rig.post(chat.invoke('fileConsent/invoke', { type: 'fileUpload', action: 'decline', context: {} }))
    await rig.post(accept(chat, card, uploadInfo))
    await rig.post(accept(chat, card, uploadInfo))
    await waitFor(() => !rig.connector.shown(chat.id).some(({ id }) => id === card.id))
    await rig.settled(chat.id)
    expect(puts).toEqual([ROWS])
    expect(rig.connector.shown(chat.id)).toMatchObject([
      { attachments: [{ contentType: expect.stringMatching(/card.file.info$/), contentUrl: uploadInfo.contentUrl }] },
    ])
    const { sentFiles } = await rig.get(`/api/threads/${(await rig.thread(chat.id)).id}/export`)
    expect(sentFiles).toMatchObject([{ name: 'rows.json', base64: btoa(JSON.stringify(ROWS)) }])
  })

  test.concurrent("an upload that is refused is told, and another chat's card brings no file", async () => {
    const rig = theRig()
    const [own, other] = await Promise.all([asked('/rows'), asked('/rows')])
    const [gone, unused] = [drive(404), drive()]
    await rig.post(accept(own.chat, own.first, gone.uploadInfo))
    await rig.post(accept(other.chat, own.first, unused.uploadInfo))
    const told = ({ chat }) => waitFor(() => rig.connector.texts(chat.id).find(Boolean))
    expect(await told(own)).toMatch(/^I could not confirm that `rows.json` reached your OneDrive/)
    expect([await told(other), unused.puts]).toEqual([expect.stringMatching(/^I no longer have `rows.json`/), []])
  })

  test.concurrent('Web Chat gets a file as an attachment, and is told of one that is too large', async () => {
    const rig = theRig()
    const chat = webChat(rig.connector.serviceUrl)
    for (const command of ['/rows', '/large']) await rig.post(chat.message(command))
    const [rows, large] = await rig.connector.waitForMessages(chat.id, 2)
    const contentUrl = `data:application/json;base64,${btoa(JSON.stringify(ROWS))}`
    expect(rows.attachments).toEqual([{ name: 'rows.json', contentType: 'application/json', contentUrl }])
    expect(large.text).toBe('I cannot send `large.bin` here, because it is too large for this chat.')
  })

  test.concurrent('a Stop that comes at the last message holds back the answer, and not the file', async () => {
    const rig = theRig()
    const chat = teamsChat(rig.connector.serviceUrl)
    rig.connector.faults.set(chat.id, (call) => (streamInfo(call)?.streamType === 'final' ? stopPressed : undefined))
    const url = rig.connector.host(
      (response) => void waitFor(() => rig.connector.shown(chat.id)[0]).then(() => response.end()),
    )
    await rig.post(chat.message(`export ${JSON.stringify({ url, file: 'a.csv' })}`))
    expect(await rig.connector.waitForMessages(chat.id, 2)).toMatchObject([
      { text: expect.stringMatching(/^Stopped/) },
      { attachments: [{ name: 'a.csv' }] },
    ])
  })

  test.concurrent('a group gets a picture, and is told of any other file', async () => {
    const [picture, rows] = await Promise.all([asked('/picture', 'groupChat'), asked('/rows', 'groupChat')])
    expect(picture.first.attachments).toMatchObject([{ contentUrl: 'data:image/png;base64,iVBORw0KGgoA' }])
    expect(rows.first.text).toMatch(/^I cannot send `rows.json` here/)
  })
}
