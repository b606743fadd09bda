// Copies what the services hold with their own SDKs, so that no code of Turnkeep's stands between.
import { isUtf8 } from 'node:buffer'
import { CosmosClient } from '@azure/cosmos'
import { BlobServiceClient } from '@azure/storage-blob'
import { QueueServiceClient } from '@azure/storage-queue'
import pMap from 'p-map'
import type { Azurite, Cosmos } from '../support/emulators'

type Emulators = { azurite: Azurite; cosmos?: Cosmos }
export type QueuedMessage = { queue: string; text: string; hiddenSeconds: number }
export type Stored = Awaited<ReturnType<typeof readStored>>

const DATABASE = 'turnkeep'
const blobsOf = ({ connectionString }: Azurite) => BlobServiceClient.fromConnectionString(connectionString)
export const queuesOf = ({ connectionString }: Azurite) => QueueServiceClient.fromConnectionString(connectionString)
const clientOf = ({ endpoint, key }: Cosmos) =>
  new CosmosClient({ endpoint, key, connectionPolicy: { enableEndpointDiscovery: false } })

const each = <T, U>(list: T[], work: (item: T) => Promise<U>) => pMap(list, work, { concurrency: 8 })

async function readBlobs(azurite: Azurite) {
  const account = blobsOf(azurite)
  const containers = []
  for await (const { name } of account.listContainers()) {
    const container = account.getContainerClient(name)
    const listed = []
    for await (const blob of container.listBlobsFlat({ includeMetadata: true })) listed.push(blob)
    const blobs = await each(listed, async ({ name, metadata, properties: { contentType } }) => {
      // One request: `downloadToBuffer` asks for the length first, and a running host may replace the blob in between.
      const bytes = Buffer.concat(await (await container.getBlobClient(name).download()).readableStreamBody.toArray())
      const encoding: BufferEncoding = isUtf8(bytes) ? 'utf8' : 'base64'
      return { name, metadata, contentType, encoding, body: bytes.toString(encoding) }
    })
    containers.push({ name, blobs })
  }
  return containers
}

async function readItems(cosmos: Cosmos) {
  const database = clientOf(cosmos).database(DATABASE)
  const { resources } = await database.containers.readAll().fetchAll()
  return each(resources, async ({ id, partitionKey, defaultTtl, indexingPolicy }) => {
    const { resources: items } = await database.container(id).items.readAll().fetchAll()
    return {
      definition: { id, partitionKey, defaultTtl, indexingPolicy },
      items: items.map(({ _rid, _self, _etag, _ts, _attachments, ...item }) => item),
    }
  })
}

/** Everything but what a service assigns itself: ETags and times of writing. */
export async function readStored({ azurite, cosmos }: Emulators) {
  return { blobContainers: await readBlobs(azurite), cosmosContainers: cosmos ? await readItems(cosmos) : [] }
}

export async function writeStored({ azurite, cosmos }: Emulators, stored: Stored, messages: QueuedMessage[]) {
  for (const { name, blobs } of stored.blobContainers) {
    const { containerClient } = await blobsOf(azurite).createContainer(name)
    await each<(typeof blobs)[number], unknown>(blobs, ({ name, metadata, contentType, encoding, body }) => {
      const bytes = Buffer.from(body, encoding)
      const options = { metadata, blobHTTPHeaders: { blobContentType: contentType } }
      return containerClient.uploadBlockBlob(name, bytes, bytes.length, options)
    })
  }
  for (const { definition, items } of stored.cosmosContainers) {
    const { database } = await clientOf(cosmos).databases.createIfNotExists({ id: DATABASE })
    const { container } = await database.containers.create(definition)
    await each(items, (item) => container.items.create(item))
  }
  const queues = queuesOf(azurite)
  for (const name of new Set(messages.map(({ queue }) => queue))) await queues.createQueue(name)
  await each(messages, ({ queue, text, hiddenSeconds }) =>
    queues.getQueueClient(queue).sendMessage(text, { visibilityTimeout: hiddenSeconds, messageTimeToLive: -1 }),
  )
}
