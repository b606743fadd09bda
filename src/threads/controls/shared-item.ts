import { FORMAT } from '../../record/head'
import { assertFormat } from '../../record/logs/item-shelf'
import { jittered, type Clock, type Ids } from '../../record/ports'
import type { StorageV2 } from '../../storage/contract'
import { StorageServiceError } from '../../storage/errors'

/** What is changed on one instance holds on every other within this time. */
const FRESH_MS = 10_000
/** An instance that knows a value does not wait longer than this for a newer one. */
const SLOW_READ_MS = 2000

export interface SharedPorts {
  storage: StorageV2
  clock: Clock
  ids: Ids
}

/** One item that all instances share. Each reads it at most once in ten seconds. */
export class SharedItem<T extends object> {
  #known: { value: T; version: string | undefined } | undefined
  #askedAt = -Infinity
  #reading: Promise<void> | undefined

  constructor(
    private readonly ports: SharedPorts,
    private readonly key: string,
    private readonly empty: T,
  ) {}

  /** The last value seen, however old. */
  get last(): T | undefined {
    return this.#known?.value
  }

  /** The value, if `current()` would not have to wait for it. */
  get fresh(): T | undefined {
    return this.ports.clock.now() - this.#askedAt < FRESH_MS ? this.last : undefined
  }

  /** If the item cannot be read, its last value holds. Rejects only if there is none. */
  async current(): Promise<T> {
    if (!this.fresh) await (this.#reading ??= this.#refresh().finally(() => (this.#reading = undefined)))
    return this.last ?? this.empty
  }

  /** As it is stored now. */
  async read(): Promise<T> {
    const askedAt = this.ports.clock.now()
    const before = this.#known
    const { value, version } = (await this.ports.storage.read<T & { format: number }>([this.key])).get(this.key)
    if (value) assertFormat(value, `The stored item ${this.key}`)
    const known = { value: value ?? this.empty, version: value && version }
    // A write that ended during the read has left a newer value.
    if (this.#known === before) this.#remember(known, askedAt)
    return known.value
  }

  /** False if the stored item is no longer the one that was last seen here. */
  async replace(value: T): Promise<boolean> {
    const { storage, clock } = this.ports
    const askedAt = clock.now()
    const version = this.#known?.version
    const condition = version
      ? ({ mode: 'replace', expectedVersion: version } as const)
      : ({ mode: 'createOnly' } as const)
    const result = (await storage.write({ [this.key]: { ...value, format: FORMAT } }, condition)).get(this.key)
    if (result.status === 'succeeded') this.#remember({ value, version: result.version }, askedAt)
    return result.status === 'succeeded'
  }

  /** The change runs again whenever another writer gets in first. If it gives back what it was given, nothing is written. */
  async update(change: (value: T) => T): Promise<T> {
    const { clock, ids } = this.ports
    for (let attempts = 0; attempts < 20; attempts++) {
      // The first attempt may have lost only because its copy was old.
      if (attempts > 1) await clock.sleep(jittered(ids, attempts * 20))
      if (!this.#known || attempts > 0) await this.read()
      const before = this.last ?? this.empty
      const value = change(before)
      if (value === before || (await this.replace(value))) return value
    }
    throw new StorageServiceError('storage_failed', 'Too many writers are changing this at once. Try again.')
  }

  async #refresh(): Promise<void> {
    const { clock } = this.ports
    if (!this.#known) return void (await this.read())
    const startedAt = clock.now()
    const done = new AbortController()
    await Promise.race([this.read().catch(() => undefined), clock.sleep(SLOW_READ_MS, done.signal)])
    done.abort()
    this.#askedAt = Math.max(this.#askedAt, startedAt)
  }

  #remember(known: { value: T; version: string | undefined }, askedAt: number): void {
    this.#known = known
    this.#askedAt = askedAt
  }
}
