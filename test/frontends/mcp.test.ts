// The MCP server through the official clients of the present and the previous revision, on real hosts.
import { createServer, request } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import * as present from '@modelcontextprotocol/client'
import { extractWWWAuthenticateParams, auth as previousAuth } from '@modelcontextprotocol/sdk/client/auth.js'
import { Client as PreviousClient } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport as PreviousTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { startStack, use, type ApiHost, type Stack } from '../support/api-stack'
import { startHost, waitFor } from '../support/host'
import { startIssuer } from '../support/issuer'

let stack: Stack, host: ApiHost, other: ApiHost
const opened = []

const info = { name: 'test', version: '1' }
const revisions = {
  '2026-07-28': {
    client: () => new present.Client(info, { versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    Transport: present.StreamableHTTPClientTransport,
    auth: present.auth,
  },
  '2025-11-25': { client: () => new PreviousClient(info), Transport: PreviousTransport, auth: previousAuth },
}

async function connect(revision: string, { url }: { url: string }, token?: string) {
  const client = revisions[revision].client()
  const requestInit = { headers: token && { authorization: `Bearer ${token}` } }
  const transport = new revisions[revision].Transport(new URL(`${url}/api/mcp`), { requestInit })
  await client.connect(transport)
  opened.push(client)
  // From then on the client checks each result against the tool's output schema.
  const { tools } = await client.listTools()
  const call = async (name, args) => {
    const { structuredContent, ...result } = await client.callTool({ name, arguments: args })
    return { ...structuredContent, ...result }
  }
  return {
    client,
    transport,
    tools,
    call,
    ask: (message, key, conversation?) => call('ask', { message, key, conversation }),
  }
}

beforeAll(async () => {
  stack = await startStack('blob', 'served-agent.js')
  ;[host, other] = await Promise.all([stack.startHost(), stack.startHost()])
})
afterAll(async () => {
  await Promise.all(opened.map((client) => client.close()))
  await stack.stop()
})

describe.each(Object.keys(revisions))('revision %s', (revision) => {
  let here, there
  const own = (name: string) => `${name} ${revision}`
  beforeAll(async () => ([here, there] = await Promise.all([connect(revision, host), connect(revision, other)])))

  test('offers three tools, and keeps no session', () => {
    expect([here.transport.protocolVersion, here.transport.sessionId]).toEqual([revision, undefined])
    expect(here.tools.map(({ name, inputSchema }) => [name, inputSchema.required])).toEqual([
      ['ask', ['message', 'key']],
      ['get_task', ['id']],
      ['cancel_task', ['id']],
    ])
    expect(here.tools[0].description).toMatch(/^Pays invoices and reports figures\./)
  })

  test('ask gives the answer, and its key makes any number of calls one task', async () => {
    const job = use('act', { label: own('once') })
    const results = await Promise.all([here, there, here].map((client) => client.ask(job, own('once'))))
    for (const result of results) expect(result).toEqual(results[0])
    expect(results[0]).toMatchObject({
      status: 'completed',
      answer: `Result: {"done":"${own('once')}"}`,
      isError: false,
    })
    expect(stack.count(own('once'))).toBe(1)
    const reused = await there.ask('another job', own('once'))
    expect([reused.isError, reused.content[0].text]).toEqual([true, expect.stringContaining(results[0].id)])
  })

  test('a conversation goes on, and an answer brings its files', async () => {
    const { conversation, content } = await here.ask(use('attach'), own('file'))
    expect(content[1].resource).toMatchObject({ mimeType: 'text/csv', blob: btoa('month,total\nMay,12\n') })
    await there.ask(own('next'), own('next'), conversation)
    expect(stack.heard(own('next'))[0]).toBe(use('attach'))
  })

  test('a task that waits for a person is given to fetch, or to cancel', async () => {
    const { id, ...task } = await here.ask(use('guarded', { label: own('approved') }), own('approved'))
    expect(task).toMatchObject({ status: 'awaitingPerson', isError: false })
    const [execution] = (await host.read(`threads/${id}/executions`)).executions
    await host.call('POST', `threads/${id}/executions/${execution.id}/decide`, { approved: true })
    await waitFor(
      async () => (await there.call('get_task', { id: ` ${id.toUpperCase()}` })).status === 'completed',
      'its end',
    )

    const unwanted = await here.ask(use('guarded', { label: own('never') }), own('never'))
    expect((await there.call('cancel_task', { id: unwanted.id })).status).toBe('cancelled')
    expect([stack.count(own('approved')), stack.count(own('never'))]).toEqual([1, 0])
  })

  test('a result is an error only if nothing has happened', async () => {
    stack.script(own('half'), ({ last }) =>
      last.role === 'tool' ? { status: 400 } : { toolCalls: [{ name: 'act', input: { label: own('half') } }] },
    )
    expect(await here.ask(own('half'), own('half'))).toMatchObject({ status: 'incomplete', isError: false })
    const unknown = await here.ask(use('lost', { label: own('lost') }), own('lost'))
    expect(unknown).toMatchObject({ status: 'needsOperator', isError: false })
    const failed = await here.ask('break', own('break'))
    expect(failed).toMatchObject({ status: 'failed', isError: true })
    expect(JSON.stringify(failed)).not.toContain('SECRET')
    const bad = [
      here.ask('hi', ' '),
      here.ask(' ', 'k'),
      here.call('ask', { message: 'hi' }),
      here.call('get_task', { id: 'x' }),
    ]
    expect((await Promise.all(bad)).map(({ isError }) => isError)).toEqual([true, true, true, true])
  })
})

test('ask gives up waiting for slow work, and get_task has the answer later', async () => {
  const [here, there] = await Promise.all([connect('2026-07-28', host), connect('2025-11-25', other)])
  const { id, status } = await here.ask(use('act', { label: 'held slow' }), 'slow')
  expect(status).toBe('working')
  stack.release('held slow')
  await waitFor(async () => (await there.call('get_task', { id })).status === 'completed', 'its end')
})

test('with sign-in, each client finds where to get a token, and a caller reaches only its own tasks', async () => {
  const [issuer, signed] = await Promise.all([startIssuer(), startStack('memory', 'served-agent.js')])
  try {
    const guarded = await signed.startHost(issuer.settings)
    const serverUrl = `${guarded.url}/api/mcp`
    const challenge = extractWWWAuthenticateParams(await guarded.post('/api/mcp'))
    for (const { auth } of Object.values(revisions)) {
      let sentTo: URL
      const provider = {
        redirectUrl: 'http://127.0.0.1/back',
        clientMetadata: { redirect_uris: ['http://127.0.0.1/back'] },
        clientInformation: () => ({ client_id: 'editor' }),
        ...{ tokens: () => undefined, saveTokens() {}, saveCodeVerifier() {}, codeVerifier: () => '' },
        redirectToAuthorization: (url: URL) => void (sentTo = url),
      }
      expect(await auth(provider, { serverUrl, resourceMetadataUrl: challenge.resourceMetadataUrl })).toBe('REDIRECT')
      expect(sentTo.origin + sentTo.pathname).toBe(`${issuer.url}/authorize`)
      const scope = `api://${issuer.settings.AUTH_AUDIENCE}/access`
      expect(Object.fromEntries(sentTo.searchParams)).toMatchObject({ scope, resource: serverUrl })
    }

    const ann = await connect('2026-07-28', guarded, await issuer.token({ oid: 'ann', scp: 'access' }))
    const olga = await connect('2025-11-25', guarded, await issuer.token({ oid: 'olga', roles: ['Turnkeep.Operator'] }))
    const { id, conversation } = await ann.ask("Ann's secret", 'k')
    for (const tool of ['get_task', 'cancel_task'])
      expect((await olga.call(tool, { id })).content[0].text).toMatch(/no such task/)
    expect((await olga.ask('mine', 'k', conversation)).id).not.toBe(id)
    expect(signed.heard('mine')).toEqual(['mine'])
  } finally {
    await Promise.all([issuer.stop(), signed.stop()])
  }
})

test('an agent has another as its toolset, that one is killed in the middle of a payment, and it is paid once', async () => {
  // Its storage is its own, so that no other instance takes the payment from the one that is to be killed.
  const bank = await startStack('blob', 'served-agent.js')
  const settings = { TURN_LEASE_SECONDS: '2' }
  let instance = bank.startHost(settings)
  const keys = []
  // As the platform's front end does, it holds a request while an instance starts, and breaks it off if that dies.
  const front = createServer(async (incoming, outgoing) => {
    const body = Buffer.concat(await incoming.toArray())
    const { params } = JSON.parse(String(body) || '{}')
    if (params?.name === 'ask') keys.push(params.arguments.key)
    request(
      `${(await instance).url}${incoming.url}`,
      { method: incoming.method, headers: incoming.headers },
      (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    )
      .on('error', () => outgoing.destroy())
      .end(body)
  })
  await new Promise<void>((resolve) => front.listen(0, '127.0.0.1', resolve))
  const ACCOUNTS_URL = `http://127.0.0.1:${(front.address() as AddressInfo).port}/api/mcp`
  const agent = join(__dirname, '../support/calling-agent.js')
  const caller = await startHost({ agent, settings: { ...bank.model.settings, ACCOUNTS_URL } })
  try {
    // This model makes up a new key whenever it asks, and asks again after any error.
    let asked = 0
    bank.script('Pay the invoice.', ({ last }) => {
      const [, id, status] = /"id\\?":\\?"(\w+).*?"status\\?":\\?"(\w+)/.exec(last.text) ?? []
      if (status === 'completed') return `Accounts says: ${last.text}`
      const input = id ? { id } : { message: use('transfer', { label: 'held invoice' }), key: `key-${++asked}` }
      return { toolCalls: [{ name: id ? 'accounts_get_task' : 'accounts_ask', input }] }
    })
    const answer = caller.post('/api/v1/responses', { input: 'Pay the invoice.' })
    await bank.started('held invoice')
    const doomed = await instance
    instance = doomed.kill().then(() => bank.startHost(settings))

    expect(await (await answer).text()).toMatch(/Accounts says: .*Result: paid/)
    expect(bank.count('held invoice')).toBe(1)
    expect([keys.length > 1, [...new Set(keys)]]).toEqual([true, ['key-1']])
    expect((await (await instance).read('tasks')).tasks).toHaveLength(1)
  } finally {
    front.closeAllConnections()
    front.close()
    await Promise.all([caller.kill(), bank.stop()])
  }
})
