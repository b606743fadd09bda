import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { join } from 'node:path'
import { matchRoute } from '../../../src/cli/local-host/route-match'
import { httpFunctions } from '../../../src/functions/http-functions'
import { startFaultProxy } from '../../support/fault-proxy'
import { runCommand, startHost, startStorage } from '../../support/host'
import { echoScript, startModelServer } from '../../support/model-server'

const KEY = 'the-host-key'
const agent = join(__dirname, 'fixtures/watched-agent.cjs')
let storage, cosmos, model, host
const hosts = []

async function start(settings) {
  hosts.push(await startHost({ agent, settings: { BOT_APP_ID: 'bot', ...model.settings, ...settings } }))
  return hosts.at(-1)
}

beforeAll(async () => {
  ;[storage, model] = await Promise.all([startStorage('cosmos'), startModelServer()])
  cosmos = await startFaultProxy({ service: 'cosmos', port: storage.cosmos.port })
  host = await start({ ...storage.settings, COSMOS_ENDPOINT: cosmos.url })
})
beforeEach(() => {
  model.script = echoScript
  cosmos.reset()
})
afterAll(async () => {
  await Promise.all(hosts.map((one) => one.kill()))
  await Promise.all([storage.stop(), model.stop(), cosmos.stop()])
})

/** Runs the command through a front that asks for keys as Azure does. The timer is fired often, to spare its minute. */
async function doctor(target, { key = KEY, wait = 60, open = '', holdsBack = false, cuts = false } = {}) {
  const front = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming
    const called = httpFunctions.find(({ route }) => matchRoute(`api/${route}`, url.split('?')[0]))
    const isLetIn = called.key === 'never' || called.name === open || headers['x-functions-key'] === KEY
    if (!isLetIn) return void outgoing.writeHead(401).end()
    const passed = request(target.url + url, { method, headers }, async (answer) => {
      const whole = holdsBack && Buffer.concat(await answer.toArray())
      outgoing.writeHead(answer.statusCode, answer.headers)
      if (whole) outgoing.end(whole)
      else if (cuts && called.name === 'turnkeepDoctor') answer.once('data', (chunk) => outgoing.end(chunk))
      else answer.pipe(outgoing)
    })
    incoming.pipe(passed)
  })
  await once(front.listen(0, '127.0.0.1'), 'listening')
  try {
    return await run(target, ['--url', `http://127.0.0.1:${front.address().port}`, '--wait', `${wait}`], {
      TURNKEEP_KEY: key,
    })
  } finally {
    front.close()
  }
}

async function run(target, args, settings = {}) {
  const ticking = setInterval(() => target.post('/admin/functions/turnkeepTick').catch(() => {}), 400)
  const { code, stdout, stderr } = await runCommand(['doctor', ...args], { settings })
  clearInterval(ticking)
  return { code, stdout, stderr, failed: stdout.match(/(?<=^FAIL +)\S[^:]*/gm) ?? [] }
}

async function storedKeys() {
  const { CosmosStorage } = await import('../../../src/storage')
  const { endpoint, key } = storage.cosmos
  const overflow = { container: 'unused', connectionString: storage.azurite.connectionString }
  const stored = ['threads', 'data'].map(async (container) => {
    const one = new CosmosStorage({ endpoint, key, database: 'turnkeep', container, overflow })
    return (await one.list('')).keys
  })
  return (await Promise.all(stored)).flat()
}

