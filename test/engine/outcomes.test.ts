import { readFileSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { createMCPClient } from '@ai-sdk/mcp'
import { CosmosClient } from '@azure/cosmos'
import { BlockBlobClient } from '@azure/storage-blob'
import { QueueClient } from '@azure/storage-queue'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { transformSync } from '@swc/core'
import { StepUnknownError, tool } from 'turnkeep'
import { z } from 'zod'
import { breaks, startBreakingServer } from '../support/breaking-server'
import { startMcpServer } from '../support/mcp-server'
import { startModelServer } from '../support/model-server'
import { createWorld } from './world'

let model, server, closedUrl
beforeAll(async () => {
  ;[model, server] = await Promise.all([startModelServer(), startBreakingServer()])
  const closed = await startBreakingServer()
  closedUrl = closed.url
  closed.stop()
})
afterAll(() => Promise.all([model.stop(), server.stop()]))
beforeEach(() => void (server.acted.length = 0))

const told = () => model.requests.at(-1).last.text
const at = (how) => `${server.url}/${how}`
const post = async (url, options = {}) => (await fetch(url, { method: 'POST', body: '{}', ...options })).json()
const httpPost = (url, options = {}) =>
  new Promise((resolve, reject) => {
    request(url, { method: 'POST', ...options }, (response) => resolve(text(response)))
      .on('error', reject)
      .end('{}')
  })
/** Aborts as `AbortSignal.timeout` does, once the server has acted. */
const timeoutOnceActed = () => {
  const controller = new AbortController()
  const poll = () => (server.acted.length > 0 ? controller.abort(timedOut.reason) : setTimeout(poll, 5))
  const timedOut = AbortSignal.timeout(1)
  timedOut.addEventListener('abort', poll)
  return controller.signal
}
const once = { retryOptions: { maxTries: 1 } }
const blob = (url, abortSignal) => new BlockBlobClient(`${url}/c/b`, undefined, once).upload('x', 1, { abortSignal })
const queue = (url) => new QueueClient(`${url}/q`, undefined, once).sendMessage('x')
const cosmos = (endpoint) =>
  new CosmosClient({ endpoint, key: 'a2V5', connectionPolicy: { enableEndpointDiscovery: false } }).databases.create({
    id: 'd',
  })
const noSuchHost = (_host, _options, done) =>
  done(Object.assign(new Error('getaddrinfo ENOTFOUND pay.invalid'), { code: 'ENOTFOUND', syscall: 'getaddrinfo' }))
const twoAddresses = (_host, _options, done) =>
  done(
    null,
    ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 4 })),
  )
const wrapped = (cause) => Promise.reject(new Error('Payment failed', { cause: new Error('Client failed', { cause }) }))

/** How the effect ends as a tool, and as a step. */
async function statusesOf(effect, options = {}) {
  const world = createWorld(
    {
      tools: { act: tool({ inputSchema: z.object({}), execute: (_input, context) => effect(context), ...options }) },
      commands: { '/act': (turn) => turn.step('act', effect, options) },
    },
    { model },
  )
  await world.say('act {}')
  server.acted.length = 0
  await world.say('/act')
  return (await world.executions()).map(({ status }) => status)
}

test.each([
  ...['reset', 'close', 'garble', 'cutBody'].flatMap((how) => [
    [`fetch, ${how}`, () => post(at(how))],
    [`node:http, ${how}`, () => httpPost(at(how))],
  ]),
  ['fetch, with its own timeout', () => post(at('hang'), { signal: timeoutOnceActed() })],
  ['node:http, with its own timeout', () => httpPost(at('hang'), { signal: timeoutOnceActed() })],
  ['Blob, reset', () => blob(at('reset'))],
  ['Blob, close', () => blob(at('close'))],
  ['Blob, with its own timeout', () => blob(at('hang'), timeoutOnceActed())],
  ['Queue, reset', () => queue(at('reset'))],
  ['Cosmos, reset', () => cosmos(at('reset'))],
  ['a wrapped cause', () => post(at('reset')).catch(wrapped)],
  ['an AggregateError', () => Promise.any([post(closedUrl), post(at('close'))])],
])('%s is unknown', async (_name, effect) => {
  expect(await statusesOf(effect)).toEqual(['unknown', 'unknown'])
  expect(server.acted).toHaveLength(1)
})

