import { quoteKey, StorageInputError, StorageStatusError } from './errors'
import type { StorageResult, StorageValue } from './key-result'
import { guardAgainstV1 } from './legacy/v1-guard'

/** The members of `StorageResults`. */
export class StorageResultSet<T = StorageValue> implements Iterable<StorageResult<T>> {
  readonly #byKey = new Map<string, StorageResult<T>>()

  constructor(results: Iterable<StorageResult<T>> = []) {
    for (const result of results) this.#byKey.set(result.key, result)
    for (const result of this.#byKey.values()) this.#offer(result)
  }

  // A getter keeps the value from a logger that prints fields as they are, and costs `get()` nothing.
  #offer(result: StorageResult<T>): void {
    let name = result.key
    if (name in this && !(name in Object.prototype)) {
      // The member keeps its name. A method can carry the result's fields too, which `size` cannot.
      const member: unknown = Reflect.get(this, name)
      if (typeof member === 'function') {
        Object.defineProperty(this, name, { value: Object.assign(member.bind(this), result), configurable: true })
      }
      while (this.#byKey.has(name)) name = `key:${name}`
    }
    const get = (): StorageResult<T> => guardAgainstV1(result, this.#byKey)
    Object.defineProperty(this, name, { get, enumerable: true, configurable: true })
  }

  get size(): number {
    return this.#byKey.size
  }

  has(key: string): boolean {
    return this.#byKey.has(key)
  }

  /** Throws for a key that was not part of the call, so that a typo is not mistaken for a missing item. */
  get(key: string): StorageResult<T> {
    const result = this.#byKey.get(key)
    if (!result) throw new StorageInputError('invalid_key', `This call has no result for the key ${quoteKey(key)}.`)
    return result
  }

  /** The value that was read, or undefined if there is none. */
  value(key: string): T | undefined {
    return this.#byKey.get(key)?.value
  }

  version(key: string): string | undefined {
    return this.#byKey.get(key)?.version
  }

  /** Throws a `StorageStatusError` unless every key succeeded. */
  assertSucceeded(): this {
    const failures = [...this].filter(({ status }) => status !== 'succeeded')
    if (failures.length > 0) throw new StorageStatusError(failures)
    return this
  }

  [Symbol.iterator](): Iterator<StorageResult<T>> {
    return this.#byKey.values()
  }

  toJSON(): Record<string, StorageResult<T>> {
    return Object.fromEntries(this.#byKey)
  }

  [Symbol.for('nodejs.util.inspect.custom')](): unknown {
    return this.toJSON()
  }
}

/**
 * The result of each key of one call: by its members, in the order of the call, and as `results[key]`. A key that is
 * named like a member is enumerated as `key:NAME`.
 */
export type StorageResults<T = StorageValue> = StorageResultSet<T> & Record<string, StorageResult<T>>

// A class cannot declare both members and an index signature of another type.
export const StorageResults = StorageResultSet as {
  new <T = StorageValue>(results?: Iterable<StorageResult<T>>): StorageResults<T>
  readonly prototype: StorageResults<object>
}
