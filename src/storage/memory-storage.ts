import { checkDelete, checkKeys, checkList, checkWrite, type KeyDelete, type KeyWrite } from './call-input'
import type * as contract from './contract'
import { fromCursor, toCursor } from './cursor'
import { StorageResults } from './results'
import { expiryOf, hasExpired, refusal } from './status-table'
import type { SweepOptions, SweepReport } from './sweep'

export interface MemoryStorageOptions {
  /** The clock that expiry goes by, in milliseconds since 1970. */
  now?: () => number
}

interface Item {
  text: string
  version: string
  expiresAt?: number
}

/** Storage V2 in this process's memory, for tests and local runs. */
export class MemoryStorage implements contract.StorageV2 {
  readonly storageVersion = 2
  readonly #items = new Map<string, Item>()
  readonly #now: () => number
  #writes = 0

  constructor({ now = () => Date.now() }: MemoryStorageOptions = {}) {
    this.#now = now
  }

  async read<T extends object = contract.StorageValue>(
    keys: readonly string[],
    { signal }: contract.CallOptions = {},
  ): Promise<StorageResults<T>> {
    signal?.throwIfAborted()
    return new StorageResults(checkKeys(keys).map((key) => this.#readKey<T>(key)))
  }

  async write<T extends object = object>(
    changes: Record<string, T>,
    options: contract.WriteOptions = {},
  ): Promise<StorageResults> {
    const writes = checkWrite(changes, options)
    options.signal?.throwIfAborted()
    return new StorageResults(writes.map((write) => this.#writeKey(write)))
  }

  async delete(keys: readonly string[], options: contract.DeleteOptions = {}): Promise<StorageResults> {
    const deletes = checkDelete(keys, options)
    options.signal?.throwIfAborted()
    return new StorageResults(deletes.map((request) => this.#deleteKey(request)))
  }

  async list(prefix: string, options: contract.ListOptions = {}): Promise<contract.KeyPage> {
    const limit = checkList(prefix, options)
    const position = fromCursor(prefix, options.cursor)
    options.signal?.throwIfAborted()
    const after = position === undefined ? '' : (JSON.parse(position) as string)
    const rest = [...this.#items.keys()].filter((key) => key.startsWith(prefix) && key > after && this.#live(key))
    const keys = rest.sort().slice(0, limit)
    return rest.length > limit ? { keys, cursor: toCursor(prefix, JSON.stringify(keys.at(-1))) } : { keys }
  }

  /** Frees the memory of expired items. */
  async sweep({ signal, dryRun, now = this.#now() }: SweepOptions = {}): Promise<SweepReport> {
    if (signal?.aborted) return { removed: 0, done: false }
    const expired = [...this.#items].filter(([, item]) => hasExpired(item, now))
    if (!dryRun) for (const [key] of expired) this.#items.delete(key)
    return { removed: expired.length, done: true }
  }

  #readKey<T>(key: string): contract.StorageResult<T> {
    const item = this.#live(key)
    if (!item) return { key, status: 'notFound' }
    return { key, status: 'succeeded', version: item.version, value: JSON.parse(item.text) as T }
  }

  #writeKey(write: KeyWrite): contract.StorageResult {
    const { key, text, ttl } = write
    const refused = refusal(write, this.#live(key)?.version)
    if (refused) return refused
    const version = `m${++this.#writes}`
    this.#items.set(key, { text, version, expiresAt: expiryOf(ttl, this.#now()) })
    return { key, status: 'succeeded', version }
  }

  #deleteKey({ key, expectedVersion }: KeyDelete): contract.StorageResult {
    const refused = refusal({ key, mode: 'delete', expectedVersion }, this.#live(key)?.version)
    if (refused) return refused
    this.#items.delete(key)
    return { key, status: 'succeeded' }
  }

  #live(key: string): Item | undefined {
    const item = this.#items.get(key)
    return item && !hasExpired(item, this.#now()) ? item : undefined
  }
}
