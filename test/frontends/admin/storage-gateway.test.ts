import { join } from 'node:path'
import { BlobStorage, GatewayStorage, OutcomeUnknownError } from 'turnkeep/storage'
import { startRig, type Rig } from '../../storage/rig'
import { buildActivity } from '../../support/connector'
import { startFaultProxy } from '../../support/fault-proxy'
import { runCommand, startHost, type Host } from '../../support/host'

const agent = join(__dirname, '../../../examples/storage-tour/agent.ts')
const combinations = ['memory', 'blob', 'cosmos'].flatMap((provider) => [`${provider} 1`, `${provider} 2`])
const hosts: Host[] = []
let rig: Rig, host: Host, client: GatewayStorage

async function startTour(combination: string) {
  const [STORAGE_PROVIDER, version] = combination.split(' ')
  const cosmos = { COSMOS_ENDPOINT: rig.cosmos.endpoint, COSMOS_KEY: rig.cosmos.key }
  const choice = { STORAGE_PROVIDER, STORAGE_VERSION: version === '2' ? version : undefined }
  hosts.push(await startHost({ agent, settings: { AzureWebJobsStorage: rig.connectionString, ...cosmos, ...choice } }))
  return hosts.at(-1)
}
const stopHosts = () => Promise.all(hosts.splice(0).map((each) => each.kill()))

beforeAll(async () => (rig = await startRig()))
afterAll(() => stopHosts().then(rig.stop))

describe('the storage tour', () => {
  // One host at a time, or they would take each other's wake-ups from the one queue.
  afterEach(stopHosts)

  test.each(combinations)('counts, resets and shows every status on %s', async (combination) => {
    const tour = await startTour(combination)
    const say = async (text: string) => {
      const fields = { text, conversation: { id: combination }, deliveryMode: 'expectReplies' }
      const response = await tour.post('/api/messages', buildActivity(fields))
      return (await response.json()).activities.find(({ type }) => type === 'message').text
    }
    expect([await say('hello'), await say('again')]).toEqual(['[0] hello', '[1] again'])
    await say('/delete')
    expect(await say('hello')).toBe('[0] hello')
    const statuses = (await say('/v2-demo')).split('\n').map((line) => line.split(': ')[1])
    expect(statuses.join(' ')).toBe('notFound succeeded conflict succeeded conditionNotMet conditionNotMet succeeded')
  })

  test('a wrong STORAGE_VERSION is named', async () => {
    const settings = { PORT: '0', STORAGE_PROVIDER: 'memory', STORAGE_VERSION: '3' }
    expect((await runCommand(['host', agent], { settings })).stderr).toContain('STORAGE_VERSION must be 1 or 2')
  })
})

