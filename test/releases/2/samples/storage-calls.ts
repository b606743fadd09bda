// The providers, options and errors of Storage V2, which the manual shows in tables and prose.
import {
  asStorageV1,
  asStorageV2,
  BlobStorage,
  CosmosStorage,
  GatewayStorage,
  OutcomeUnknownError,
  StorageBatchError,
  StorageInputError,
  StorageResults,
  StorageServiceError,
  StorageStatusError,
  type StorageV2,
} from 'turnkeep/storage'

const overflow = { connectionString: 'UseDevelopmentStorage=true', container: 'data', createIfMissing: true }
const blobs = new BlobStorage({ ...overflow, timeoutSeconds: 5 })
const cosmos = new CosmosStorage({ endpoint: 'https://example.com', database: 'd', container: 'c', key: 'k', overflow })
const storage: StorageV2 = new GatewayStorage({ url: 'https://example.com/api', key: 'k' })

const { signal } = new AbortController()
const written = await storage.write({ a: {} }, { mode: 'upsert', ttl: 60, expectedVersions: { a: '1' }, signal })
written.assertSucceeded()
await storage.delete(['a'], { expectedVersion: written['a']?.version })
const { keys, cursor } = await storage.list('prefix/')
await storage.list('prefix/', { cursor })
await Promise.all([blobs.sweep(), cosmos.sweep(), cosmos.purge('prefix/'), asStorageV2(asStorageV1(blobs)).read(keys)])

const statuses = ['succeeded', 'notFound', 'conflict', 'conditionNotMet'] as const
const answer = async () => new StorageResults<never>(statuses.map((status) => ({ key: status, status })))
/** A provider of one's own needs these four methods, and no more. */
export const own: StorageV2 = { read: answer, write: answer, delete: answer, list: async () => ({ keys: [] }) }

export function explain(error: unknown) {
  if (error instanceof OutcomeUnknownError) return error.keys
  if (error instanceof StorageBatchError) return [error.errors, error.results]
  if (error instanceof StorageInputError || error instanceof StorageStatusError) return error.code
  return error instanceof StorageServiceError && error.code
}
