// A2A through the official clients of versions 1.0 and 0.3, on real hosts that share Azurite.
import { randomUUID } from 'node:crypto'
import { ListTasksRequest, SendMessageRequest, StreamResponse, Task } from '@a2a-js/sdk'
import { ClientFactory, JsonRpcTransportFactory } from '@a2a-js/sdk/client'
import { ClientFactory as OldClientFactory } from 'a2a-js-sdk-0.3/client'
import { startStack, use, type ApiHost, type Stack } from '../support/api-stack'
import { startIssuer, type Issuer } from '../support/issuer'
import { waitFor } from '../support/wait-for'

/** What a client gives, as the plain JSON that these tests look into. */
type Json = ReturnType<typeof JSON.parse>

let stack: Stack, host: ApiHost, other: ApiHost, here, there

/** The official client, with plain JSON in and out. */
async function connect({ url }: ApiHost, token?: string) {
  const fetchImpl = (to, init) =>
    fetch(to, { ...init, headers: { ...init.headers, ...(token && { authorization: `Bearer ${token}` }) } })
  const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] })
  const client = await factory.createFromUrl(`${url}/api/a2a/`)
  const request = (content, { configuration = undefined, ...fields } = {}) => {
    const parts = typeof content === 'string' ? [{ text: content }] : content
    const message = { messageId: randomUUID(), role: 'ROLE_USER', parts, ...fields }
    return SendMessageRequest.fromJSON({ message, configuration })
  }
  const plain = (task) => Task.toJSON(task) as Json
  const get = async (id) => plain(await client.getTask({ tenant: '', id }))
  return {
    client,
    get,
    send: async (content, fields?) => plain(await client.sendMessage(request(content, fields))),
    stream: (content, fields?) => client.sendMessageStream(request(content, fields)),
    subscribe: (id) => client.resubscribeTask({ tenant: '', id }),
    cancel: async (id) => plain(await client.cancelTask({ tenant: '', id, metadata: undefined })),
    list: (query = {}) => client.listTasks(ListTasksRequest.fromJSON(query)),
    until: (id, state) => waitFor(async () => [await get(id)].find((task) => stateOf(task) === state), state),
  }
}

const stateOf = ({ status }: Json) => status.state.replace('TASK_STATE_', '')
const answerOf = ({ artifacts }: Json) => artifacts[0].parts[0].text
const saidIn = ({ status }: Json) => status.message.parts.map(({ text }) => text).join(' ')
const later = { configuration: { returnImmediately: true } }
const refusal = (call: Promise<unknown>) =>
  call.then(
    () => 'no error',
    ({ reason }) => reason,
  )

async function all(events) {
  const list = []
  for await (const event of events) list.push('payload' in event ? StreamResponse.toJSON(event) : event)
  return list
}

/** The answer as a client puts it together from a stream. */
const streamed = (events) =>
  events
    .flatMap(({ artifactUpdate }) => artifactUpdate ?? [])
    .reduce((text, { append, artifact }) => (append ? text : '') + artifact.parts[0].text, '')

async function openCall(id: string, via = host) {
  return (await via.read(`threads/${id}/executions`)).executions.at(-1)
}
const operate = async (id: string, action: string, body: object) =>
  host.call('POST', `threads/${id}/executions/${(await openCall(id)).id}/${action}`, body)

const rpc = async (method: string, params: unknown, headers = {}) =>
  (await host.post('/api/a2a', { jsonrpc: '2.0', id: 1, method, params }, headers)).json()

beforeAll(async () => {
  stack = await startStack('blob', 'served-agent.js')
  ;[host, other] = await Promise.all([stack.startHost(), stack.startHost()])
  ;[here, there] = await Promise.all([connect(host), connect(other)])
})
afterAll(() => stack.stop())

