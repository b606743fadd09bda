import type { StorageValue } from '../contract'
import { StorageServiceError } from '../errors'

/** The version of the layout of a stored item. */
export const FORMAT = 1

export interface ItemState {
  etag: string
  writeId?: string
  expiresAt?: number
}

export interface NewItem {
  name: string
  key: string
  text: string
  writeId: string
  ttl?: number
  expiresAt?: number
}

export type PutCondition = 'none' | 'missing' | 'exists' | { etag: string }

export interface NamePage {
  entries: { key: string; expiresAt?: number }[]
  /** Where to go on from, if more may follow. */
  position?: string
}

/**
 * What Blob and Cosmos have in common: single items with conditions, and no notion of expiry. `put` and `remove`
 * throw a `LostAnswer` if they may have acted, and any other error only if they have not.
 */
export interface ItemService {
  /** The shape of this service's ETags. Anything else is never sent as a condition. */
  readonly etagPattern: RegExp
  /** Whether a change to a live item must name its ETag, even where the caller gave no version. */
  readonly needsEtags?: boolean
  get(name: string, signal?: AbortSignal): Promise<(ItemState & { value: StorageValue }) | undefined>
  inspect(name: string, signal?: AbortSignal): Promise<ItemState | undefined>
  /** The new ETag, or undefined if the condition failed. */
  put(item: NewItem, condition: PutCondition, signal?: AbortSignal): Promise<string | undefined>
  /** False if the item is missing or has another ETag. */
  remove(name: string, etag: string | undefined, signal?: AbortSignal): Promise<boolean>
  /** At most `limit` entries, in the order of their names. A page can be empty while more follow. */
  list(namePrefix: string, position: string | undefined, limit: number, signal?: AbortSignal): Promise<NamePage>
}

export function requireEtag(etag: string | undefined): string {
  if (!etag) throw new StorageServiceError('storage_failed', 'The service answered without an ETag.')
  return etag
}

export function unreadableItem(name: string, cause?: unknown): StorageServiceError {
  const message =
    `The item "${name.slice(0, 80)}" is damaged, or was not written by this version of Turnkeep. ` +
    'Give Turnkeep a container of its own; `turnkeep import` copies older data into it.'
  return new StorageServiceError('item_unreadable', message, { cause })
}
