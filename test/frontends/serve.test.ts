// Which functions `serve` registers, and how they stand behind the platform's keys and route prefix.
import { defineAgent } from '../../src'
import { startIssuer } from '../support/issuer'
import { registeredApp } from '../support/registered-app'

const agent = { serve: ['a2a', 'mcp'], onMessage: (turn) => turn.reply('Done.') }
const send = {
  ...{ jsonrpc: '2.0', id: 1, method: 'SendMessage' },
  params: { message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'hi' }] } },
}
const tool = (name, args) => ({
  key: true,
  body: { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: args } },
  headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
})

beforeEach(() => {
  for (const level of ['info', 'warn', 'error'] as const) jest.spyOn(console, level).mockReturnValue()
})

test.each([
  [undefined, [], {}],
  [['mcp'], [], { tasks: 'function', mcp: 'function' }],
  [['a2a'], [], { tasks: 'function', a2a: 'function', a2aCard: 'anonymous' }],
  [['a2a', 'mcp'], ['a2a', 'tasks'], { mcp: 'function' }],
])('with serve %j and omit %j the app has %j', (serve, omit, expected) => {
  const { functions } = registeredApp(({ registerFunctions }) => registerFunctions({ ...agent, serve }, { omit }))
  const own = functions.filter(({ name }) => /^(a2a|mcp|tasks)/.test(name))
  expect(Object.fromEntries(own.map(({ name, authLevel }) => [name, authLevel]))).toEqual(expected)
})

test.each([[{ serve: 'mcp' }], [{ serve: ['MCP'] }], [{ agents: { a: { description: 'a', serve: ['mcp'] } } }]])(
  'the option %j is refused at start-up',
  (options) => expect(() => defineAgent(options as never)).toThrow(/"serve"/),
)

test("the card has the app's route prefix, and one function's key does not reach another's tasks", async () => {
  const app = registeredApp(agent)
  expect((await app.call('GET', '/a2a/.well-known/agent-card.json')).json.url).toBe('http://127.0.0.1/prefix/a2a')
  const { id } = (await app.call('POST', '/a2a', { key: true, body: send })).json.result.task
  expect((await app.call('POST', '/mcp', tool('get_task', { id }))).body).toMatch(/no such task/)
  expect((await app.call('GET', '/mcp', { key: true })).status).toBe(405)
  expect((await app.call('GET', '/mcp/.well-known/oauth-protected-resource', { key: true })).status).toBe(404)
})

test("a protocol's SDK is loaded only when that protocol is called", async () => {
  const loaded = []
  for (const name of ['@a2a-js/sdk/server', '@modelcontextprotocol/server'])
    jest.doMock(name, () => loaded.push(name) && jest.requireActual(name))
  const app = registeredApp(agent)
  await app.call('POST', '/v1/responses', { key: true, body: { input: 'hi' } })
  await app.call('GET', '/a2a/.well-known/agent-card.json')
  expect(loaded).toEqual([])
  await app.call('POST', '/a2a', { key: true, body: send })
  expect(loaded).toEqual(['@a2a-js/sdk/server'])
  await app.call('POST', '/mcp', tool('ask', { message: 'hi', key: 'k' }))
  expect(loaded).toHaveLength(2)
})

test('a refusal of the MCP server names its metadata, under the route prefix', async () => {
  const issuer = await startIssuer()
  try {
    const app = registeredApp(agent, issuer.settings)
    const path = '/mcp/.well-known/oauth-protected-resource'
    const fields = `resource_metadata="http://127.0.0.1/prefix${path}", scope="api://${issuer.settings.AUTH_AUDIENCE}/access"`
    const challenge = async (token?: string) =>
      (await app.call('POST', '/mcp', { token })).headers.get('www-authenticate')
    expect(await challenge()).toBe(`Bearer ${fields}`)
    expect(await challenge('not.a.token')).toBe(`Bearer error="invalid_token", ${fields}`)
    expect(await challenge(await issuer.token({ sub: 'ann', scp: 'other' }))).toBe(
      `Bearer error="insufficient_scope", ${fields}`,
    )
    const { resource, authorization_servers: servers } = (await app.call('GET', path)).json
    expect([resource, servers]).toEqual(['http://127.0.0.1/prefix/mcp', [issuer.url]])
  } finally {
    await issuer.stop()
  }
})

test('a fault of the app breaks the call off without its text, and never reads as a task or a tool that has failed', async () => {
  const app = registeredApp(({ registerFunctions }) => {
    const threadStorage = new (jest.requireActual('../../src/storage').MemoryStorage)()
    threadStorage.read = () => Promise.reject(new Error('SECRET_account'))
    registerFunctions(agent, { threadStorage })
  })
  const answers = [
    await app.call('POST', '/a2a', { key: true, body: send }),
    await app.call('POST', '/a2a', { key: true, body: { ...send, method: 'SendStreamingMessage' } }),
    await app.call('POST', '/mcp', tool('ask', { message: 'hi', key: 'k' })),
  ]
  for (const { status, json, body } of answers) {
    expect([status >= 500, json.error.code]).toEqual([true, -32603])
    expect(body).not.toContain('SECRET')
  }
})
