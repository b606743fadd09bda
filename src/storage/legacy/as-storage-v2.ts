import { checkDelete, checkKeys, checkWrite, type KeyDelete } from '../call-input'
import type { CallOptions, StorageResult, StorageV2, StorageValue } from '../contract'
import { StorageInputError } from '../errors'
import { StorageResults } from '../results'
import type { StorageV1 } from './storage-v1'

const ESCAPE = 'turnkeep:'

/**
 * A legacy provider as Storage V2, as far as V1 reaches: plain reads, writes and deletes. Even `expectedVersion` is
 * refused, because V1 providers create a missing item whatever its eTag, and some never look at it. Writes report no
 * version, and a delete's status comes from a read just before.
 */
export function asStorageV2(legacy: StorageV1): StorageV2 {
  async function read<T extends object>(keys: readonly string[], options?: CallOptions): Promise<StorageResults<T>> {
    const checked = checkKeys(keys)
    options?.signal?.throwIfAborted()
    const items = new Map(Object.entries(checked.length > 0 ? await legacy.read(checked) : {}))
    return new StorageResults(checked.map((key) => resultOf<T>(key, items.get(key))))
  }

  return {
    storageVersion: 2,
    read,

    async write(changes, options = {}) {
      const writes = checkWrite(changes, options)
      if (options.ttl !== undefined) throw unsupported('"ttl"')
      if (options.mode !== undefined && options.mode !== 'upsert') throw unsupported(`the mode "${options.mode}"`)
      refuseVersions(writes)
      options.signal?.throwIfAborted()
      const items = writes.map(({ key, text }) => [key, { ...escapeETag(JSON.parse(text)), eTag: '*' }])
      if (items.length > 0) await legacy.write(Object.fromEntries(items))
      // V1 does not say which version it wrote, and reading back could report another writer's.
      return new StorageResults(writes.map(({ key }) => ({ key, status: 'succeeded' })))
    },

    async delete(keys, options = {}) {
      refuseVersions(checkDelete(keys, options))
      const before = [...(await read(keys, options))]
      if (before.length > 0) await legacy.delete(before.map(({ key }) => key))
      return new StorageResults(before.map(({ key, status }) => ({ key, status })))
    },

    list: () => Promise.reject(unsupported('"list"')),
  }
}

function resultOf<T>(key: string, item: unknown): StorageResult<T> {
  if (!item) return { key, status: 'notFound' }
  const { eTag, ...stored } = JSON.parse(JSON.stringify(item)) as StorageValue
  const value = renameETag(stored, (name) => name.slice(ESCAPE.length)) as T
  return { key, status: 'succeeded', value, ...(typeof eTag === 'string' && eTag !== '*' && { version: eTag }) }
}

// In V2 a field named eTag is data, so it must get past V1 under another name.
function escapeETag(value: StorageValue): StorageValue {
  return renameETag(value, (name) => ESCAPE + name)
}

function renameETag(value: StorageValue, rename: (name: string) => string): StorageValue {
  const fields = Object.entries(value)
  return Object.fromEntries(fields.map(([name, data]) => [/^(turnkeep:)*eTag$/.test(name) ? rename(name) : name, data]))
}

function refuseVersions(requests: KeyDelete[]): void {
  if (requests.some(({ expectedVersion }) => expectedVersion !== undefined)) throw unsupported('an expected version')
}

function unsupported(what: string): StorageInputError {
  return new StorageInputError('unsupported_option', `A V1 provider cannot honour ${what}. Use a V2 provider.`)
}
