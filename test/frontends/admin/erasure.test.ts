import { CosmosClient } from '@azure/cosmos'
import { BlobServiceClient } from '@azure/storage-blob'
import { BlobStorage } from '../../../src/storage'
import { startStack, use, type ApiHost, type Stack } from '../../support/api-stack'
import { azuriteConnectionString } from '../../support/emulators'
import { startFaultProxy } from '../../support/fault-proxy'
import { waitFor } from '../../support/host'

const stacks: Record<string, { stack: Stack; host: ApiHost }> = {}

beforeAll(() =>
  Promise.all(
    (['blob', 'cosmos'] as const).map(async (provider) => {
      const stack = await startStack(provider)
      stacks[provider] = { stack, host: await stack.startHost() }
    }),
  ),
)
afterAll(() => Promise.all(Object.values(stacks).map(({ stack }) => stack.stop())))

/** The containers that hold a text, read with the services' own clients so that nothing is hidden by ours. */
async function holding({ storage: { azurite, cosmos } }: Stack, text: string) {
  const found = new Set<string>()
  const blobs = BlobServiceClient.fromConnectionString(azurite.connectionString)
  for await (const { name } of blobs.listContainers()) {
    const container = blobs.getContainerClient(name)
    for await (const blob of container.listBlobsFlat({ includeMetadata: true })) {
      const body = await container
        .getBlobClient(blob.name)
        .download()
        .then(({ readableStreamBody }) => readableStreamBody.toArray())
        .catch((error) => (error.statusCode === 404 ? [] : Promise.reject(error)))
      if (`${JSON.stringify(blob)}${Buffer.concat(body)}`.includes(text)) found.add(`blob ${name}`)
    }
  }
  if (cosmos) {
    const client = new CosmosClient({ ...cosmos, connectionPolicy: { enableEndpointDiscovery: false } })
    const database = client.database('turnkeep')
    for (const { id } of (await database.containers.readAll().fetchAll()).resources) {
      const { resources } = await database.container(id).items.readAll().fetchAll()
      if (JSON.stringify(resources).includes(text)) found.add(`cosmos ${id}`)
    }
    client.dispose()
  }
  return [...found].sort()
}

describe.each(['blob', 'cosmos'])('erasing a thread on %s', (provider) => {
  test.concurrent('leaves its text in no container, and no retry brings it back', async () => {
    const { stack, host } = stacks[provider]
    const secret = 'sealed-secret'
    const opening = [`${secret} `.repeat(3000), undefined, { metadata: { secret } }, 'opening'] as const
    const first = await host.ask(...opening)
    const branching = [`branch of ${secret}`, first, {}, 'branching'] as const
    let last = await host.ask(use('hoard', { label: secret }), first)
    const branch = await host.ask(...branching)
    last = await host.ask(use('guarded', { label: secret }), last)
    expect(await holding(stack, secret)).toEqual([`${provider} threads`])

    expect((await host.call('DELETE', `threads/${branch.thread_id}`)).status).toBe(204)
    await expect(host.ask(...branching)).rejects.toMatchObject({ status: 410 })
    expect((await host.call('DELETE', `threads/${first.thread_id}`)).status).toBe(204)
    await expect(host.ask(...opening)).rejects.toMatchObject({ status: 410, code: 'answer_expired' })
    await expect(host.ask(secret, last)).rejects.toMatchObject({ code: 'previous_response_not_found' })
    await expect(host.openai.responses.retrieve(last.id)).rejects.toMatchObject({ status: 404 })
    expect((await host.call('GET', `threads/${first.thread_id}/export`)).status).toBe(404)
    expect(await holding(stack, secret)).toEqual([])
  })

  test.concurrent('is undone neither by a running turn nor by a redelivery', async () => {
    const { stack, host } = stacks[provider]
    const label = `held ${'running-secret '.repeat(1000)}`
    const input = use('act', { label })
    const running = host.ask(input).catch((error) => error)
    const threadId = await host.say('erased', label, { id: 'again' })
    await stack.connector.waitForMessages('erased')
    await stack.started(label)
    const busy = await waitFor(async () => {
      for (const { id, status } of (await host.read('threads')).threads) {
        if (status === 'running' && JSON.stringify(await host.read(`threads/${id}/executions`)).includes(label))
          return id
      }
    })

    for (const id of [busy, threadId]) expect((await host.call('DELETE', `threads/${id}`)).status).toBe(204)
    stack.release(label)
    expect(await running).toMatchObject({ status: 410 })
    await host.say('erased', label, { id: 'again' })
    for (const id of [busy, threadId]) expect((await host.call('GET', `threads/${id}`)).status).toBe(404)
    await waitFor(async () => (await holding(stack, 'running-secret')).length === 0, 'the text to be gone', 20_000)

    await host.say('erased', 'a fresh start')
    await stack.connector.waitForMessages('erased', 2)
    expect(stack.heard('a fresh start')).toEqual(['a fresh start'])
  })
})

