import { randomUUID } from 'node:crypto'
import { forEachBounded, runBatch } from '../batch'
import {
  checkDelete,
  checkKeys,
  checkList,
  checkWrite,
  MAX_PAGE_SIZE,
  UNEXPLAINED,
  type KeyDelete,
  type KeyWrite,
} from '../call-input'
import type * as contract from '../contract'
import { fromCursor, toCursor } from '../cursor'
import { StorageServiceError } from '../errors'
import type { StorageResults } from '../results'
import { expiryOf, hasExpired, refusal, type Condition } from '../status-table'
import { putOnce, removeOnce } from './certain-change'
import { itemName, namePrefix } from './item-name'
import type { ItemService, ItemState, NewItem, PutCondition } from './item-service'

type Result = contract.StorageResult

// Each further round needs another writer to have changed the key between two of our requests.
const MOST_ROUNDS = 100

/** The status table and expiry, on top of a service's conditional requests. */
export abstract class ServiceStorage implements contract.StorageV2 {
  readonly storageVersion = 2
  readonly #service: ItemService
  readonly #checkFit?: (write: KeyWrite) => void

  /** @internal */
  protected constructor(service: ItemService, checkFit?: (write: KeyWrite) => void) {
    this.#checkFit = checkFit
    this.#service = service
  }

  async read<T extends object = contract.StorageValue>(
    keys: readonly string[],
    { signal }: contract.CallOptions = {},
  ): Promise<StorageResults<T>> {
    const reads = checkKeys(keys).map((key) => ({ key }))
    return runBatch(reads, signal, async ({ key }): Promise<contract.StorageResult<T>> => {
      const item = await this.#service.get(itemName(key), signal)
      const version = liveVersion(item)
      return version ? { key, status: 'succeeded', version, value: item!.value as T } : { key, status: 'notFound' }
    })
  }