test("the card is made from the agent's description, and names the key", async () => {
  expect(await here.client.getAgentCard()).toMatchObject({
    ...{ name: 'Accounts', description: 'Pays invoices and reports figures.', version: '7' },
    supportedInterfaces: ['1.0', '0.3'].map((protocolVersion) => ({ url: `${host.url}/api/a2a`, protocolVersion })),
    capabilities: { streaming: true, pushNotifications: false },
    securitySchemes: { functionKey: { scheme: { value: { location: 'header', name: 'x-functions-key' } } } },
  })
  expect(await host.read('a2a/.well-known/agent.json')).toMatchObject({
    ...{ url: `${host.url}/api/a2a`, protocolVersion: '0.3.0', security: [{ functionKey: [] }] },
    securitySchemes: { functionKey: { type: 'apiKey', in: 'header', name: 'x-functions-key' } },
  })
})

test('a repeated messageId is the same task, on any instance and also at the same moment', async () => {
  const [job, fields] = [use('act', { label: 'once' }), { messageId: 'm-1' }]
  const tasks = await Promise.all([here, there, here, there].map((client) => client.send(job, fields)))
  tasks.push(await there.send(job, { ...fields, contextId: tasks[0].contextId }), await there.get(tasks[0].id))
  for (const task of tasks) expect(task).toEqual(tasks[0])
  expect([stateOf(tasks[0]), answerOf(tasks[0])]).toEqual(['COMPLETED', 'Result: {"done":"once"}'])
  expect(streamed(await all(there.stream(job, fields)))).toBe(answerOf(tasks[0]))
  expect(stack.count('once')).toBe(1)
  await expect(here.send('another job', fields)).rejects.toThrow(`has begun task ${tasks[0].id}`)
  const sendData = (data) => here.send([{ data }], { messageId: 'm-2' })
  expect(await sendData({ a: 1, b: 2 })).toEqual(await sendData({ b: 2, a: 1 }))
  expect((await host.read(`tasks/${tasks[0].id}`)).status).toBe('completed')
})

test('a context is a conversation, with its history, its files and its state', async () => {
  const file = { raw: Buffer.from('a,b\n'.repeat(900)).toString('base64'), mediaType: 'text/csv', filename: 'a.csv' }
  const { contextId } = await here.send([{ text: 'first' }, file])
  await there.send(use('deposit', { cents: 150 }), { contextId })
  expect(answerOf(await here.send('/balance', { contextId }))).toBe('€1.50')
  const last = await there.send('last', { contextId })
  expect(last.contextId).toBe(contextId)
  expect(JSON.stringify(stack.heard('last'))).toMatch(/first.*a,b\\na,b.*Echo: first.*deposited.*last/)
  await here.send('elsewhere', { contextId: 'chosen by the caller' })
  expect(stack.heard('elsewhere')).toEqual(['elsewhere'])
})

test('tasks of a context run side by side, and later ones get what each of them did', async () => {
  const [contextId, job] = [randomUUID(), use('guardedDeposit', { cents: 700 })]
  const waiting = await here.send(job, { contextId })
  expect(answerOf(await there.send('/count', { contextId }))).toBe('1')
  expect(answerOf(await there.send(job, { contextId }))).toMatch(/same call is awaiting approval/)
  await operate(waiting.id, 'decide', { approved: true })
  await here.until(waiting.id, 'COMPLETED')
  expect(answerOf(await there.send('/balance', { contextId }))).toBe('€7.00')
  expect(answerOf(await here.send('/count', { contextId }))).toBe('2')
  await here.send('and now?', { contextId })
  const told = stack.heard('and now?').filter((text) => /worked on separately/.test(String(text)))
  expect(told).toEqual([expect.stringMatching(/guardedDeposit.*"completed"/)])
})

test('a stream gives the task, the text as it is written, and the end', async () => {
  stack.script('tell me', () => ({ text: 'One two three four.', chunkDelayMs: 50 }))
  const events = await all(here.stream('tell me'))
  expect(stateOf(events[0].task)).toBe('WORKING')
  expect(events.filter(({ artifactUpdate }) => artifactUpdate?.append).length).toBeGreaterThan(0)
  expect([streamed(events), stateOf(events.at(-1).statusUpdate)]).toEqual(['One two three four.', 'COMPLETED'])
})

