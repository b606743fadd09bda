import type { TokenCredential } from '@azure/identity'
import { metrics } from '@opentelemetry/api'
import { BlobStorage, CosmosStorage, MemoryStorage, type BlobStorageOptions, type StorageV2 } from '../../storage'
import { containers, overflowContainers } from '../resources'
import type { Settings } from '../settings'

interface Credentials {
  app: TokenCredential
  storageAccount: TokenCredential
}

export function blobOptions(container: string, settings: Settings, credential: TokenCredential): BlobStorageOptions {
  const { connectionString, blobServiceUri } = settings.storageAccount
  // Under an identity nothing is created: a missing container is a fault in the deployment.
  return connectionString
    ? { container, connectionString, createIfMissing: true }
    : { container, url: blobServiceUri, credential }
}

/** The provider that the settings name, on one of the app's two containers. */
export function createStorage(use: keyof typeof containers, settings: Settings, credentials: Credentials): StorageV2 {
  const blob = (container: string) => blobOptions(container, settings, credentials.storageAccount)

  switch (settings.storageProvider) {
    case 'memory':
      return new MemoryStorage()
    case 'blob':
      return new BlobStorage(blob(containers[use]))
    case 'cosmos':
      return new CosmosStorage({
        endpoint: settings.cosmosEndpoint!,
        database: settings.cosmosDatabase,
        container: containers[use],
        onRequestCharge: requestUnitCounter(containers[use]),
        overflow: blob(overflowContainers[use]),
        ...(settings.cosmosKey
          ? { key: settings.cosmosKey, createIfMissing: settings.local }
          : { credential: credentials.app }),
      })
  }
}

function requestUnitCounter(container: string): (requestUnits: number) => void {
  const counter = metrics.getMeter('turnkeep').createCounter('turnkeep.storage.request_units')
  return (requestUnits) => counter.add(requestUnits, { container })
}
