import { httpFunctions, routesOf } from '../../src/functions/http-functions'
import { startIssuer, type Issuer } from '../support/issuer'
import { registeredApp } from '../support/registered-app'

/** Who may call each route. A new route fails here until it has a row. */
const rules = {
  anyone: ['GET /health', 'GET /openapi.json', 'GET /console', 'GET /console/config.json', 'GET /console/{asset}'],
  botService: ['POST /messages'],
  key: [
    'POST /proactive',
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
    'POST /chat',
    'GET /chat/{chatId}',
    'GET /chat/{chatId}/stream',
    'POST /chat/{chatId}/stop',
  ],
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
    'POST /threads/{threadId}/stop',
    'POST /threads/{threadId}/turns/{turn}/after-turn/retry',
    'DELETE /threads/{threadId}/turns/{turn}/after-turn',
    'PUT /controls',
    'POST /users/export',
    'POST /users/erase',
  ],
}

const expected = Object.entries(rules).flatMap(([rule, routes]) => routes.map((route) => ({ route, rule })))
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
  const app = registeredApp(agent, { BOT_APP_ID: 'bot', ...settings })
  // The bot's own issuer is not on loopback. No token here names it, so its keys are never asked for.
  const admitted = {}
  for (const { route } of expected) {
    const [method, path] = route.split(' ')
    admitted[route] = []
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
      reader: ['Reader', 'Operator'],
      operator: ['Operator'],
    }),
  )
})

test("without an issuer, a function's key opens its routes and a token opens nothing", async () => {
  const key = ['key']
  expect(await walk({})).toEqual(byRule({ anyone: everyone(), key, user: key, reader: key, operator: key }))
})

test.each([
  ['no audience', () => ({ AUTH_ISSUER: issuer.url })],
  ['no issuer', () => ({ AUTH_AUDIENCE: issuer.settings.AUTH_AUDIENCE })],
  ['an issuer that is no address', () => ({ ...issuer.settings, AUTH_ISSUER: 'my tenant' })],
])('with %s, only the static files are served', async (_case, settings) => {
  expect(await walk(settings())).toEqual({ ...byRule({ anyone: everyone() }), 'GET /health': [] })
})