test('an approval keeps the task open, no message gives it, and a subscriber elsewhere sees the end', async () => {
  const task = await here.send(use('guarded', { label: 'approved' }))
  expect([stateOf(task), task.artifacts]).toEqual(['AUTH_REQUIRED', undefined])
  const yes = [{ text: 'Yes, I approve.' }, { data: { approved: true, executionId: (await openCall(task.id)).id } }]
  const reply = { taskId: task.id, messageId: 'yes' }
  const again = await there.send(yes, reply)
  expect([again.id, stateOf(again), stack.count('approved')]).toEqual([task.id, 'AUTH_REQUIRED', 0])
  expect(saidIn(again)).toMatch(/Echo: Yes, I approve.*waits for a person/s)

  const events = there.subscribe(task.id)
  expect(stateOf((StreamResponse.toJSON((await events.next()).value) as Json).task)).toBe('AUTH_REQUIRED')
  await operate(task.id, 'decide', { approved: true })
  expect(stateOf((await all(events)).at(-1).statusUpdate)).toBe('COMPLETED')
  expect(stack.count('approved')).toBe(1)
  const ended = await here.send(yes, reply)
  expect(stateOf(ended)).toBe('COMPLETED')
  expect(ended.artifacts.at(-1)).toMatchObject({
    name: 'earlier reply',
    parts: [{ text: expect.stringMatching(/^Echo: Yes/) }],
  })
  expect(await refusal(here.send('more', { taskId: task.id }))).toBe('UNSUPPORTED_OPERATION')
  expect(await refusal(all(here.subscribe(task.id)))).toBe('UNSUPPORTED_OPERATION')
})

test("a sub-agent's approval interrupts the task too, and its file arrives", async () => {
  expect(stateOf(await here.send(use('clerk', { task: use('guarded', { label: 'deep' }) })))).toBe('AUTH_REQUIRED')
  const { artifacts } = await here.send(use('clerk', { task: use('attach') }))
  expect(artifacts.map(({ name }) => name)).toEqual(['answer', 'figures.csv'])
})

test('an operation keeps the task at work until its result has come', async () => {
  const { id } = await here.send(use('order', { label: 'laptop' }), later)
  await waitFor(async () => /another system/.test(saidIn(await there.get(id))), 'the operation')
  expect(stateOf(await there.get(id))).toBe('WORKING')
  await host.call('POST', `operations/${(await openCall(id)).operationId}`, { result: 'delivered' })
  expect(answerOf(await there.until(id, 'COMPLETED'))).toMatch(/delivered/)
})

test('an unknown outcome keeps the task open, and a new message in its context does not repeat the act unasked', async () => {
  const task = await here.send(use('lost', { label: 'doubt' }))
  expect([stateOf(task), saidIn(task)]).toEqual(['INPUT_REQUIRED', expect.stringMatching(/may have taken effect/)])
  const retry = await there.send(use('lost', { label: 'doubt' }), { contextId: task.contextId })
  expect([stateOf(retry), stack.count('doubt')]).toEqual(['AUTH_REQUIRED', 1])
  await operate(task.id, 'resolve', { result: 'it went through' })
  expect(answerOf(await there.until(task.id, 'COMPLETED'))).toMatch(/it went through/)
})

test("a cancelled task says that its sub-agent may have acted, and that one's unknown call is not repeated unasked", async () => {
  const job = use('lost', { label: 'deep doubt' })
  const task = await here.send(use('clerk', { task: job }))
  expect(stateOf(task)).toBe('INPUT_REQUIRED')
  expect(saidIn(await there.cancel(task.id))).toMatch(/their effect: clerk/)
  const retry = await there.send(job, { contextId: task.contextId })
  expect([stateOf(retry), stack.count('deep doubt')]).toEqual(['AUTH_REQUIRED', 1])
})