test.each([
  ['fetch, refused', () => post(closedUrl)],
  ['node:http, refused', () => httpPost(closedUrl)],
  ['Blob, refused', () => blob(`${closedUrl}/account`)],
  ['each address refused', () => httpPost(closedUrl.replace('127.0.0.1', 'pay.invalid'), { lookup: twoAddresses })],
  ['an unknown host', () => httpPost('http://pay.invalid', { lookup: noSuchHost }).catch(wrapped)],
  ['Blob, answered 422', () => blob(at('refuse'))],
  ['words of a timeout', () => Promise.reject(new Error('ECONNRESET: the bank timed out'))],
  ['nothing', () => Promise.reject(null)],
  [
    'a timeout in connecting',
    () => wrapped(Object.assign(new Error('connect ETIMEDOUT'), { code: 'ETIMEDOUT', syscall: 'connect' })),
  ],
  [
    'its own cause',
    () => {
      const error = new Error('round')
      throw Object.assign(error, { cause: error })
    },
  ],
])('%s is failed', async (_name, effect) => expect(await statusesOf(effect)).toEqual(['failed', 'failed']))

test('a safe call whose connection breaks is tried three times, and is then unknown', async () => {
  expect(await statusesOf(() => post(at('reset')), { replay: 'safe' })).toEqual(['unknown', 'unknown'])
  expect(server.acted).toHaveLength(3)
})

test('a readOnly call is never unknown, even if it says so', async () => {
  expect(await statusesOf(() => post(at('reset')), { readOnly: true })).toEqual(['failed', 'failed'])
  expect(await statusesOf(({ outcomeUnknown }) => outcomeUnknown(), { readOnly: true })).toEqual(['failed', 'failed'])
})

test('outcomeUnknown counts when it is returned too, and a handler gets StepUnknownError', async () => {
  expect(await statusesOf(({ outcomeUnknown }) => outcomeUnknown('502'))).toEqual(['unknown', 'unknown'])
  let caught
  const onMessage = (turn) => turn.step('pay', () => post(at('close'))).catch((error) => (caught = error))
  await createWorld({ onMessage }).say('pay')
  expect(caught).toBeInstanceOf(StepUnknownError)
})

test.each([
  ['error', 'unknown', 1],
  ['close', 'unknown', 1],
  ['refuse', 'failed', 2],
  ['answer', 'completed', 2],
])("the README's refund, on %s, is %s, and asking twice sends %i", async (how, status, sent) => {
  const [, sample] = /^```ts\n(.*?)^```/ms.exec(readFileSync(join(__dirname, '../../README.md'), 'utf8'))
  const source = sample.replace('https://payments.example.com/refunds', at(how))
  const exported = {}
  new Function('require', 'exports', transformSync(source, { module: { type: 'commonjs' } }).code)(require, exported)
  const world = createWorld(exported.default, { model })
  await world.say('refund {"order":"7","cents":900}')
  if (how === 'error') expect(told()).toMatch(/unknown.*502/)
  await world.say('refund {"cents":900,"order":"7"}')
  expect((await world.executions())[0].status).toBe(status)
  expect(server.acted).toHaveLength(sent)
})

