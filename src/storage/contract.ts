import type { StorageValue } from './key-result'
import type { StorageResults } from './results'

export type { StorageResult, StorageStatus, StorageValue } from './key-result'

export type WriteMode = 'upsert' | 'createOnly' | 'replace'

/** The modes, as the Agents SDK names them. */
export const StorageWriteMode = { Upsert: 'upsert', CreateOnly: 'createOnly', Replace: 'replace' } as const
export type StorageWriteMode = WriteMode

export interface CallOptions {
  /** If no key was done, the call throws the signal's reason. Otherwise the rest fail with `storage_aborted`. */
  signal?: AbortSignal
}

export interface DeleteOptions extends CallOptions {
  /** The version that every key of the call must have. `*` has no special meaning. */
  expectedVersion?: string
  /** The version that each named key must have. An entry overrides `expectedVersion`. */
  expectedVersions?: Record<string, string>
}

export interface WriteOptions extends DeleteOptions {
  /** `upsert` by default. */
  mode?: WriteMode
  /** Seconds until the items expire. Each write sets that afresh, so one without it makes them permanent. */
  ttl?: number
}

export interface ListOptions extends CallOptions {
  /** 1,000 by default, and at most. */
  limit?: number
  cursor?: string
}

export interface KeyPage {
  keys: string[]
  /** Present while more keys may follow. */
  cursor?: string
}

/**
 * Key-value storage with a result per key and optimistic concurrency. A batch may be empty, and is no transaction: its
 * keys succeed or fail alone, 32 at a time. After 32 in a row have found the service down, the rest are not tried.
 */
export interface StorageV2 {
  /** What the Agents SDK tells a V2 provider by. */
  readonly storageVersion?: 2
  read<T extends object = StorageValue>(keys: readonly string[], options?: CallOptions): Promise<StorageResults<T>>
  write<T extends object = object>(changes: Record<string, T>, options?: WriteOptions): Promise<StorageResults>
  delete(keys: readonly string[], options?: DeleteOptions): Promise<StorageResults>
  /** Keys that first differ at an ASCII digit, within their first 200 bytes, come in ascending order. */
  list(prefix: string, options?: ListOptions): Promise<KeyPage>
  /**
   * Removes whatever the provider still holds of deleted, replaced and expired values under the prefix, or throws.
   * Live items stay. A provider that leaves nothing behind needs none.
   */
  purge?(prefix: string, options?: CallOptions): Promise<void>
}
