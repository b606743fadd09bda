import { TurnkeepError } from '../errors'
import type { StorageResult } from './key-result'

export type StorageInputCode =
  | 'invalid_key'
  | 'key_too_long'
  | 'invalid_value'
  | 'value_too_large'
  | 'value_too_deep'
  | 'invalid_option'
  | 'unsupported_option'

/** A key, value or option was refused. Nothing was written. */
export class StorageInputError extends TurnkeepError {
  override name = 'StorageInputError'
  declare readonly code: StorageInputCode

  constructor(code: StorageInputCode, message: string, options?: ErrorOptions) {
    super(code, message, options)
  }
}

/** Keys had a status other than `succeeded` where the caller required it. */
export class StorageStatusError extends TurnkeepError {
  override name = 'StorageStatusError'
  readonly failures: readonly StorageResult<unknown>[]

  constructor(failures: readonly StorageResult<unknown>[], summary = 'Not every key succeeded') {
    const shown = failures.slice(0, 5).map(({ key, status }) => `${quoteKey(key)} is ${status}`)
    const more = failures.length > shown.length ? `, and ${failures.length - shown.length} more` : ''
    super('storage_status', `${summary}: ${shown.join(', ')}${more}.`)
    this.failures = failures
  }
}

/** The service failed, refused or could not be reached. Catch this class to catch every such failure. */
export class StorageServiceError extends TurnkeepError {
  override name = 'StorageServiceError'
}

/** The failure of one key whose change may or may not have been made. */
export function outcomeUnknown(cause: unknown): StorageServiceError {
  const message =
    'The answer to a change was lost, so it may or may not have been made. Read the key before repeating it.'
  return new StorageServiceError('outcome_unknown', message, { cause })
}

/** A key as it may stand in a message: short, and on one line. */
export function quoteKey(key: string): string {
  return JSON.stringify(key.length > 80 ? `${key.slice(0, 80)}…` : key)
}
