import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { BlobServiceClient } from '@azure/storage-blob'
import { ConversationState, PrivateConversationState, TestAdapter, TurnContext, UserState } from 'botbuilder'
import { asStorageV1 } from 'turnkeep/storage'
import { startRig, type Rig } from '../../storage/rig'
import { runCommand } from '../../support/host'

const activity = { channelId: 'msteams', conversation: { id: '19:a@thread.skype;messageid=1' }, from: { id: '29:é' } }
const items = { 'msteams/bot/conversations/a:1': { text: 'héllo 😀' }, 'My key 100%?#*': { list: [1, { id: null }] } }
let rig: Rig

beforeAll(async () => {
  rig = await startRig()
  const input = JSON.stringify({ ...rig.azurite, ...rig.cosmos, activity, items })
  await promisify(execFile)(process.execPath, [join(__dirname, 'write-legacy-data.js'), input])
})
afterAll(() => rig.stop())

/** Each database is a fresh target. */
function importInto(database: string, args: string, settings = {}) {
  const target = { STORAGE_PROVIDER: 'cosmos', COSMOS_ENDPOINT: rig.proxies.cosmos.url, COSMOS_KEY: rig.cosmos.key }
  return runCommand(['import', ...args.split(' ')], {
    settings: { ...target, COSMOS_DATABASE: database, AzureWebJobsStorage: rig.connectionString, ...settings },
  })
}
const targetOf = (database: string) => rig.open.cosmos({ database, container: 'data' })

test.each([
  ['blobs', '--from blob --container botbuilder-blobs'],
  ['older', '--from blob --container botbuilder-older'],
  ['botbuilder', '--from cosmos --database old --container botbuilder'],
  ['agents', '--from Cosmos --database old --container agents --key-suffix=-bot'],
])('a bot finds its state after an import (%s)', async (database, args) => {
  const changed = []
  const watch = ({ kind, url }) => /write|delete/.test(kind) && !/\/data\b/.test(url) && changed.push(url)
  rig.proxies.blob.onRequest = rig.proxies.cosmos.onRequest = watch
  const { code, stdout, stderr } = await importInto(database, args)
  expect({ code, stdout, stderr }).toEqual({
    code: 0,
    stdout: 'Done: 5 copied, 0 already present, 0 skipped.\n',
    stderr: expect.stringContaining('So far: 5 copied'),
  })
  expect(changed).toEqual([])
  const storage = targetOf(database)
  for (const [key, value] of Object.entries(items)) expect((await storage.read([key])).value(key)).toEqual(value)
  for (const State of [ConversationState, UserState, PrivateConversationState]) {
    const turn = new TurnContext(new TestAdapter(), activity)
    expect(await new State(asStorageV1(storage)).createProperty('kind').get(turn)).toBe(State.name)
  }
})

test('a dry run copies nothing, and a second run keeps newer data unless told to overwrite', async () => {
  const run = async (flag = '') =>
    (await importInto('unused', `--from blob --container botbuilder-blobs${flag}`, { STORAGE_PROVIDER: 'blob' })).stdout
  const storage = rig.open.blob({ container: 'data' })
  const [key] = Object.keys(items)
  await storage.write({ [key]: { newer: true } })
  expect(await run(' --dry-run')).toBe('Dry run: 4 to copy, 1 already present, 0 skipped.\n')
  expect((await storage.list('')).keys).toEqual([key])
  expect(await run()).toContain('4 copied, 1 already present')
  expect((await storage.read([key])).value(key)).toEqual({ newer: true })
  expect(await run(' --overwrite')).toContain('5 copied')
  expect((await storage.read([key])).value(key)).toEqual(items[key])
})

// The Agents SDK's Blob package cannot be installed here, so its names, with their leading slash, are written directly.
test('Agents SDK blob names are restored, and what cannot be copied is named', async () => {
  const source = BlobServiceClient.fromConnectionString(rig.azurite.connectionString).getContainerClient('mixed')
  await source.create()
  const blobs = {
    '/msteams/users/1': '\ufeff{"eTag":"*"}',
    '/kiosk/users/2': '{}',
    '/shop/users/3': '{}',
    broken: '{"a":',
    list: '[]',
    ['x'.repeat(1024)]: '{}',
  }
  for (const [key, text] of Object.entries(blobs)) {
    await source.uploadBlockBlob(encodeURIComponent(key), text, Buffer.byteLength(text))
  }
  const { code, stdout, stderr } = await importInto('mixed', '--from blob --container mixed --channel kiosk')
  expect([code, stdout]).toEqual([1, 'Done: 3 copied, 0 already present, 3 skipped.\n'])
  for (const cause of ['"broken": it is not JSON', 'not a JSON object', 'cut short', '"shop" look like bot state']) {
    expect(stderr).toContain(cause)
  }
  expect((await targetOf('mixed').list('')).keys).toEqual(['kiosk/users/2/', 'msteams/users/1/', 'shop/users/3'])
})

test.concurrent.each([
  ['--container a', '--from blob'],
  ['--from blob --container mistyped', 'ContainerNotFound'],
  ['--from cosmos --database old --container mistyped', '"mistyped" could not be read (404'],
  ['--from cosmos --database target --container data', 'that the copy goes into'],
])('import %s fails with one line that names the cause', async (args, cause) => {
  const { code, stderr } = await importInto('target', args)
  expect([code, stderr.trim().split('\n')]).toEqual([1, [expect.stringContaining(cause)]])
})