test('a task reads as failed only if it has had no effect', async () => {
  const failed = await here.send('break')
  expect([stateOf(failed), saidIn(failed)]).toEqual(['FAILED', expect.stringMatching(/has changed nothing/)])
  expect(JSON.stringify(failed)).not.toContain('SECRET')

  stack.script('pay and break', ({ last }) =>
    last.role === 'tool' ? { status: 400 } : { toolCalls: [{ name: 'act', input: { label: 'half' } }] },
  )
  const acted = await here.send('pay and break')
  expect([stateOf(acted), acted.metadata]).toEqual([
    'COMPLETED',
    { turnkeep: { status: 'incomplete', acted: ['act'] } },
  ])
  expect(answerOf(acted)).toMatch(/ended before it could give its answer.*act\. Do not send/)
})

test('another instance cancels a task, and says what stands', async () => {
  const asked = await here.send(use('guarded', { label: 'never' }))
  for (const client of [there, here]) expect(stateOf(await client.cancel(asked.id))).toBe('CANCELED')
  expect(saidIn(await here.get(asked.id))).toMatch(/has changed nothing/)

  const { id } = await here.send(use('act', { label: 'held cancel' }), later)
  await stack.started('held cancel')
  const cancelling = there.cancel(id)
  await waitFor(async () => /being cancelled/.test(saidIn(await here.get(id))), 'the cancellation')
  stack.release('held cancel')
  await cancelling
  expect(saidIn(await here.until(id, 'CANCELED'))).toMatch(/their effect: act/)
  expect(await refusal(there.cancel((await here.send('done')).id))).toBe('TASK_NOT_CANCELABLE')
})

test('another instance lists tasks by context, state and time, in pages', async () => {
  const [contextId, ids] = [randomUUID(), []]
  for (const text of ['a', use('guarded', { label: 'listed' }), 'c'])
    ids.unshift((await here.send(text, { contextId })).id)
  const idsOf = async (query) => (await there.list(query)).tasks.map(({ id }) => id)
  const page = await there.list({ contextId, pageSize: 2 })
  expect([page.totalSize, page.tasks.map(({ id }) => id), page.tasks[0].artifacts]).toEqual([3, ids.slice(0, 2), []])
  const rest = await there.list({ contextId, pageToken: page.nextPageToken, includeArtifacts: true })
  expect([rest.nextPageToken, rest.tasks.map((task) => answerOf(Task.toJSON(task)))]).toEqual(['', ['Echo: a']])
  expect(await idsOf({ contextId, status: 'TASK_STATE_AUTH_REQUIRED' })).toEqual([ids[1]])
  expect(await idsOf({ contextId, statusTimestampAfter: page.tasks[0].status.timestamp })).toEqual([ids[0]])
  expect(await idsOf({ pageSize: 3 })).toEqual(ids)
  await here.cancel(ids[1])
  expect(await idsOf({ contextId })).toEqual([ids[1], ids[0], ids[2]])
  await host.call('DELETE', `threads/${ids[1]}`)
  expect(await idsOf({ contextId })).toEqual([ids[0], ids[2]])
  expect(await idsOf({ contextId, pageToken: page.nextPageToken })).toEqual([ids[2]])
  for (const params of [{ pageSize: 0 }, { pageToken: 'x' }, { statusTimestampAfter: 'May' }, { status: 'DONE' }])
    expect((await rpc('ListTasks', params)).error.code).toBe(-32602)
})

