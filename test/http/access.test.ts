import { z } from 'zod'
import { httpFunctions, routesOf } from '../../src/functions/http-functions'
import { startIssuer, type Issuer } from '../support/issuer'
import { echoScript, startModelServer } from '../support/model-server'
import { registeredApp } from '../support/registered-app'
import secretsAgent from '../support/secrets-agent'
import { waitFor } from '../support/wait-for'

/** Who may call each route. A new route fails here until it has a row. */
const rules = {
  anyone: [
    'GET /health',
    'GET /openapi.json',
    'GET /console',
    'GET /console/config.json',
    'GET /console/{asset}',
    'GET /a2a/.well-known/agent-card.json',
    'GET /a2a/.well-known/agent.json',
    'GET /mcp/.well-known/oauth-protected-resource',
  ],
  botService: ['POST /messages'],
  key: [
    'POST /proactive',
    'POST /turnkeep-doctor',
    'POST /operations/{operationId}',
    'POST /storage/read',
    'POST /storage/write',
    'POST /storage/delete',
    'POST /storage/list',
  ],
  user: [
    'POST /v1/responses',
    'GET /v1/responses/{responseId}',
    'POST /v1/responses/{responseId}/cancel',
    'GET /v1/responses/{responseId}/input_items',
    'GET /v1/models',
    'GET /v1/models/{modelId}',
    'GET /requests',
    'POST /requests/{requestId}',
    'POST /tasks',
    'GET /tasks',
    'GET /tasks/{taskId}',
    'POST /tasks/{taskId}/cancel',
    'POST /a2a',
    'POST /mcp',
    'POST /chat',
    'GET /chat/{chatId}',
    'GET /chat/{chatId}/changes',
    'GET /chat/{chatId}/stream',
    'POST /chat/{chatId}/stop',
  ],
  app: ['GET /tasks/workflows', 'POST /tasks/{taskId}/events/{name}'],
  reader: [
    'GET /controls',
    'GET /usage',
    'GET /threads',
    'GET /threads/attention',
    'GET /threads/feedback',
    'GET /threads/{threadId}',
    'GET /threads/{threadId}/messages',
    'GET /threads/{threadId}/turns',
    'GET /threads/{threadId}/turns/{turn}',
    'GET /threads/{threadId}/executions',
    'GET /threads/{threadId}/executions/{executionId}',
    'GET /threads/{threadId}/checkpoints',
    'GET /threads/{threadId}/events',
  ],
  operator: [
    'GET /threads/{threadId}/export',
    'DELETE /threads/{threadId}',
    'POST /threads/{threadId}/executions/{executionId}/resolve',
    'POST /threads/{threadId}/executions/{executionId}/decide',
    'POST /threads/{threadId}/replies/{replyId}/retry',
    'DELETE /threads/{threadId}/replies/{replyId}',
    'DELETE /threads/{threadId}/checkpoints/{checkpointId}',
    'DELETE /threads/{threadId}/state',
    'DELETE /threads/{threadId}/pending-state',
    'POST /threads/{threadId}/resume',
    'POST /threads/{threadId}/unblock',
    'POST /threads/{threadId}/turns/{turn}/retry',
    'POST /threads/{threadId}/stop',
    'POST /threads/{threadId}/turns/{turn}/unanswered/retry',
    'DELETE /threads/{threadId}/turns/{turn}/unanswered',
    'POST /threads/{threadId}/turns/{turn}/after-turn/retry',
    'DELETE /threads/{threadId}/turns/{turn}/after-turn',
    'PUT /controls',
    'POST /users/export',
    'POST /users/erase',
  ],
}

const expected = Object.entries(rules).flatMap(([rule, routes]) => routes.map((route) => ({ route, rule })))
/** Registers with the package that the app has loaded, and so serves the routes of tasks too. */
const withWorkflow =
  (agent: object) =>
  ({ registerFunctions, workflow }) =>
    registerFunctions({
      ...agent,
      serve: ['a2a', 'mcp'],
      workflows: { idle: workflow({ inputSchema: z.object({}), run() {} }) },
    })
