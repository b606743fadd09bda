import { batchError } from '../storage/batch-errors'
import type { StorageV2 } from '../storage/contract'
import { outcomeUnknown, StorageServiceError } from '../storage/errors'
import { StorageResults } from '../storage/results'
import { Unreachable } from './virtual/host'

/** Turns a lost call into the error that Blob or Cosmos would give. */
export function withProviderErrors(storage: StorageV2): StorageV2 {
  const failed = (error: unknown, changed?: readonly string[]): never => {
    if (!(error instanceof Unreachable)) throw error
    if (!changed) throw new StorageServiceError('storage_failed', 'The answer of the storage was lost.')
    throw batchError(new StorageResults([]), new Map(changed.map((key) => [key, outcomeUnknown(error)])))
  }
  return {
    read: <T extends object>(...call: Parameters<StorageV2['read']>) => storage.read<T>(...call).catch(failed),
    list: (...call) => storage.list(...call).catch(failed),
    write: (changes, options) => storage.write(changes, options).catch((error) => failed(error, Object.keys(changes))),
    delete: (keys, options) => storage.delete(keys, options).catch((error) => failed(error, keys)),
  }
}