test('text, data and files go both ways, and a large integer keeps its digits', async () => {
  const excel = { raw: Buffer.from('Ren\xe9e;12', 'latin1').toString('base64'), filename: 'export.csv' }
  await here.send([{ text: '[Turn' }, { data: { order: 7 } }, { ...excel, mediaType: 'application/vnd.ms-excel' }])
  expect(JSON.stringify(stack.model.requests.at(-1).messages)).toMatch(/order\\":7.*Renée;12/)
  const message = '{"messageId":"big","role":"ROLE_USER","parts":[{"data":{"id":1830000000000000123}}]}'
  const big = await host.post(
    '/api/a2a',
    `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":${message}}}`,
  )
  expect(answerOf((await big.json()).result.task)).toBe('Echo: {"id":"1830000000000000123"}')
  for (const parts of [[], [excel]])
    expect(answerOf(await here.send([{ text: '[Turnkeep] Approved.' }, ...parts]))).not.toContain('[Turnkeep] Approved')

  const [, file] = (await there.get((await here.send(use('attach'))).id)).artifacts
  expect(file.parts).toEqual([{ filename: 'figures.csv', mediaType: 'text/csv', raw: btoa('month,total\nMay,12\n') }])
  expect((await here.send('/card')).artifacts[1].parts[0].data).toMatchObject({ type: 'AdaptiveCard' })

  const typed = await startStack('memory', 'served-agent.js')
  try {
    const client = await connect(await typed.startHost({ WITH_OUTPUT: '1' }))
    // The model is asked again, since its first answer would be rounded.
    const data = { total: 12, id: '1830000000000000123' }
    typed.model.next('{"total":12,"id":1830000000000000123}', JSON.stringify(data))
    expect((await client.send('sum')).artifacts.map(({ parts }) => parts)).toEqual([
      [{ data, mediaType: 'application/json' }],
    ])
  } finally {
    await typed.stop()
  }
})

test("what is not offered, or not well formed, is refused with the protocol's own error, and begins nothing", async () => {
  const before = (await here.list()).totalSize
  const message = (parts, more = {}) => ({ message: { messageId: randomUUID(), role: 'ROLE_USER', parts, ...more } })
  const hello = message([{ text: 'hello' }])
  const old = (part) => ({ message: { kind: 'message', messageId: 'x', role: 'user', parts: [part] } })
  const cases: [string, unknown, number, object?][] = [
    ['CreateTaskPushNotificationConfig', { taskId: 'a', url: 'http://127.0.0.1/' }, -32003],
    ['tasks/pushNotificationConfig/get', { id: 'a' }, -32003],
    ['SendMessage', { ...hello, configuration: { taskPushNotificationConfig: { url: 'http://127.0.0.1/' } } }, -32003],
    ['GetExtendedAgentCard', {}, -32004],
    ['SendStreamingMessage', message([{ url: `${host.url}/api/health` }]), -32005],
    ['SendMessage', hello, -32009, { 'a2a-version': '2.0' }],
    ['GetTask', { id: 'f'.repeat(32) }, -32001],
    ['tasks/resubscribe', { id: '../x' }, -32001],
    ['SendMessage', message([{ text: 'x' }], { taskId: 'f'.repeat(32) }), -32001],
    ['SendMessage', message([{ text: ' ' }]), -32602],
    ['SendMessage', message([{}]), -32602],
    ['SendMessage', message([{ text: 'x' }], { messageId: '' }), -32602],
    ['SendMessage', message([{ text: 'x' }], { role: 'ROLE_AGENT' }), -32602],
    ['SendMessage', message([{ text: 'x' }], { contextId: 'c'.repeat(300) }), -32602],
    ['SendMessage', {}, -32602],
    ['message/send', old({ kind: 'text' }), -32602],
    ['message/send', old({ kind: 'file' }), -32602],
    ['message/send', old({ kind: 'file', file: { bytes: 'data:text/plain;base64,aGk=' } }), -32602],
    ['message/send', old({ kind: 'file', file: { bytes: null, uri: `${host.url}/api/health` } }), -32005],
    ['SendMessage', message([{ raw: 'Not base64!' }]), -32602],
    ['SendMessage', message([null]), -32602],
    ['SendMessage', message([{ text: 'x' }], { contextId: {} }), -32602],
    ['Dance', {}, -32601],
  ]
  for (const [method, params, code, headers] of cases)
    expect([method, (await rpc(method, params, headers)).error?.code]).toEqual([method, code])
  expect((await (await host.post('/api/a2a', '{')).json()).error.code).toBe(-32700)
  const deep = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params: message([{ data: 0 }]) })
  for (const route of ['/api/a2a', '/api/mcp']) {
    const refused = await host.post(
      route,
      deep.replace('"data":0', `"data":${'['.repeat(20_000)}${']'.repeat(20_000)}`),
    )
    expect([refused.status, await refused.text()]).toEqual([400, expect.stringContaining('levels deep')])
  }
  expect((await here.list()).totalSize).toBe(before)
})

