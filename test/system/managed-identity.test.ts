import { UnsecuredJWT } from 'jose'
import { startConnector } from '../support/connector'
import { startHost, waitFor } from '../support/host'
import { startModelServer } from '../support/model-server'
import { projectFolder } from '../support/project-folder'
import { startIdentity } from '../support/teams-identity'
import { appIdentity } from './support/arm-deployment'
import { startAzureStandIn } from './support/azure-stand-in'
import { deploymentFolder } from './support/deployment-folder'

let azure, folder, model, connector, botService, host, beforeProvisioning

const doctor = (settings) => projectFolder().turnkeep(['doctor'], { ...azure.settings, ...settings })

beforeAll(async () => {
  ;[azure, folder, model, connector, botService] = await Promise.all([
    startAzureStandIn(projectFolder().path),
    deploymentFolder('test/system/support/lookup-agent.ts'),
    startModelServer(),
    startConnector(),
    startIdentity(),
  ])
  beforeProvisioning = await doctor({ STORAGE_PROVIDER: 'cosmos' })
  await azure.provision()
})
afterEach(() => host?.kill())
afterAll(() => Promise.all([azure, model, connector, botService].map((part) => part?.stop())))

async function startApp(settings) {
  const all = { ...azure.settings, ...model.settings, ...settings }
  host = await startHost({ agent: folder.main, cwd: folder.path, settings: all })
}

test.each(['blob', 'cosmos'])('a turn completes on %s with a managed identity alone', async (provider) => {
  azure.identity.resources.clear()
  await startApp({
    STORAGE_PROVIDER: provider,
    // The platform sets this, and with it the app makes none of its local allowances.
    WEBSITE_SITE_NAME: 'func-test',
    BOT_APP_ID: appIdentity.clientId,
    TEST_KEYS_URL: botService.settings.TEST_KEYS_URL,
    NODE_OPTIONS: `${azure.settings.NODE_OPTIONS} ${botService.settings.NODE_OPTIONS}`,
  })
  expect((await host.get('/api/health')).status).toBe(200)

  const token = await botService.sign({ aud: appIdentity.clientId, serviceurl: connector.url })
  const activity = connector.activity(provider, 'look_up {"name":"it"}', { channelId: 'webchat' })
  expect((await host.post('/api/messages', activity, { authorization: `Bearer ${token}` })).ok).toBe(true)
  expect((await connector.waitForMessages(provider))[0].text).toContain('Found it.')
  const sentWith = connector.calls.at(-1).headers.authorization.replace('Bearer ', '')
  expect(UnsecuredJWT.decode(sentWith).payload.aud).toBe('https://api.botframework.com')
  expect((await host.post('/admin/functions/journalCleanup')).ok).toBe(true)

  const audiences = ['https://api.botframework.com', 'https://storage.azure.com']
  if (provider === 'cosmos') audiences.push(azure.cosmos.endpoint)
  expect([...azure.identity.resources].sort()).toEqual(audiences.sort())
  expect(host.events().filter(({ level }) => level === 'error')).toEqual([])
})

describe('doctor', () => {
  test('names each container and queue that is missing, and creates none', () => {
    const { status, stdout } = beforeProvisioning
    expect(status).toBe(1)
    expect(
      [...stdout.matchAll(/^FAIL +(.*?):.*\n +It does not exist.*azd provision/gm)].map(([, what]) => what),
    ).toEqual([
      'Cosmos container "threads"',
      'Cosmos container "data"',
      'Blob container "threads-overflow"',
      'Blob container "data-overflow"',
      'Queue "wakeups"',
      'Queue "wakeups-poison"',
    ])
  })

  test('names the role that a refused identity lacks', async () => {
    const { status, stdout } = await doctor({ AZURE_CLIENT_ID: 'other', AzureWebJobsStorage__clientId: 'other' })
    expect(status).toBe(1)
    expect(stdout).toMatch(/FAIL +Blob container "threads".*403.*\n.*Storage Blob Data Owner/)
    expect(stdout).toMatch(/FAIL +Queue "wakeups".*403.*\n.*Storage Queue Data Contributor/)
  })

  test('passes once all is in place', async () => {
    expect(await doctor({ STORAGE_PROVIDER: 'cosmos', ...model.settings })).toMatchObject({ status: 0 })
  })
})

describe('telemetry', () => {
  test('a turn is one trace across the queue, with metrics, and with no text or secret', async () => {
    const { envelopes, connectionString } = azure.insights
    await startApp({
      STORAGE_PROVIDER: 'cosmos',
      MODEL_API_KEY: 'confidential-key',
      APPLICATIONINSIGHTS_CONNECTION_STRING: connectionString,
    })
    const spans = () =>
      envelopes
        .filter(({ data }) => /Request|Dependency/.test(data.baseType))
        .map(({ data, tags }) => ({ ...data.baseData, trace: tags['ai.operation.id'] }))
    const traceOf = (tool) => spans().find(({ properties }) => properties?.['turnkeep.tool'] === tool)?.trace
    const namesIn = (trace) => spans().flatMap((span) => (span.trace === trace ? [span.name] : []))

    await host.post('/api/messages', connector.activity('first', 'look_up {"name":"confidential person"}'))
    expect((await connector.waitForMessages('first'))[0].text).toContain('Found confidential person.')
    await host.post('/api/messages', connector.activity('second', 'break_down {"name":"confidential person"}'))
    await connector.waitForMessages('second')
    await waitFor(() => namesIn(traceOf('break_down')).includes('deliver'), 'the spans of the second turn')
    // Stopping sends what is still buffered.
    expect(await host.stop()).toMatchObject({ code: 0 })

    const names = namesIn(traceOf('look_up'))
    expect(traceOf('break_down')).not.toBe(traceOf('look_up'))
    // A turn has a span for each lease that it runs under: here the request's, then the worker's.
    expect(names.filter((name) => !name.includes('.')).sort()).toEqual([
      'accept',
      'deliver',
      'model',
      'model',
      'tool',
      'turn',
      'turn',
    ])
    expect(names).toEqual(expect.arrayContaining(['storage.read', 'storage.write']))

    const metrics = envelopes.flatMap(({ data }) => data.baseData.metrics ?? [])
    expect(metrics.filter(({ value }) => value > 0).map(({ name }) => name)).toEqual(
      expect.arrayContaining(['turnkeep.turn.duration', 'turnkeep.tokens', 'turnkeep.storage.request_units']),
    )
    expect(JSON.stringify(envelopes) + host.logs()).not.toContain('confidential')
  })

  test('a connection string that cannot be used is logged by name, and turns go on', async () => {
    await startApp({ APPLICATIONINSIGHTS_CONNECTION_STRING: 'InstrumentationKey=wrong' })
    await host.post('/api/messages', connector.activity('third', 'hello'))
    expect(await connector.waitForMessages('third')).toMatchObject([{ text: 'Echo: hello' }])
    expect(host.events('telemetry.failed')).toMatchObject([{ setting: 'APPLICATIONINSIGHTS_CONNECTION_STRING' }])
  })
})
