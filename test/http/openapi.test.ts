import { httpFunctions, routesOf } from '../../src/functions/http-functions'
import { registeredApp } from '../support/registered-app'

const agent = {
  async onMessage(turn) {
    turn.state.seen = await turn.step('look', () => 1)
    turn.reply('Seen.')
  },
}

const operationsOf = async (app) =>
  Object.values((await app.call('GET', '/openapi.json')).json.paths).flatMap((path) => Object.values(path))

test('describes the answer of every operation that has one', async () => {
  const operations = await operationsOf(registeredApp(agent))
  const undescribed = operations.filter(({ responses }) => {
    const [{ schema = {} } = {}] = Object.values<{ schema? }>((responses[200] ?? responses[202])?.content ?? {})
    return !responses[204] && !schema.$ref && !schema.type && !schema.allOf
  })
  expect(operations.length).toBeGreaterThan(25)
  expect(undescribed).toEqual([])
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length)
})

test('asks for the key or the token that the app does, and leaves out what it does not serve', async () => {
  const securityOf = async (app) =>
    Object.fromEntries(
      (await operationsOf(app)).map(({ operationId, security }) => [operationId, security.flatMap(Object.keys).join()]),
    )
  const keyed = await securityOf(registeredApp((turnkeep) => turnkeep.registerFunctions(agent, { omit: ['users'] })))
  expect(keyed).toMatchObject({ listThreads: 'functionKey', sendProactive: 'functionKey', checkHealth: '' })
  expect(keyed).not.toHaveProperty('eraseUser')
  const signedIn = await securityOf(registeredApp(agent, { AUTH_ISSUER: 'http://127.0.0.1:1', AUTH_AUDIENCE: 'app' }))
  expect(signedIn).toMatchObject({ listThreads: 'token', eraseUser: 'token', sendProactive: 'functionKey' })
})

test('real answers fit their schemas, whatever the case of the path', async () => {
  const app = registeredApp(agent)
  const {
    id: responseId,
    thread_id: threadId,
    output,
  } = (await app.call('POST', '/v1/responses', { key: true, body: { input: 'Hi' } })).json
  const ids = { responseId, threadId, turn: 1, executionId: output[0].id }
  const routes = (await Promise.all(httpFunctions.map(routesOf))).flatMap((group) => group.routes)
  const reads = routes.filter(
    ({ method, path, answer }) => method === 'get' && answer && /^\/(threads|v1\/responses)/.test(path),
  )
  expect(reads.length).toBeGreaterThan(10)
  for (const { path, answer } of reads) {
    const words = path.split('/').map((word) => ids[word.slice(1, -1)] ?? word.toUpperCase())
    const { status, json } = await app.call('GET', `${words.join('/')}/`, { key: true })
    expect([path, status, answer.safeParse(json).error]).toEqual([path, 200, undefined])
  }
})
