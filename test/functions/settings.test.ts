import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { loadLocalSettings } from '../../src/cli/project/local-settings'
import { nextOccurrence } from '../../src/functions/schedule'
import { localHostMark, readSettings } from '../../src/functions/settings'

const local = { [localHostMark]: String(process.pid) }
const azure = { AzureWebJobsStorage__accountName: 'account' }

describe('settings', () => {
  test('have their defaults when unset or empty', () => {
    expect(readSettings({ ...local, PORT: '', TURN_LEASE_SECONDS: '  ' })).toMatchObject({
      port: 7071,
      storageProvider: 'blob',
      storageAccount: { connectionString: 'UseDevelopmentStorage=true' },
      turnLeaseSeconds: 30,
      journalRetentionDays: 30,
      threadRetentionDays: undefined,
      usageRetentionDays: 400,
    })
  })

  test('are read as people type them', () => {
    const typed = {
      STORAGE_PROVIDER: ' Memory\r',
      JOURNAL_RETENTION_DAYS: '.5',
      BOT_ALLOWED_TENANTS: 'AB, cd,',
      MODEL_BASE_URL: 'http://localhost:1/v1/ ',
      MODEL_NAME: 'm',
    }
    expect(readSettings({ ...local, ...typed })).toMatchObject({
      storageProvider: 'memory',
      journalRetentionDays: 0.5,
      botAllowedTenants: ['ab', 'cd'],
      modelBaseUrl: 'http://localhost:1/v1',
    })
  })

  test.each([
    ['PORT', '70710'],
    ['TURN_LEASE_SECONDS', '1'],
    ['TURN_LEASE_SECONDS', '0x10'],
    ['JOURNAL_RETENTION_DAYS', '-1'],
    ['JOURNAL_RETENTION_DAYS', '0,5'],
    ['THREAD_RETENTION_DAYS', '0'],
    ['USAGE_RETENTION_DAYS', 'a year'],
    ['BOT_ALLOWED_TENANTS', ','],
    ['MODEL_BASE_URL', 'localhost:11434/v1'],
    ['JOURNAL_CLEANUP_SCHEDULE', '@daily'],
    ['JOURNAL_CLEANUP_SCHEDULE', '0 0 25 * * *'],
  ])('refuse %s=%s by name', (name, value) => {
    expect(() => readSettings({ ...local, [name]: value })).toThrow(new RegExp(`^${name} must`))
  })

  test.each([
    [{}, /__blobServiceUri is not set.*__queueServiceUri is not set/],
    [{ ...azure, STORAGE_PROVIDER: 'memory' }, /STORAGE_PROVIDER can be memory only on a local host/],
    [{ ...azure, STORAGE_PROVIDER: 'cosmos' }, /COSMOS_ENDPOINT is needed/],
    [{ ...azure, MODEL_BASE_URL: 'https://example.com' }, /MODEL_NAME is needed/],
  ])('name what is missing from %j', (env, message) => {
    expect(() => readSettings(env)).toThrow(message)
  })

  test.each([
    [local, true],
    [{ FUNCTIONS_CORETOOLS_ENVIRONMENT: 'True' }, true],
    [{}, false],
    [{ [localHostMark]: 'true' }, false],
    [{ AZURE_FUNCTIONS_ENVIRONMENT: 'Development' }, false],
    [{ FUNCTIONS_CORETOOLS_ENVIRONMENT: 'true', WEBSITE_SITE_NAME: 'app' }, false],
  ])('count %j as local: %s', (env, expected) => {
    expect(readSettings({ ...azure, ...env }).local).toBe(expected)
  })
})

test.each([
  ['0 0 * * * *', '2026-03-01T11:00:00Z'],
  ['30 2 * * *', '2026-03-02T02:30:00Z'],
  ['0 0 0 13 * Fri', '2026-03-13T00:00:00Z'],
])('the schedule %s is read in UTC', (schedule, next) => {
  expect(nextOccurrence(schedule, new Date('2026-03-01T10:20:30Z'))).toEqual(new Date(next))
})

describe('local.settings.json', () => {
  const folder = mkdtempSync(join(tmpdir(), 'turnkeep-settings-'))
  afterAll(() => rmSync(folder, { recursive: true }))

  async function load(content: string | Buffer, env = {}) {
    const path = join(folder, 'local.settings.json')
    writeFileSync(path, content)
    await loadLocalSettings(path, env)
    return readSettings(env)
  }

  test.each([
    ['clean', '{"Values": {"STORAGE_PROVIDER": "memory", "PORT": "8000"}}'],
    ['with a BOM and CRLF', '\uFEFF{\r\n"Values": {"STORAGE_PROVIDER": "memory",\r\n"PORT": "8000"}}\r\n'],
    [
      'with numbers, booleans and null',
      '{"Values": {"STORAGE_PROVIDER": "memory", "PORT": 8000, "X": true, "BOT_APP_ID": null}}',
    ],
    ['with comments and a trailing comma', '{"Values": { // mine\n"STORAGE_PROVIDER": "memory", "PORT": "8000",}}'],
    ['in another case, with spaces', '{"values": {"storage_provider ": " MEMORY", "Port": " 8000 "}}'],
  ])('is read %s', async (_, content) => {
    expect(await load(content)).toMatchObject({
      local: true,
      storageProvider: 'memory',
      port: 8000,
      botAppId: undefined,
    })
  })

  test('gives way to the environment, unless that is empty', async () => {
    const settings = await load('{"Values": {"PORT": 1, "TURN_LEASE_SECONDS": 5}}', {
      PORT: '2',
      TURN_LEASE_SECONDS: '',
    })
    expect(settings).toMatchObject({ port: 2, turnLeaseSeconds: 5 })
  })

  test.each([
    ['{"PORT": 8000}', /"PORT" outside "Values"/],
    ['{"IsEncrypted": true, "Values": {}}', /is encrypted/],
    ['{"Values": {"PORT": [1]}}', /"PORT" a string/],
    ['[]', /must look like/],
    [Buffer.from('\uFEFF{}', 'utf16le'), /Save it as UTF-8/],
  ])('names what is wrong with %s', async (content, message) => {
    await expect(load(content)).rejects.toThrow(message)
  })
})