const agent = { onMessage() {} }

let issuer: Issuer
let tokens: Record<string, string | undefined>

beforeAll(async () => {
  issuer = await startIssuer()
  const operator = { sub: 'ann', scp: 'access', roles: ['Turnkeep.Operator'] }
  tokens = {
    nobody: undefined,
    garbled: 'not.a.token',
    expired: await issuer.token({ ...operator, exp: 1 }),
    forAnotherApp: await issuer.token({ ...operator, aud: 'another-app' }),
    anyAppOfTheTenant: await issuer.token({ sub: 'ann', scp: 'User.Read no_access', roles: ['Other.Operator'] }),
    scope: await issuer.token({ sub: 'ann', scp: 'openid access' }),
    User: await issuer.token({ sub: 'ann', roles: ['Turnkeep.User'] }),
    Reader: await issuer.token({ sub: 'ann', roles: ['Turnkeep.Reader'] }),
    Operator: await issuer.token({ sub: 'ann', roles: ['Turnkeep.User', 'Turnkeep.Operator'] }),
  }
})
afterAll(() => issuer.stop())

/** Calls every route as every caller, and gives those that were let in. `key` holds every function's key. */
async function walk(settings: object) {
  const app = registeredApp(withWorkflow(agent), { BOT_APP_ID: 'bot', ...settings })
  // The bot's own issuer is not on loopback. No token here names it, so its keys are never asked for.
  const admitted = {}
  for (const { route } of expected) {
    const [method, path] = route.split(' ')
    admitted[route] = []
    // With a setting at fault nobody can sign in, so this function is left out.
    if (path.startsWith('/requests') && !app.functions.some(({ name }) => name === 'requests')) continue
    for (const [caller, token] of [...Object.entries(tokens), ['key']]) {
      const { status, body } = await app.call(method, path.replace(/\{\w+\}/g, '1'), { token, key: caller === 'key' })
      expect(`${route} ${body}`).not.toMatch(/"(route_not_found|method_not_allowed|internal_error)"/)
      if (![401, 403, 503].includes(status)) admitted[route].push(caller)
    }
  }
  return admitted
}

const byRule = (callers: Record<string, string[]>) =>
  Object.fromEntries(expected.map(({ route, rule }) => [route, callers[rule] ?? []]))
const everyone = () => [...Object.keys(tokens), 'key']

test('every route has a rule, and it is the one in this table', async () => {
  const groups = await Promise.all(httpFunctions.map(routesOf))
  const declared = groups
    .flatMap(({ routes }) => routes)
    .map(({ method, path, access }) => [`${method.toUpperCase()} ${path}`, access?.name])
  expect(declared.sort()).toEqual(expected.map(({ route, rule }) => [route, rule]).sort())
})

test('with an issuer, each route lets in the callers of its rule and no others', async () => {
  expect(await walk(issuer.settings)).toEqual(
    byRule({
      anyone: everyone(),
      key: ['key'],
      user: ['scope', 'User', 'Reader', 'Operator'],
      // A token with a role, and with no scope or name, is an app's.
      app: ['User', 'Reader', 'Operator'],
      reader: ['Reader', 'Operator'],
      operator: ['Operator'],
    }),
  )
})

test("without an issuer, a function's key opens its routes and a token opens nothing", async () => {
  const key = ['key']
  expect(await walk({})).toEqual({
    ...byRule({ anyone: everyone(), key, user: key, app: key, reader: key, operator: key }),
    // It has nothing to say without sign-in, and stays behind its function's key.
    'GET /mcp/.well-known/oauth-protected-resource': key,
  })
})

test.each([
  ['no audience', () => ({ AUTH_ISSUER: issuer.url })],
  ['no issuer', () => ({ AUTH_AUDIENCE: issuer.settings.AUTH_AUDIENCE })],
  ['an issuer that is no address', () => ({ ...issuer.settings, AUTH_ISSUER: 'my tenant' })],
])('with %s, only the static files are served', async (_case, settings) => {
  const needApp = rules.anyone.filter((route) => /health|well-known/.test(route)).map((route) => [route, []])
  expect(await walk(settings())).toEqual({ ...byRule({ anyone: everyone() }), ...Object.fromEntries(needApp) })
})