describe.each([false, true])('an MCP server (JSON answers: %s) under a client that the author holds', (json) => {
  let mcp
  beforeAll(async () => {
    const run = ({ how }, response) =>
      how === 'isError'
        ? { isError: true, content: [{ type: 'text', text: 'No such contact' }] }
        : new Promise(() => breaks[how](response))
    mcp = await startMcpServer({ act: { inputSchema: { how: z.string() }, run } }, { json })
  })
  afterAll(() => mcp.stop())

  test.each([
    ['reset', 'unknown', /may or may not/],
    ['close', 'unknown', /may or may not/],
    ['isError', 'failed', /^No such contact$/],
  ])('%s is %s', async (how, status, words) => {
    const client = await createMCPClient({ transport: { type: 'http', url: mcp.url } })
    const world = createWorld({ tools: await client.tools() }, { model })
    await world.say(`act {"how":"${how}"}`)
    await client.close()
    expect(await world.executions()).toMatchObject([{ status }])
    expect(told()).toMatch(words)
  })

  test('a timeout that a gateway passes on is unknown', async () => {
    const client = await createMCPClient({ transport: { type: 'http', url: mcp.url } })
    const world = createWorld({ tools: await client.tools() }, { model })
    mcp.intercept = (method, response, id) =>
      method === 'tools/call' &&
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32001, message: 'Upstream is slow' } }))
    await world.say('act {"how":"hang"}')
    mcp.intercept = () => false
    await client.close()
    expect(await world.executions()).toMatchObject([{ status: 'unknown', error: expect.stringContaining('Upstream') }])
  })

  test("a timeout in the MCP package's own client is unknown", async () => {
    const client = new Client({ name: 'test', version: '1' })
    await client.connect(new StreamableHTTPClientTransport(new URL(mcp.url)))
    const call = () => client.callTool({ name: 'act', arguments: { how: 'hang' } }, undefined, { timeout: 20 })
    expect(await statusesOf(call)).toEqual(['unknown', 'unknown'])
    await client.close()
  })
})

test.each([
  ['a plain object', { status: 402, error: 'declined' }, 'declined'],
  ['an object with no prototype', Object.assign(Object.create(null), { error: 'declined' }), 'declined'],
  ['an error with no message', Object.assign(new AggregateError([]), { code: 'ECONNREFUSED' }), 'ECONNREFUSED'],
  ['an object that JSON cannot hold', { cents: 1n }, 'cannot be shown'],
])('a tool that throws %s has failed, and the model is told what it threw', async (_name, thrown, words) => {
  const pay = tool({ inputSchema: z.object({}), execute: () => Promise.reject(thrown) })
  const world = createWorld({ tools: { pay } }, { model })
  await world.say('pay {}')
  expect(await world.executions()).toMatchObject([{ status: 'failed' }])
  expect(told()).toContain(words)
})

class APIConnectionTimeoutError extends Error {}
const wrapping = (field, cause) => Object.assign(new Error('No connection.'), { [field]: cause })

test.each([
  ['a reset in "detail"', wrapping('detail', { code: 'ECONNRESET' }), 'unknown'],
  ['a reset in "originalError"', wrapping('originalError', { code: 'ECONNRESET' }), 'unknown'],
  ['a refusal in "detail"', wrapping('detail', { code: 'ECONNREFUSED', syscall: 'connect' }), 'failed'],
  ['a 504 in "statusCode"', { statusCode: 504 }, 'unknown'],
  ['a 500 in "status"', Object.assign(new Error('No.'), { status: 500 }), 'unknown'],
  ['a 502 in "response"', wrapping('response', { status: 502 }), 'unknown'],
  ['a 503 in "$metadata"', wrapping('$metadata', { httpStatusCode: 503 }), 'unknown'],
  ['a 503 as a text, in its cause', wrapping('cause', { code: '503' }), 'unknown'],
  ['a deadline of gRPC', { code: 4, metadata: {} }, 'unknown'],
  ['a 409 in "response"', wrapping('response', { status: 409 }), 'failed'],
  ['a code of its own', { code: 4 }, 'failed'],
  ['a timeout that only its class names', new APIConnectionTimeoutError('Request timed out.'), 'unknown'],
])("a client's error with %s is read as that", async (_name, thrown, status) => {
  const pay = tool({ inputSchema: z.object({}), execute: () => Promise.reject(thrown) })
  const world = createWorld({ tools: { pay } }, { model })
  await world.say('pay {}')
  expect(await world.executions()).toMatchObject([{ status }])
})