describe("a person's data", () => {
  const keep = (host: ApiHost, keys: string[]) =>
    host.call('POST', 'storage/write', { changes: Object.fromEntries(keys.map((key) => [key, { key }])) })
  const existing = async (host: ApiHost, keys: string[]) => {
    const { results } = (await host.call('POST', 'storage/read', { keys })).body
    return keys.filter((key) => results[key].status === 'succeeded')
  }
  const listed = (host: ApiHost, userId: string) =>
    waitFor(async () => (await host.read(`threads?userId=${userId}`)).threads.length > 0)

  test.concurrent.each(['blob', 'cosmos'])(
    "on %s is exported and erased by either id, and nobody else's",
    async (name) => {
      const { stack, host } = stacks[name]
      const from = { id: '29:ann', aadObjectId: '0f8fad5b-d9cb-469f-a165-70867728950e' }
      const own = [
        await host.say('ann', 'personal-secret', { from, channelId: 'intranet' }),
        await host.say('ann 2', 'personal-secret', { from: { id: from.id } }),
      ]
      const conversation = { id: 'team', isGroup: true }
      const kept = [
        await host.say('team', '/count', { from, conversation }),
        await host.say('anna', '/count', { from: { id: '29:anna' } }),
      ]
      await Promise.all(['ann', 'ann 2'].map((id) => stack.connector.waitForMessages(id)))
      const theirs = [
        ...['users/29:ann/tickets/1', 'users/29%3Aann/profile', `users/${from.aadObjectId}/profile`],
        ...[
          'intranet/users/29:ann',
          'msteams/users/29:ann/',
          'webchat/users/29:ann/space',
          'msteams/28:bot/users/29:ann',
        ],
      ]
      const others = [
        ...['users/29:anna/profile', 'users/29%3Aanna/profile', 'users/29/profile', 'msteams/users/29:anna/'],
        ...['msteams/28:bot/users/29:anna', 'msteams/users/29:ann/x/', 'msteams/conversations/users/29:ann'],
      ]
      await keep(host, [...theirs, ...others])

      const exported = (await host.call('POST', 'users/export', { userId: from.id })).body
      expect(exported.threads.map(({ thread }) => thread.id).sort()).toEqual(own.toSorted())
      expect(JSON.stringify(exported.threads)).toContain('personal-secret')
      expect(exported.data).toEqual(Object.fromEntries(theirs.map((key) => [key, { key }])))

      for (const userId of ['29:anna/', '29:ann/tickets', '29%3Aanna', '29:an']) {
        expect((await host.call('POST', 'users/erase', { userId })).body.erased).toEqual({
          threads: 0,
          data: 0,
          records: 0,
        })
      }
      expect((await host.call('POST', 'users/erase?dryRun=true', { userId: from.id })).status).toBe(400)
      expect((await host.call('POST', 'users/erase', { userId: ' ' })).status).toBe(400)
      const { body } = await host.call('POST', 'users/erase', { userId: ` ${from.aadObjectId.toUpperCase()}\n` })
      expect(body.erased).toEqual({ threads: 2, data: theirs.length, records: 0 })
      expect(await existing(host, [...theirs, ...others])).toEqual(others)
      expect(await holding(stack, 'personal-secret')).toEqual([])
      expect(await holding(stack, from.aadObjectId)).toEqual([`${name} threads`])
      for (const id of kept) expect((await host.call('GET', `threads/${id}`)).status).toBe(200)
      const audited = () => host.events('audit').filter(({ threadIds }) => threadIds?.length === 2)
      await waitFor(() => ['user.export', 'user.erase'].every((action) => audited().some((it) => it.action === action)))
    },
  )

  test.concurrent('is erased by a second call when the host is killed after the threads have gone', async () => {
    const { stack, host } = stacks.blob
    const { azurite } = stack.storage
    const threadId = await host.say('bo', '/count', { from: { id: 'bo', aadObjectId: 'bo-object' } })
    await listed(host, 'bo-object')
    await keep(host, ['users/bo/profile'])
    const records = new BlobStorage({ container: 'threads', connectionString: azurite.connectionString })
    await records.write({ 'users/bo/sign-in': { flow: 1 } })
    expect((await host.call('POST', 'users/export', { userId: 'bo' })).body.records).toEqual({
      'users/bo/sign-in': { flow: 1 },
    })

    const proxy = await startFaultProxy({ service: 'blob', port: azurite.blobPort })
    try {
      // With no queue, it takes no wake-up of the other tests to its grave.
      const AzureWebJobsStorage = azuriteConnectionString({ blobPort: proxy.port, queuePort: proxy.port })
      const doomed = await stack.startHost({ AzureWebJobsStorage })
      const { reached } = proxy.barrier(({ kind, url }) => kind === 'delete' && url.includes('/data/'))
      const cut = doomed.call('POST', 'users/erase', { userId: 'bo-object' }).catch(() => 'cut')
      await reached
      await doomed.kill()
      expect(await cut).toBe('cut')
    } finally {
      await proxy.stop()
    }
    expect((await host.call('GET', `threads/${threadId}`)).status).toBe(404)
    expect(await existing(host, ['users/bo/profile'])).toHaveLength(1)

    const { body } = await host.call('POST', 'users/erase', { userId: 'bo-object' })
    expect(body.erased).toMatchObject({ data: 1, records: 1 })
    expect(await holding(stack, 'bo-object')).toEqual([])
  })
})