test.each([
  [
    { ver: '1.0', iss: 'https://sts.windows.net/tenant/', aud: 'api://app' },
    /v1\.0 token.*requestedAccessTokenVersion" to 2/,
  ],
  [{ ver: '2.0', iss: 'https://other.example' }, /another issuer than AUTH_ISSUER/],
  [{ aud: 'api://app' }, /another audience than AUTH_AUDIENCE/],
])('the refusal of a token with %j names the setting to change', async (claims, advice) => {
  const token = await issuer.token({ sub: 'ann', scp: 'access', ...claims })
  expect(await registeredApp(agent, issuer.settings).call('GET', '/threads', { token })).toMatchObject({
    status: 401,
    json: { code: 'invalid_token', detail: expect.stringMatching(advice) },
  })
})

describe('secrets in errors and hidden fields', () => {
  const said = [
    ...['beforeTurn', 'beforeReply', 'model', '/throw', '/step', '/result', 'clerk {"task":"Go"}'],
    ...Object.keys(secretsAgent.tools).map((name) => `${name} {}`),
  ]
  /** What release 2 showed every caller. The other secrets have always stayed with the operator. */
  const shownToTheApp = `approvedField approvedTool beforeTurn field handler model reported step stepResult
    storage tool`.split(/\s+/)
  let model
  beforeAll(async () => {
    model = await startModelServer((request) => {
      if (request.userText === 'model') return { status: 401, error: { message: 'Incorrect key: SECRET_model' } }
      // A model that repeats an error is not the route's doing.
      return request.last.role === 'tool' || request.userText.startsWith('[Turnkeep]') ? 'Done.' : echoScript(request)
    })
  })
  afterAll(() => model.stop())

  /** Says each text on every route that an end user may call, and gives all that came back. */
  async function heardBy(claims?: object) {
    const app = registeredApp(withWorkflow(secretsAgent), { ...model.settings, ...(claims && issuer.settings) })
    // A turn that outlives its request logs to the console.
    for (const level of ['info', 'warn', 'error'] as const) jest.spyOn(console, level).mockReturnValue()
    const token = claims && (await issuer.token(claims))
    const answers: string[] = []
    const walked = new Set<string>()
    const call = async (route: string, id = '', body?: object, query = '') => {
      const [method, path] = route.split(' ')
      const headers = {
        'POST /tasks': { 'idempotency-key': `task ${answers.length}` },
        'POST /mcp': { 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
      }[route]
      const answer = await app.call(method, path.replace(/\{\w+\}/, id) + query, { token, key: !token, body, headers })
      walked.add(route)
      answers.push(answer.body)
      return answer
    }
    const readResponse = async (id: string) => {
      await call('GET /v1/responses/{responseId}', id, undefined, '?stream=true')
      await call('GET /v1/responses/{responseId}', id)
      await call('GET /v1/responses/{responseId}/input_items', id)
      await call('POST /v1/responses/{responseId}/cancel', id)
    }
    const readChat = async (id: string) => {
      await call('GET /chat/{chatId}/stream', id)
      await call('POST /chat/{chatId}/stop', id)
      await call('GET /chat/{chatId}/changes', id)
      return (await call('GET /chat/{chatId}', id)).json.messages
    }
    const respond = async (request: object) => {
      const { json } = await call('POST /v1/responses', '', request)
      await readResponse(json.id)
      return json
    }
    const delegate = async (text: string) => {
      const [key, rpc] = [`job ${answers.length}`, { jsonrpc: '2.0', id: 1 }]
      const message = { messageId: key, role: 'ROLE_USER', parts: [{ text }] }
      await call('POST /a2a', '', { ...rpc, method: 'SendStreamingMessage', params: { message } })
      const params = { name: 'ask', arguments: { message: text, key } }
      return (await call('POST /mcp', '', { ...rpc, method: 'tools/call', params })).body
    }
    const message = (text: string) => ({ id: 'first', role: 'user', parts: [{ type: 'text', text }] })

    for (const [index, input] of said.entries()) {
      await call('POST /v1/responses', '', { input, stream: true })
      await readResponse((await call('POST /v1/responses', '', { input, background: true })).json.id)
      let response = await respond({ input })
      const request = response.output.find(({ type }) => type === 'mcp_approval_request')
      if (request) {
        const approval = { type: 'mcp_approval_response', approval_request_id: request.id, approve: true }
        response = await respond({ input: [approval], previous_response_id: response.id })
      }
      // A reference has the server fill in an item, which is then listed as the caller's input.
      await respond({ input: [...response.output.map(({ id }) => ({ id })), { role: 'user', content: 'And?' }] })

      const task = (await call('POST /tasks', '', { prompt: input })).json.id
      await waitFor(async () => (await call('GET /tasks/{taskId}', task)).json.status !== 'running')
      await call('POST /tasks/{taskId}/cancel', task)
      expect(await delegate(input)).toContain('"structuredContent"')

      const id = `chat-${index}`
      await call('POST /chat', '', { id, message: message(input) })
      const answer = (await readChat(id)).at(-1)
      const asking = answer.parts.find(({ state }) => state === 'approval-requested')
      if (!asking) continue
      const parts = [{ ...asking, state: 'approval-responded', approval: { ...asking.approval, approved: true } }]
      await call('POST /chat', '', { id, message: { ...answer, parts } })
      await readChat(id)
    }
    await call('GET /tasks')
    await call('GET /requests')
    await call('POST /requests/{requestId}', 'none', { approved: false })
    await call('GET /v1/models')
    await call('GET /v1/models/{modelId}', 'test-model')

    const { id } = await respond({ input: 'Hello' })
    const { MemoryStorage, StorageServiceError } = jest.requireActual('../../src/storage')
    jest
      .spyOn(MemoryStorage.prototype, 'read')
      .mockRejectedValue(new StorageServiceError('storage_failed', 'SECRET_storage'))
    await readResponse(id)
    await readChat('chat-0')
    await delegate('Hello')
    expect([...walked].sort()).toEqual([...rules.user].sort())
    const text = answers.join('\n')
    return { text, logs: app.logs, secrets: [...new Set(text.match(/(?<=SECRET_)\w+/g))].sort() }
  }

  test.each([
    ['with the scope', { oid: 'ann', scp: 'access' }],
    ['with a role and no scope', { oid: 'ann', name: 'Ann', roles: ['Turnkeep.User'] }],
    ['who is a reader', { oid: 'ann', scp: 'access', roles: ['Turnkeep.Reader'] }],
  ])('a person %s finds none, and gets codes, references and what the model got', async (_who, claims) => {
    const { secrets, text, logs } = await heardBy(claims)
    expect(secrets).toEqual([])
    expect(text).toMatch(/"code":"handler_failed","message":"Something went wrong[^"]*Reference: \S+","reference":/)
    expect(text).toMatch(/"errorText":"The call failed \(call_failed\). Reference: /)
    expect(text).toContain('"output":{"plan":"gold"}')
    expect(text).toContain('"output":{"plan":"silver"}')
    const [, reference] = /\(storage_failed\). Reference: ([\w-]+)/.exec(text)
    await waitFor(() => logs.some((line) => line.reference === reference && line.detail === 'SECRET_storage'))
  })

  test.each([
    ['the holder of a key', undefined],
    ['an app', { oid: 'app', sub: 'app', roles: ['Turnkeep.User'] }],
    ['an operator', { oid: 'olga', scp: 'access', roles: ['Turnkeep.Operator'] }],
  ])('%s gets errors and results whole', async (_who, claims) => {
    expect((await heardBy(claims)).secrets).toEqual(shownToTheApp)
  })
})