test("a sound app passes, runs none of the agent's code even if the model asks, and keeps nothing of it", async () => {
  model.script = ({ last }) => (last.role === 'tool' ? 'OK' : { toolCalls: [{ name: 'pay', input: {} }] })
  const { code, stdout } = await doctor(host)
  expect(stdout.match(/^\w+ +[^:\n]+(?=:)/gm)).toEqual(
    ['Storage of threads', 'Storage of data', 'Turn', 'Queue worker', 'Timer', 'Stream', 'Functions'].map(
      (subject) => `ok    ${subject}`,
    ),
  )
  expect([code, stdout]).toEqual([0, expect.stringMatching(/picked up work in \d+\.\d s/)])
  expect(model.requests.map(({ tools, last }) => [tools?.length ?? 0, last.role])).toEqual([
    [0, 'user'],
    [0, 'tool'],
  ])
  expect(host.logs()).not.toContain('AGENT CODE RAN')

  // An erased thread leaves an empty head and its index entries, until cleanup removes those too. The tokens stay counted.
  const left = (await storedKeys()).filter((key) => !/^(usage|index\/(erased|sweep))/.test(key))
  expect(left).toEqual([expect.stringMatching(/^heads\//), expect.stringMatching(/^heads\//)])
  for (const key of left) expect((await host.get(`/api/threads/${key.slice('heads/'.length)}`)).status).toBe(404)
})

test('a local host passes without a key, at any address that it has printed', async () => {
  expect(await run(host, ['--url', ` ${host.url.replace('http://', '')}/api/console `])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/note +Functions: .*strangers were not tried/),
  })
})

const failure = (failed, advice) => ({ code: 1, failed, stdout: expect.stringMatching(advice), stderr: '' })

test.each([
  [
    'a function lets a stranger in',
    { open: 'threads' },
    'Function "threads"',
    /let a stranger in \(200\).*\n.*Stop the app/,
  ],
  ['a proxy holds the stream back', { holdsBack: true }, 'Stream', /all at once.*\n.*buffering/],
  ['a proxy cuts the stream', { cuts: true }, 'Stream', /broke off.*\n.*timeout/],
  ['the key is wrong', { key: 'wrong' }, 'App', /answered 401.*\n.*host key/],
])('it fails when %s', async (_what, fault, subject, advice) => {
  expect(await doctor(host, fault)).toMatchObject(failure([subject], advice))
})

test.each([
  [404, /failed with model_.*\n.*MODEL_NAME/],
  [429, /no answer from the model.*\n.*quota/],
])('it fails when the model answers %i', async (status, advice) => {
  model.script = () => ({ status, retryAfterSeconds: 600 })
  expect(await doctor(host)).toMatchObject(failure(['Turn'], advice))
})

test('it fails when storage ignores its conditions', async () => {
  const before = async ({ headers }) => void delete headers['if-match']
  cosmos.inject(({ url }) => url.includes('/colls/data/'), { before }, Infinity)
  expect(await doctor(host)).toMatchObject(failure(['Storage of data'], /4 of 4 writers.*\n.*Strong consistency/))
})

test.each([
  ['users', 'Function "users"', /is missing.*\n.*azd deploy/, 60],
  ['turnWorker', 'Queue worker', /no work in.*\n.*turnWorker is enabled/, 3],
  ['turnkeepTick', 'Timer', /did not do its work.*\n.*turnkeepTick is enabled/, 3],
])('it fails when the function %s does not run', async (name, subject, advice, wait) => {
  const broken = await start({ [`AzureWebJobs.${name}.Disabled`]: 'true' })
  // A first turn loads the model's SDK, which on a busy machine could outlast the short wait.
  await broken.post('/api/v1/responses', { input: 'hello' })
  // Azure asks for no key for a function that is not there.
  expect(await doctor(broken, { wait, open: name })).toMatchObject(failure([subject], advice))
})

test('it says that the agent is paused, and does not blame the worker', async () => {
  const paused = await start({})
  await fetch(`${paused.url}/api/controls`, { method: 'PUT', body: '{"paused": true}' })
  expect(await doctor(paused)).toMatchObject(failure(['Turn'], /is paused.*\n.*PUT \/api\/controls/))
})

test.each([
  [['--url', 'http://app.example'], '--url is an https address'],
  [['--url', 'localhost', '--wait', 'soon'], '--wait is a number'],
  [['--key', 'k'], 'go with --url'],
])('it sends nothing when given %j', async (args, message) => {
  expect(await runCommand(['doctor', ...args])).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(message),
  })
})
