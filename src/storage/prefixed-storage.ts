// A view of the keys under one prefix, as a storage of its own.
import { checkKeys } from './call-input'
import type { DeleteOptions, StorageResult, StorageV2 } from './contract'
import { StorageResults } from './results'

export function prefixedStorage(storage: StorageV2, prefix: string): StorageV2 {
  // The keys are checked as they were given, since an empty one would be valid after the prefix.
  const fullKeys = (keys: readonly string[]): string[] => checkKeys(keys).map((key) => prefix + key)
  const byFullKey = <T>(entries: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(entries).map(([key, value]) => [fullKeys([key])[0] as string, value]))
  const withFullKeys = <T extends DeleteOptions>(options?: T): T | undefined =>
    options?.expectedVersions ? { ...options, expectedVersions: byFullKey(options.expectedVersions) } : options
  const ownKey = (key: string): string => key.slice(prefix.length)
  const own = <T>(results: Iterable<StorageResult<T>>): StorageResults<T> =>
    new StorageResults([...results].map((result) => ({ ...result, key: ownKey(result.key) })))

  return {
    storageVersion: 2,
    read: async (keys, options) => own(await storage.read(fullKeys(keys), options)),
    write: async (changes, options) => own(await storage.write(byFullKey(changes), withFullKeys(options))),
    delete: async (keys, options) => own(await storage.delete(fullKeys(keys), withFullKeys(options))),
    async list(start, options) {
      const page = await storage.list(prefix + start, options)
      return { ...page, keys: page.keys.map(ownKey) }
    },
    purge: async (start, options) => storage.purge?.(prefix + start, options),
  }
}
