import { waitFor } from '../../support/host'
import { echoScript } from '../../support/model-server'
import { placesHolding } from '../../support/raw-search'
import { teamsChat } from '../../support/teams-activities'
import { streamInfo } from '../../support/teams-connector'
import { startRig, type Rig } from '../../support/teams-rig'
import { answering, words } from './cases/answering'
import { inCopilot } from './cases/copilot'
import { organisation } from './cases/organisation'
import { sendingFiles } from './cases/sending-files'
import { pasted, png, understanding } from './cases/understanding'

function script(request) {
  if (request.userText.endsWith('late')) return { text: words, delayMs: 2000 }
  const slowly = request.userText.includes('slowly') && { text: words, chunkDelayMs: 100 }
  const exports = request.userText.startsWith('export') && request.last.role === 'user'
  if (slowly) return { ...slowly, toolCalls: exports ? [{ name: 'export', input: {} }] : undefined }
  // In a group the speaker's name comes first.
  const text = request.last.text.replace(/^[\w ]+: (?=\w+ \{)/, '')
  return echoScript({ ...request, last: { ...request.last, text } })
}

describe.each(['blob', 'cosmos'] as const)('on %s', (provider) => {
  let rig: Rig
  beforeAll(async () => {
    rig = await startRig(provider, { TURN_LEASE_SECONDS: '5' })
    rig.model.script = script
  })
  afterAll(() => rig.stop())

  describe('it understands what people send', () => understanding(() => rig))
  describe('it answers as an AI bot should', () => answering(() => rig))
  describe('it sends files', () => sendingFiles(() => rig))
  if (provider === 'blob') describe('it works in Microsoft 365 Copilot', () => inCopilot(() => rig))
  describe('it works in an organisation', () => organisation(() => rig))

  test('after a crash the next host has the file, and ends the stream; an erasure then removes the file', async () => {
    const chat = teamsChat(rig.connector.serviceUrl)
    const image = png(9000)
    const url = rig.connector.host(image)
    const next = await rig.addHost()
    void rig.post(chat.message('slowly', { attachments: [pasted(url)] })).catch(() => undefined)
    await waitFor(() => rig.connector.callsTo(chat.id).some((call) => streamInfo(call)?.streamId))
    await rig.host.kill()

    await rig.reply(chat.id)
    expect(rig.connector.shown(chat.id)).toMatchObject([{ type: 'message', text: words }])
    expect([...rig.connector.refusedTo(chat.id), ...rig.connector.openStreams(chat.id)]).toEqual([])
    expect(JSON.stringify(rig.model.requests.at(-1).messages)).toContain(image.toString('base64'))
    expect(rig.connector.downloads.filter(({ path }) => url.endsWith(path))).toHaveLength(1)

    const holding = () => placesHolding(image.toString('base64').slice(100, 140), rig.storage)
    expect(await holding()).not.toEqual([])
    await next.post('/api/users/erase', { userId: chat.user.aadObjectId })
    expect(await holding()).toEqual([])
  })
})