  async write<T extends object = object>(
    changes: Record<string, T>,
    options: contract.WriteOptions = {},
  ): Promise<StorageResults> {
    const writes = checkWrite(changes, options)
    if (this.#checkFit) writes.forEach(this.#checkFit)
    return runBatch(writes, options.signal, (write) => this.#writeKey(write, options))
  }

  async delete(keys: readonly string[], options: contract.DeleteOptions = {}): Promise<StorageResults> {
    return runBatch(checkDelete(keys, options), options.signal, (request) => this.#deleteKey(request, options.signal))
  }

  async list(prefix: string, options: contract.ListOptions = {}): Promise<contract.KeyPage> {
    const limit = checkList(prefix, options)
    let position = fromCursor(prefix, options.cursor)
    const keys: string[] = []
    // Expired items thin a page out. Half full is enough: filling the last places would take a request for each.
    do {
      const page = await this.#service.list(namePrefix(prefix), position, limit - keys.length, options.signal)
      const now = Date.now()
      for (const entry of page.entries)
        if (entry.key.startsWith(prefix) && !hasExpired(entry, now)) keys.push(entry.key)
      position = page.position
    } while (position !== undefined && keys.length < limit / 2)
    return position === undefined ? { keys } : { keys, cursor: toCursor(prefix, position) }
  }

  /** Removes the expired items under the prefix, which no other call can see. */
  async purge(prefix: string, { signal }: contract.CallOptions = {}): Promise<void> {
    checkList(prefix, {})
    let position: string | undefined
    do {
      const page = await this.#service.list(namePrefix(prefix), position, MAX_PAGE_SIZE, signal)
      const expired = page.entries.filter((entry) => entry.key.startsWith(prefix) && hasExpired(entry, Date.now()))
      await forEachBounded(expired, signal, async ({ key }) => {
        const item = await this.#service.inspect(itemName(key), signal)
        if (item && !liveVersion(item)) await removeOnce(this.#service, itemName(key), item.etag, signal)
      })
      position = page.position
    } while (position !== undefined)
  }

  async #writeKey(write: KeyWrite, options: contract.WriteOptions): Promise<Result> {
    const { signal } = options
    const { key, text, ttl, mode, expectedVersion } = write
    const name = itemName(key)
    const item: NewItem = { name, key, text, ttl, writeId: randomUUID(), expiresAt: expiryOf(ttl, Date.now()) }
    const put = async (condition: PutCondition): Promise<Result | undefined> => {
      const etag = await putOnce(this.#service, item, condition, signal)
      return etag ? { key, status: 'succeeded', version: versionOf({ etag, expiresAt: item.expiresAt }) } : undefined
    }

    if (expectedVersion !== undefined) {
      const etag = mode === 'createOnly' ? undefined : this.#etagIn(expectedVersion)
      const written = etag && (await put({ etag }))
      if (written) return written
      return UNEXPLAINED in options ? { key, status: 'conditionNotMet' } : this.#explainRefusal(write, name, signal)
    }
    if (mode === 'replace') {
      return (
        (await this.#ifLive(name, signal, (etag) => put(etag ? { etag } : 'exists'))) ?? { key, status: 'notFound' }
      )
    }
    const first = mode === 'upsert' ? 'none' : 'missing'
    let condition: PutCondition = first
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const written = await put(condition)
      if (written) return written
      const current = await this.#service.inspect(name, signal)
      const refused = refusal(write, liveVersion(current))
      if (refused) return refused
      // What stood in the way has gone since, or has expired and may be written over.
      condition = current && mode === 'createOnly' ? { etag: current.etag } : first
    }
    throw contended()
  }

  async #deleteKey({ key, expectedVersion }: KeyDelete, signal?: AbortSignal): Promise<Result> {
    const name = itemName(key)
    if (expectedVersion === undefined) {
      const removed = await this.#ifLive(name, signal, (etag) => removeOnce(this.#service, name, etag, signal))
      return { key, status: removed ? 'succeeded' : 'notFound' }
    }
    const etag = this.#etagIn(expectedVersion)
    if (etag && (await removeOnce(this.#service, name, etag, signal))) return { key, status: 'succeeded' }
    return this.#explainRefusal({ key, mode: 'delete', expectedVersion }, name, signal)
  }

  async #explainRefusal(condition: Condition, name: string, signal?: AbortSignal): Promise<Result> {
    const version = liveVersion(await this.#service.inspect(name, signal))
    // The version can look current only to a stale read; the service has said that it is not.
    return refusal(condition, version) ?? { key: condition.key, status: 'conditionNotMet' }
  }

  /** Makes a change to whatever live item has the name. Undefined if there is none. */
  async #ifLive<T>(
    name: string,
    signal: AbortSignal | undefined,
    change: (etag?: string) => Promise<T | undefined>,
  ): Promise<T | undefined> {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const item = await this.#service.inspect(name, signal)
      if (!item || !liveVersion(item)) return undefined
      if (!this.#service.needsEtags) return change()
      const changed = await change(item.etag)
      if (changed) return changed
    }
    throw contended()
  }

  /** Undefined for a version that no live item can have: an expired one, or one from elsewhere, such as `*`. */
  #etagIn(version: string): string | undefined {
    const [, etag = '', expiry] = /^([^@]+)(?:@(\d+))?$/.exec(version) ?? []
    const expired = expiry !== undefined && hasExpired({ expiresAt: Number(expiry) }, Date.now())
    return !expired && this.#service.etagPattern.test(etag) ? etag : undefined
  }
}

function contended(): StorageServiceError {
  return new StorageServiceError('storage_unavailable', 'Other writers kept changing the key. Try again.')
}

// A version carries its item's expiry, so a conditional change needs no read to learn it.
function versionOf({ etag, expiresAt }: ItemState): string {
  return expiresAt === undefined ? etag : `${etag}@${expiresAt}`
}

function liveVersion(item: ItemState | undefined): string | undefined {
  return item && !hasExpired(item, Date.now()) ? versionOf(item) : undefined
}
