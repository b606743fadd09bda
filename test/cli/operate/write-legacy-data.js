// Writes bot state through the real legacy packages. It runs as a process of its own, outside Jest's module loader.
const { CosmosClient } = require('@azure/cosmos')
const { CosmosDbPartitionedStorage: AgentsCosmos } = require('@microsoft/agents-hosting-storage-cosmos')
const { ConversationState, PrivateConversationState, TestAdapter, TurnContext, UserState } = require('botbuilder')
const { BlobStorage, CosmosDbPartitionedStorage } = require('botbuilder-azure')
const { BlobsStorage } = require('botbuilder-azure-blobs')

const { connectionString, endpoint, key, activity, items } = JSON.parse(process.argv[2])
const client = { connectionPolicy: { enableEndpointDiscovery: false } }
const cosmos = (containerId) => ({ databaseId: 'old', containerId, compatibilityMode: false })
const storages = [
  new BlobsStorage(connectionString, 'botbuilder-blobs'),
  new BlobStorage({ storageAccountOrConnectionString: connectionString, containerName: 'botbuilder-older' }),
  new CosmosDbPartitionedStorage({
    ...cosmos('botbuilder'),
    cosmosDbEndpoint: endpoint,
    authKey: key,
    cosmosClientOptions: client,
  }),
  new AgentsCosmos({ ...cosmos('agents'), keySuffix: '-bot', cosmosClientOptions: { endpoint, key, ...client } }),
]

async function main() {
  await new CosmosClient({ endpoint, key, ...client }).databases.create({ id: 'old' })
  for (const storage of storages) {
    await storage.write(structuredClone(items))
    for (const State of [ConversationState, UserState, PrivateConversationState]) {
      const [state, turn] = [new State(storage), new TurnContext(new TestAdapter(), activity)]
      await state.createProperty('kind').set(turn, State.name)
      await state.saveChanges(turn)
    }
  }
}

main().then(() => process.exit())
