import { request } from 'node:http'
import { join } from 'node:path'
import { Readable } from 'node:stream'
import { buildActivity } from '../../support/connector'
import { startHost, waitFor, type Host } from '../../support/host'

const ownApp = join(__dirname, 'fixtures', 'own-app.cjs')
let host: Host
let misconfigured: Host

/** `fetch` would not let a test choose Host or the Sec-Fetch headers. */
const statusOf = (method: string, path: string, headers: Record<string, string>) =>
  new Promise((resolve, reject) => {
    request(host.url + path, { method, headers }, (response) => resolve(response.resume().statusCode))
      .on('error', reject)
      .end()
  })

beforeAll(async () => {
  const wrong = { TURN_LEASE_SECONDS: '1', JOURNAL_CLEANUP_SCHEDULE: 'hourly', AzureWebJobsStorage: 'hunter2' }
  ;[host, misconfigured] = await Promise.all([
    startHost({ agent: ownApp }),
    startHost({ agent: ownApp, settings: { SETTINGS_AT_REGISTRATION: JSON.stringify(wrong) } }),
  ])
})
afterAll(() => Promise.all([host?.kill(), misconfigured?.kill()]))

describe('the local host', () => {
  test("prints the console's address first, and serves it", async () => {
    expect(host.logs().split('\n')[0]).toBe(`Console  ${host.url}/api/console`)
    expect((await host.get('/')).headers.get('content-type')).toMatch(/^text\/html/)
    expect(await (await host.get('/api/health')).json()).toEqual({ status: 'ok' })
  })

  test('does not serve a route that the app left out, or a method that a route lacks', async () => {
    const omitted = await host.post('/api/storage/read', { keys: ['a'] })
    expect([omitted.status, (await omitted.json()).code]).toEqual([404, 'route_not_found'])
    const wrongMethod = await host.get('/api/messages')
    expect([wrongMethod.status, wrongMethod.headers.get('allow')]).toEqual([405, 'POST'])
  })

  test('fires timers on their schedule, and on request', async () => {
    await waitFor(() => host.logs().match(/^tick$/gm)?.length >= 2)
    expect((await host.post('/admin/functions/journalCleanup')).status).toBe(202)
    expect((await host.post('/admin/functions/nothing')).status).toBe(404)
  })

  test.each([
    ['a cross-site form', 'POST', '/api/messages', { origin: 'https://example.com' }],
    ['a sandboxed frame', 'POST', '/admin/functions/journalCleanup', { origin: 'null' }],
    ['a page on another local port', 'POST', '/api/v1/responses', { origin: 'http://127.0.0.1:1' }],
    ['a script tag', 'GET', '/api/threads', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'script' }],
    ['a link to data', 'GET', '/api/threads', { 'sec-fetch-site': 'same-site', 'sec-fetch-dest': 'document' }],
    ['a framed console', 'GET', '/api/console', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'iframe' }],
    ['a name rebound to loopback', 'GET', '/api/threads', { host: 'localhost.example.com' }],
    ['a tunnel', 'GET', '/api/threads', { 'x-forwarded-for': '192.0.2.1' }],
    ['a tunnel to an unauthenticated bot', 'POST', '/api/messages', { 'x-forwarded-host': 'example.com' }],
  ])('refuses %s', async (_, method, path, headers) => {
    expect(await statusOf(method, path, headers)).toBe(403)
  })

  test('serves its own pages, and a link to the console', async () => {
    const own = { host: 'localhost:9', origin: 'http://localhost:9', 'sec-fetch-site': 'same-origin' }
    expect(await statusOf('GET', '/api/threads', own)).toBe(200)
    expect(
      await statusOf('GET', '/api/console', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' }),
    ).toBe(200)
  })
})

describe('a bad request', () => {
  const big = JSON.stringify(buildActivity({ text: 'x'.repeat(3_000_000) }))
  test.each([
    ['broken JSON', () => '{"type":', 400, 'invalid_json'],
    ['no body', () => '', 400, 'invalid_json'],
    ['UTF-16', () => Buffer.from('\uFEFF{}', 'utf16le'), 400, 'invalid_json'],
    ['an oversize body', () => big, 413, 'body_too_large'],
    ['an oversize body of unstated length', () => Readable.from([Buffer.from(big)]), 413, 'body_too_large'],
  ])('with %s is refused by name, and stores nothing', async (_, body, status, code) => {
    const response = await fetch(`${host.url}/api/messages`, { method: 'POST', body: body(), duplex: 'half' })
    expect(response.headers.get('content-type')).toBe('application/problem+json')
    expect([response.status, (await response.json()).code]).toEqual([status, code])
    expect((await (await host.get('/api/threads')).json()).threads).toEqual([])
  })
})

describe('an app with wrong settings', () => {
  const names = ['AzureWebJobsStorage', 'TURN_LEASE_SECONDS', 'JOURNAL_CLEANUP_SCHEDULE']

  test('names each in the log and in a failing health, without their values', async () => {
    const health = await misconfigured.get('/api/health')
    const { code, detail } = await health.json()
    expect([health.status, code]).toEqual([503, 'invalid_settings'])
    for (const name of names) expect(detail).toContain(name)
    expect(misconfigured.events('settings.invalid').map(({ setting }) => setting)).toEqual(names)
    expect(detail + misconfigured.logs()).not.toContain('hunter2')
  })

  test('still has its functions, which acknowledge nothing', async () => {
    expect((await misconfigured.get('/api/console')).status).toBe(200)
    expect((await misconfigured.post('/api/messages', buildActivity({ text: 'hi' }))).status).toBe(503)
    expect((await (await misconfigured.post('/api/v1/responses')).json()).error.code).toBe('invalid_settings')
  })
})
