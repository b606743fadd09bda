/**
 * What a key holds: a JSON object, copied in and out. As in `JSON.stringify`, `undefined` is left out. A field named
 * `eTag` is data like any other.
 */
export type StorageValue = Record<string, unknown>

export type StorageStatus = 'succeeded' | 'notFound' | 'conflict' | 'conditionNotMet'

/** The statuses, as the Agents SDK names them. */
export const StorageOperationStatus = {
  Succeeded: 'succeeded',
  NotFound: 'notFound',
  Conflict: 'conflict',
  ConditionNotMet: 'conditionNotMet',
} as const
export type StorageOperationStatus = StorageStatus

export interface StorageResult<T = StorageValue> {
  key: string
  status: StorageStatus
  /** Opaque. After a read or write, the item's version; after a failed condition, the current one if it exists. */
  version?: string
  /** Only on a read that succeeded. */
  value?: T
}