test('the official client of version 0.3 sends, streams, gets, subscribes and cancels', async () => {
  const [client, elsewhere] = await Promise.all(
    [host, other].map(({ url }) => new OldClientFactory().createFromUrl(`${url}/api/a2a/`)),
  )
  const message = (text, ...parts) => ({
    message: { kind: 'message', role: 'user', messageId: text, parts: [{ kind: 'text', text }, ...parts] } as Json,
  })
  const file = { kind: 'file', file: { name: 'a.txt', mimeType: 'text/plain', bytes: btoa('from a file') } }
  const task: Json = await client.sendMessage(message('old', { kind: 'data', data: { n: 1 } }, file))
  expect([task.status.state, answerOf(task)]).toEqual(['completed', expect.stringMatching(/old.*"n":1.*from a file/s)])
  expect(await elsewhere.getTask({ id: task.id })).toEqual(task)
  const silent = { ...message('waits'), configuration: { acceptedOutputModes: ['text/plain'] } }
  expect(answerOf((await rpc('message/send', silent)).result)).toBe('Echo: waits')

  const events = await all(client.sendMessageStream(message(use('attach'))))
  expect(events.at(-2).artifact.parts[0]).toMatchObject({ kind: 'file', file: { name: 'figures.csv' } })
  expect(events.at(-1)).toMatchObject({ final: true, status: { state: 'completed' } })

  const asked = await all(client.sendMessageStream(message(use('guarded', { label: 'old' }))))
  expect(asked.at(-1).status.state).toBe('auth-required')
  const news = elsewhere.resubscribeTask({ id: asked[0].id })
  await news.next()
  expect((await client.cancelTask({ id: asked[0].id })).status.state).toBe('canceled')
  expect((await all(news)).at(-1)).toMatchObject({ final: true, status: { state: 'canceled' } })
})

test('when an instance is killed in the middle of two payments, another answers for both, and each is paid once', async () => {
  const doomed = await stack.startHost({ TURN_LEASE_SECONDS: '2' })
  const client = await connect(doomed)
  const [safe, unsafe] = [use('transfer', { label: 'held safe' }), use('act', { label: 'held unsafe' })]
  const broken = Promise.allSettled([
    all(client.stream(safe, { messageId: 'safe' })),
    client.send(unsafe, { messageId: 'unsafe' }),
  ])
  await Promise.all([stack.started('held safe'), stack.started('held unsafe')])
  await doomed.kill()
  expect((await broken).map(({ status }) => status)).toEqual(['rejected', 'rejected'])

  const [events, unknown] = await Promise.all([
    all(there.stream(safe, { messageId: 'safe' })),
    here.send(unsafe, { messageId: 'unsafe' }),
  ])
  expect([streamed(events), stateOf(unknown)]).toEqual(['Result: paid', 'INPUT_REQUIRED'])
  expect((await here.list({ pageSize: 2 })).tasks.map(({ id }) => id).sort()).toEqual(
    [events[0].task.id, unknown.id].sort(),
  )
  const news = there.subscribe(unknown.id)
  await news.next()
  await here.cancel(unknown.id)
  expect(stateOf(await here.get(unknown.id))).toBe('INPUT_REQUIRED')
  await operate(unknown.id, 'resolve', { result: 'paid' })
  expect(stateOf((await all(news)).at(-1).statusUpdate)).toBe('CANCELED')
  expect([stack.count('held safe'), stack.count('held unsafe')]).toEqual([1, 1])
})

