import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { QueueClient } from '@azure/storage-queue'
import { createCredential } from '../../../src/functions/clients/credential'
import { StorageQueue } from '../../../src/functions/clients/storage-queue'
import { startConnector, type Connector } from '../../support/connector'
import { startHost, startStorage, waitFor, type Host, type HostOptions } from '../../support/host'
import { startModelServer } from '../../support/model-server'

const ownApp = join(__dirname, 'fixtures', 'own-app.cjs')
const cwd = mkdtempSync(join(tmpdir(), 'turnkeep-'))
writeFileSync(join(cwd, 'host.json'), JSON.stringify({ extensions: { queues: { maxDequeueCount: 3 } } }))

let storage: Awaited<ReturnType<typeof startStorage>>
let connector: Connector
let host: Host

const client = (name: string) => new QueueClient(storage.settings.AzureWebJobsStorage, name)
const countOf = async (name: string) => (await client(name).getProperties()).approximateMessagesCount
const start = async (options: HostOptions = {}) => (host = await startHost({ settings: storage.settings, ...options }))

beforeAll(async () => ([storage, connector] = await Promise.all([startStorage('blob'), startConnector()])))
afterEach(() => host?.kill())
afterAll(async () => {
  await Promise.all([storage.stop(), connector.stop()])
  rmSync(cwd, { recursive: true })
})

test('a message never expires, and a delay past seven days is cut to what the service takes', async () => {
  const account = { connectionString: storage.settings.AzureWebJobsStorage }
  const queue = new StorageQueue('delays', account, createCredential({ local: true }))
  await queue.send('later', 30 * 86_400)
  await queue.send('now')
  const { peekedMessageItems } = await client('delays').peekMessages({ numberOfMessages: 2 })
  expect(peekedMessageItems.map(({ messageText, expiresOn }) => [messageText, expiresOn.getUTCFullYear()])).toEqual([
    ['now', 9999],
  ])
  expect(await queue.count()).toBe(2)
})

test('a message that keeps failing gets the attempts that host.json allows, then moves to the poison queue', async () => {
  const message = Buffer.from('{"job":"secret-job"}').toString('base64')
  await Promise.all([client('jobs').create(), client('jobs-poison').create()])
  await client('jobs').sendMessage(message)

  await start({ cwd, agent: ownApp })

  await waitFor(async () => (await countOf('jobs')) === 0)
  expect((await client('jobs-poison').peekMessages()).peekedMessageItems).toMatchObject([{ messageText: message }])
  expect(host.logs().match(/^attempt.*/gm)).toEqual([1, 2, 3].map((n) => `attempt ${n} at secret-job`))
  expect(host.events('function.failed')).toHaveLength(3)
  expect(JSON.stringify(host.events())).not.toContain('secret-job')
})

test('the timer brings a poisoned wake-up back and says so, and its turn is finished', async () => {
  const model = await startModelServer(() => ({ delayMs: 600_000 }))
  const settings = { ...storage.settings, ...model.settings, TURN_LEASE_SECONDS: '2' }
  await start({ settings })
  host.post('/api/messages', connector.activity('poisoned', 'hello')).catch(() => {})
  await waitFor(
    async () => model.requests.length > 0 && (await client('wakeups').exists()) && (await countOf('wakeups')) > 0,
  )
  await host.stop()
  model.script = () => 'At last.'

  // A deployment with a wrong setting fails every wake-up.
  await client('wakeups-poison').createIfNotExists()
  await start({ cwd, agent: ownApp, settings: { ...settings, SETTINGS_AT_REGISTRATION: '{"PORT":"none"}' } })
  await waitFor(async () => (await countOf('wakeups')) === 0)
  await host.kill()
  await client('wakeups-poison').sendMessage('not a wake-up')

  await start({ settings })
  expect((await host.post('/admin/functions/turnkeepTick')).status).toBe(202)

  expect(await connector.waitForMessages('poisoned')).toMatchObject([{ text: 'At last.' }])
  expect(await countOf('wakeups-poison')).toBe(0)
  expect(new Set(host.events('wakeup.poisoned').map(({ revived }) => revived))).toEqual(new Set([true, false]))
  await model.stop()
})

test('with storage down the answer is 503, never an acknowledgement', async () => {
  await start()
  await storage.stop()

  const [message, health] = await Promise.all([
    host.post('/api/messages', connector.activity('outage', 'hello')),
    host.get('/api/health'),
  ])

  expect([message.status, health.status]).toEqual([503, 503])
  expect(message.headers.get('retry-after')).toMatch(/^\d+$/)
  expect(connector.texts('outage')).toEqual([])
})
