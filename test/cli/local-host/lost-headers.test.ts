import { startHost } from '../../support/host'
import { startIssuer } from '../../support/issuer'

test('as on Azure, a field named "headers" takes the place of the headers, and the refusal says so', async () => {
  const issuer = await startIssuer()
  const host = await startHost({ settings: { ...issuer.settings, BOT_APP_ID: 'bot' } })
  const authorization = `Bearer ${await issuer.token({ oid: 'ann', scp: 'access' })}`
  const send = async (path, body, headers: object = { authorization }) => {
    const response = await host.post(`/api/${path}`, body, { ...headers })
    return [response.status, (await response.text()).includes('named \\"headers\\"')]
  }
  try {
    expect(await send('v1/responses', { input: 'hi', metadata: { headers: 'nested' } })).toEqual([200, false])
    expect(await send('v1/responses', { input: 'hi' }, {})).toEqual([401, false])
    expect(await send('v1/responses', { input: 'hi', headers: {} })).toEqual([401, true])
    expect(await send('chat', { id: 'a', Headers: { accept: '*/*' } })).toEqual([401, true])
    expect(await send('messages', { type: 'message', HEADERS: 'x' })).toEqual([401, true])
    expect(await send('v1/responses?Headers=1', { input: 'hi' })).toEqual([400, true])
  } finally {
    await Promise.all([host.kill(), issuer.stop()])
  }
})
