import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { download } from '../../../src/frontends/bot/incoming/download'

const server = createServer(({ url, headers }, response) => {
  if (url.endsWith('/moved')) response.writeHead(302, { location: '/v3/conversations/other/members' })
  response.end(headers.authorization ?? 'no token')
})
beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'))
afterAll(() => void server.close())

test.each([
  ['/amer/tenant/v3/attachments/0-eus-d1/views/original', 'Bearer bot'],
  ['/v3/conversations/other/members', 'no token'],
  ['/v3/conversations/other/members?/attachments/', 'no token'],
  ['/v3/attachments/../conversations/other/members', 'no token'],
  ['/v3/attachments/..%2Fconversations%2Fother%2Fmembers', 'no token'],
  ['/v3/attachments/moved', 'no token'],
])("the bot's token opens the connector's attachments, and nothing else there: %s", async (path, seen) => {
  const serviceUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  const service = { mayCall: () => true, authorization: async () => ({ authorization: 'Bearer bot' }) }
  const result = await download(
    service as never,
    { serviceUrl, channelId: 'msteams', conversationId: 'own' },
    { contentType: 'text/plain', contentUrl: serviceUrl + path },
    { maxBytes: 100, signal: new AbortController().signal },
  )
  expect(result).toMatchObject({ bytes: Buffer.from(seen) })
})