describe('the gateway', () => {
  const post = async (operation: string, body: unknown) => {
    const response = await host.post(`/api/storage/${operation}`, body)
    return { status: response.status, type: response.headers.get('content-type'), body: await response.json() }
  }
  beforeAll(async () => {
    host = await startTour('blob 1')
    client = new GatewayStorage({ url: `${host.url}/api/storage/` })
  })
  beforeEach(() => rig.proxies.blob.reset())

  test('serves the data that turn.storage holds, and no thread', async () => {
    await host.post('/api/messages', buildActivity({ text: 'hello', deliveryMode: 'expectReplies' }))
    const container = (container: string) => new BlobStorage({ container, connectionString: rig.connectionString })
    const { keys } = (await post('list', { prefix: '' })).body
    expect(keys).toEqual((await container('data').list('')).keys)
    const [key] = keys.filter((key) => key.startsWith('storage-tour/'))
    expect((await post('read', { keys: [key] })).body).toEqual({
      results: { [key]: { key, status: 'succeeded', version: expect.any(String), value: { count: 1 } } },
    })
    const [threadKey] = (await container('threads').list('')).keys
    expect((await client.read([threadKey])).get(threadKey).status).toBe('notFound')
  })

  const withGood = (changes: object, options = {}) => ({ changes: { good: {}, ...changes }, ...options })
  const many = Array.from({ length: 1001 }, (_, n) => `many/${n}`)
  const manyChanges = Object.fromEntries(many.map((key) => [key, {}]))
  const deep = `{"changes":{"good":{},"deep":{"a":${'['.repeat(100_000)}${']'.repeat(100_000)}}}}`

  test.each([
    ['broken JSON', 'write', '{"changes":', 400, 'invalid_json'],
    ['a number that it would round', 'write', '{"changes":{"a":{"id":1830000000000000123}}}', 400, 'invalid_request'],
    ['a blank key', 'write', withGood({ ' ': {} }), 400, 'invalid_key'],
    ['a long key', 'write', withGood({ ['k'.repeat(4097)]: {} }), 400, 'key_too_long'],
    ['an array as a value', 'write', withGood({ a: [] }), 400, 'invalid_request'],
    ['a number under __proto__', 'write', '{"changes":{"good":{},"__proto__":1}}', 400, 'invalid_(value|request)'],
    ['an unknown mode', 'write', withGood({}, { mode: 'insert' }), 400, 'invalid_request'],
    ['a misspelt option', 'write', withGood({}, { expected_version: '1' }), 400, 'invalid_request'],
    ['a deep value', 'write', deep, 400, 'value_too_deep'],
    ['a large value', 'write', withGood({ a: { text: 'x'.repeat(17 << 20) } }), 413, 'value_too_large'],
    ['a large request', 'write', ' '.repeat(33 << 20), 413, 'body_too_large'],
    ['1,001 changes', 'write', { changes: manyChanges }, 400, 'invalid_request'],
    ['1,001 keys', 'delete', { keys: many }, 400, 'invalid_request'],
    ['a made-up cursor', 'list', { prefix: '', cursor: 'x' }, 400, 'invalid_option'],
    ['an unknown operation', 'query', {}, 404, 'route_not_found'],
  ])('refuses %s and touches no key', async (_, operation, request, status, code) => {
    const touched = rig.proxies.blob.inject(({ url }) => url.includes('/data'), { status: 403 })
    const answer = await post(operation, request)
    expect(answer).toMatchObject({
      status,
      type: 'application/problem+json',
      body: { code: expect.stringMatching(code) },
    })
    expect(touched.times).toBe(1)
  })

  test('carries the results of the other keys, and an unknown outcome, to the client', async () => {
    rig.proxies.blob.inject(({ url }) => url.endsWith('/data/lost'), { loseRequest: true })
    const error = await client.write({ fine: {}, lost: {} }).catch((error) => error)
    expect(error).toBeInstanceOf(OutcomeUnknownError)
    expect([error.keys, error.results.get('fine').status]).toEqual([['lost'], 'succeeded'])
    rig.proxies.blob.inject(({ url }) => url.endsWith('/data/lost'), { status: 403 })
    expect(await post('read', { keys: ['fine', 'lost'] })).toMatchObject({
      status: 503,
      body: { results: { fine: { status: 'succeeded' } }, errors: { lost: { code: 'storage_denied' } } },
    })
  })

  test('the client does not repeat a write whose answer it lost, and names a key that is refused', async () => {
    const proxy = await startFaultProxy({ service: 'queue', port: Number(new URL(host.url).port) })
    const through = new GatewayStorage({ url: proxy.url, key: 'secret' })
    const sent = []
    proxy.onRequest = ({ headers }) => sent.push(headers['x-functions-key'])
    proxy.inject(() => true, { loseAnswer: true })
    await expect(through.write({ once: {} }, { mode: 'createOnly' })).rejects.toBeInstanceOf(OutcomeUnknownError)
    proxy.inject(() => true, { status: 401 })
    await expect(through.read(['once'])).rejects.toMatchObject({ code: 'storage_denied' })
    expect(sent).toEqual(['secret', 'secret'])
    await proxy.stop()
  })

  test('the client splits what is too much for one request or one answer', async () => {
    const inMemory = await startTour('memory 1')
    const storage = new GatewayStorage({ url: inMemory.url })
    expect((await storage.write(manyChanges)).assertSucceeded().size).toBe(1001)
    const keys = many.slice(0, 5)
    const value = { text: 'x'.repeat(13 << 20) }
    await storage.write(Object.fromEntries(keys.map((key) => [key, value])))
    expect(await (await inMemory.post('/api/storage/read', { keys })).json()).toMatchObject({
      code: 'answer_too_large',
    })
    const read = await storage.read(keys)
    expect(keys.every((key) => read.value(key).text === value.text)).toBe(true)
  })

  test('publishes the schemas that check its requests', async () => {
    const { openapi, paths } = await (await host.get('/api/openapi.json')).json()
    const schemaOf = (path: string) => paths[path].post.requestBody.content['application/json'].schema
    expect(openapi).toBe('3.1.0')
    expect(schemaOf('/storage/read').properties.keys.maxItems).toBe(1000)
    expect(schemaOf('/storage/write')).toMatchObject({
      required: ['changes'],
      additionalProperties: false,
      properties: { mode: { enum: ['upsert', 'createOnly', 'replace'] } },
    })
    for (const path of Object.keys(paths).filter((path) => paths[path].post?.requestBody)) {
      const answer = await (await host.post(`/api${path.replace(/\{\w+\}/g, 'id')}`, { unknownField: true })).json()
      expect([path, (answer.error ?? answer).code]).toEqual([
        path,
        expect.stringMatching(/invalid_|unsupported_parameter|thread_not_found/),
      ])
    }
  })
})