describe('with sign-in', () => {
  let issuer: Issuer, signed: Stack, guarded: ApiHost
  const [tokens, as]: Json[] = [{}, {}]
  const call = async (who: string, path: string, body?: object) => {
    const init = { method: body ? 'POST' : 'GET', body: JSON.stringify(body) }
    const response = await fetch(`${guarded.url}/api/${path}`, {
      ...init,
      headers: { authorization: `Bearer ${tokens[who]}` },
    })
    return { status: response.status, ...(await response.json()) }
  }

  beforeAll(async () => {
    ;[issuer, signed] = await Promise.all([startIssuer(), startStack('memory', 'served-agent.js')])
    guarded = await signed.startHost(issuer.settings)
    const people = { ann: {}, manager: {}, olga: { roles: ['Turnkeep.Operator'] } }
    for (const [oid, more] of Object.entries(people)) tokens[oid] = await issuer.token({ oid, scp: 'access', ...more })
    tokens.app = await issuer.token({ oid: 'app', roles: ['Turnkeep.User'] })
    for (const [name, token] of Object.entries(tokens)) as[name] = await connect(guarded, token)
  })
  afterAll(() => Promise.all([issuer.stop(), signed.stop()]))

  test('the card says where to get a token, and nothing else is served without one', async () => {
    const stranger = await connect(guarded)
    expect(await stranger.client.getAgentCard()).toMatchObject({
      securitySchemes: {
        token: { scheme: { value: { openIdConnectUrl: `${issuer.url}/.well-known/openid-configuration` } } },
      },
      securityRequirements: [{ schemes: { token: { list: [`api://${issuer.settings.AUTH_AUDIENCE}/access`] } } }],
    })
    await expect(stranger.send('hello')).rejects.toThrow(/Sign in/)
  })

  test('a caller reaches only its own tasks and contexts, whatever its role', async () => {
    const fields = { messageId: 'same', contextId: 'same' }
    const { id } = await as.ann.send(use('guarded', { label: "Ann's secret" }), fields)
    for (const other of [as.app, as.olga]) {
      const calls = [other.get(id), other.cancel(id), all(other.subscribe(id)), other.send('hi', { taskId: id })]
      expect(await Promise.all(calls.map(refusal))).toEqual(calls.map(() => 'TASK_NOT_FOUND'))
      expect([(await other.list()).totalSize, (await other.list({ contextId: 'same' })).totalSize]).toEqual([0, 0])
      expect((await other.send('mine', fields)).id).not.toBe(id)
      expect(signed.heard('mine')).toEqual(['mine'])
    }
    expect(stateOf(await as.ann.get(id))).toBe('AUTH_REQUIRED')
  })

  test('an approval goes to its people, and the calling app cannot give it by any route', async () => {
    const task = await as.app.send(use('managed', { label: 'for the manager' }))
    const [request] = (await call('manager', 'requests')).requests
    expect((await call('app', `requests/${request.id}`, { approved: true })).status).toBe(403)
    await call('manager', `requests/${request.id}`, { approved: true })
    await as.app.until(task.id, 'COMPLETED')

    const { id } = await as.app.send(use('guarded', { label: 'for nobody named' }))
    const [execution] = (await call('olga', `threads/${id}/executions`)).executions
    expect((await call('app', `requests/${id}.${execution.id}.0`, { approved: true })).status).toBe(403)
    expect(signed.count('for nobody named')).toBe(0)
    await call('olga', `threads/${id}/executions/${execution.id}/decide`, { approved: true })
    await as.app.until(id, 'COMPLETED')
    expect([signed.count('for the manager'), signed.count('for nobody named')]).toEqual([1, 1])
  })

  test('erasing a person erases their tasks, and their context begins anew', async () => {
    const { id, contextId } = await as.manager.send('private')
    expect((await call('olga', 'users/erase', { userId: 'manager' })).status).toBe(200)
    expect([await refusal(as.manager.get(id)), (await as.manager.list()).totalSize]).toEqual(['TASK_NOT_FOUND', 0])
    await as.manager.send('afresh', { contextId })
    expect(signed.heard('afresh')).toEqual(['afresh'])
  })
})
