import type { TurnkeepError } from '../errors'
import { StorageServiceError } from './errors'
import type { StorageResults } from './results'

/** The service failed for at least one key of a call. Unless it is an `OutcomeUnknownError`, those keys are unchanged. */
export class StorageBatchError extends StorageServiceError {
  override name = 'StorageBatchError'
  /** The results of the keys that did not fail. */
  readonly results: StorageResults
  readonly errors: ReadonlyMap<string, TurnkeepError>

  constructor(results: StorageResults, errors: ReadonlyMap<string, TurnkeepError>) {
    const failures = [...errors.values()]
    const cause = failures.find(({ code }) => code === 'outcome_unknown') ?? failures[0]
    const scope = `Storage failed for ${errors.size} of ${errors.size + results.size} keys.`
    super(cause?.code ?? 'storage_failed', `${scope} ${cause?.message ?? ''}`, { cause })
    // Loggers print an error's enumerable fields, and these two hold users' keys and values.
    this.results = results
    this.errors = errors
    Object.defineProperties(this, { results: { enumerable: false }, errors: { enumerable: false } })
  }
}

/** An answer was lost, and reading back could not tell whether the change was made. */
export class OutcomeUnknownError extends StorageBatchError {
  override name = 'OutcomeUnknownError'

  /** The keys that may or may not have changed. */
  get keys(): string[] {
    return [...this.errors].filter(([, { code }]) => code === 'outcome_unknown').map(([key]) => key)
  }
}

export function batchError(results: StorageResults, errors: ReadonlyMap<string, TurnkeepError>): StorageBatchError {
  const unknown = [...errors.values()].some(({ code }) => code === 'outcome_unknown')
  return new (unknown ? OutcomeUnknownError : StorageBatchError)(results, errors)
}
