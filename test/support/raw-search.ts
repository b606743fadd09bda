import { CosmosClient } from '@azure/cosmos'
import { BlobServiceClient } from '@azure/storage-blob'

interface Emulators {
  azurite?: { connectionString: string }
  cosmos?: { endpoint: string; key: string }
}

/** Where the marker stands in any blob or Cosmos item, names and metadata included. It goes past the providers. */
export async function placesHolding(marker: string, { azurite, cosmos }: Emulators) {
  const places: string[] = []
  if (azurite) {
    const account = BlobServiceClient.fromConnectionString(azurite.connectionString)
    for await (const { name } of account.listContainers()) {
      const container = account.getContainerClient(name)
      for await (const blob of container.listBlobsFlat({ includeMetadata: true })) {
        const bytes = await container.getBlobClient(blob.name).downloadToBuffer()
        if (bytes.includes(marker) || JSON.stringify(blob).includes(marker)) places.push(`blob ${name}/${blob.name}`)
      }
    }
  }
  if (cosmos) {
    const { endpoint, key } = cosmos
    const client = new CosmosClient({ endpoint, key, connectionPolicy: { enableEndpointDiscovery: false } })
    for (const { id: database } of (await client.databases.readAll().fetchAll()).resources) {
      for (const { id } of (await client.database(database).containers.readAll().fetchAll()).resources) {
        const { resources } = await client.database(database).container(id).items.readAll().fetchAll()
        const found = resources.filter((item) => JSON.stringify(item).includes(marker))
        places.push(...found.map((item) => `cosmos ${database}/${id}/${item.id}`))
      }
    }
  }
  return places
}
