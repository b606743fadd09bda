export type * from './contract'
export { TurnkeepError } from '../errors'
export {
  OutcomeUnknownError,
  StorageBatchError,
  StorageInputError,
  StorageServiceError,
  StorageStatusError,
} from './errors'
export { MemoryStorage, type MemoryStorageOptions } from './memory-storage'
export { StorageResults } from './results'
export type { BlobStorageOptions } from './blob/blob-container'
export { BlobStorage } from './blob/blob-storage'
export type { CosmosStorageOptions } from './cosmos/cosmos-connection'
export { CosmosStorage } from './cosmos/cosmos-storage'
export type { GatewayStorageOptions } from './gateway-client'
export { GatewayStorage } from './gateway-storage'
export { asStorageV1 } from './legacy/as-storage-v1'
export { asStorageV2 } from './legacy/as-storage-v2'
export type { StorageV1 } from './legacy/storage-v1'
