import { isRecord } from '../call-input'
import type { StorageResult, StorageV2, StorageValue } from '../contract'
import { StorageInputError, StorageStatusError } from '../errors'
import type { StorageV1 } from './storage-v1'

/**
 * A Storage V2 provider as the `Storage` that the Agents SDK and Bot Framework take. Missing keys are left out, and
 * V2's options are refused. A stale `eTag` throws even for a missing key, unless the item holds nothing else: that is
 * how Teams single sign-on drops duplicates.
 */
export function asStorageV1(storage: StorageV2): StorageV1 {
  return {
    async read(keys, ...options: unknown[]) {
      refuseOptions(options)
      const found = [...(await storage.read(keys))].filter(({ status }) => status === 'succeeded')
      return Object.fromEntries(found.map(({ key, value, version }) => [key, { ...value, eTag: version }]))
    },

    async write(changes, ...options: unknown[]) {
      refuseOptions(options)
      if (!isRecord(changes)) throw new StorageInputError('invalid_value', 'Pass an object that maps keys to items.')
      const items = Object.entries(changes).map(([key, item]) => ({ key, ...split(item) }))
      const values = Object.fromEntries(items.map(({ key, value }) => [key, value]))
      const conditional = items.filter(({ eTag }) => eTag && eTag !== '*')
      const expectedVersions = Object.fromEntries(conditional.map(({ key, eTag }) => [key, eTag!]))
      const stale: StorageResult[] = []
      for (const result of await storage.write(values, { expectedVersions })) {
        if (result.status !== 'succeeded' && !(await claimed(storage, result, values[result.key]!))) stale.push(result)
      }
      // Bot Framework's middleware recognises a conflict by these words.
      if (stale.length > 0) throw new StorageStatusError(stale, 'Storage: error writing due to eTag conflict')
    },

    async delete(keys, ...options: unknown[]) {
      refuseOptions(options)
      await storage.delete(keys)
    },
  }
}

function split(item: unknown): { value: StorageValue; eTag?: string } {
  if (!isRecord(item)) return { value: item as StorageValue }
  // V1 providers keep whatever JSON makes of an item, where V2 would refuse a Map or NaN.
  const { eTag: _, ...value } = JSON.parse(JSON.stringify(item)) as StorageValue
  return { value, eTag: (item as { eTag?: string }).eTag }
}

// Teams single sign-on claims a key by writing nothing but a made-up eTag, and counts on the first such write to pass.
async function claimed(storage: StorageV2, { key, version }: StorageResult, value: object): Promise<boolean> {
  if (version !== undefined || Object.keys(value).length > 0) return false
  return (await storage.write({ [key]: value }, { mode: 'createOnly' })).get(key).status === 'succeeded'
}

function refuseOptions(options: unknown[]): void {
  if (options.every((option) => option === undefined)) return
  throw new StorageInputError('unsupported_option', 'Storage V1 takes no options. Call the V2 provider itself.')
}
