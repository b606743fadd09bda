// How an item that several conversations share is stored: the bot's value, with our notes in one more property.
import type { StorageV2, StorageValue } from '../../../storage/contract'

const NOTES = '$turnkeep'
const DELETED_SECONDS = 7 * 24 * 3600
export const SIGN_IN_SECONDS = 3600

/** The write that decides whether a turn's other writes count. */
export interface Decider {
  key: string
  /** The version that the turn loaded. Absent if there was no item. */
  version?: string
}

export interface SharedItem {
  /** Null once deleted: the item stays for a while, since `applied` must outlive the value. */
  value: StorageValue | null
  /** The last write of each thread that wrote lately, as `thread:write`. */
  applied: string[]
  /** A value that counts if, and only if, its decider took the write with this id. */
  staged?: { id: string; value: StorageValue | null; decider: Decider }
}

export interface LoadedItem extends SharedItem {
  version?: string
}

type Notes = Partial<Omit<SharedItem, 'value'>> & { deleted?: true }

/** The SDK keeps a sign-in that is under way, with the message that began it, under such a key. */
export function isSignInFlow(key: string): boolean {
  return key.startsWith('auth/')
}

export function toStored({ value, applied, staged }: SharedItem): StorageValue {
  const notes: Notes = { applied, staged, deleted: value === null || undefined }
  return { ...value, [NOTES]: notes }
}

/** A value as the bot may see it. A version lives beside the value, so an `eTag` inside it means nothing. */
export function withoutNotes({ [NOTES]: _notes, eTag: _eTag, ...value }: StorageValue): StorageValue {
  return value
}

export async function readItem(storage: StorageV2, key: string): Promise<LoadedItem> {
  const { value, version } = (await storage.read([key])).get(key)
  if (!value) return { value: null, applied: [] }
  const { applied = [], staged, deleted } = (value[NOTES] ?? {}) as Notes
  return { value: deleted ? null : withoutNotes(value), applied, staged, version }
}

/** Writes the item unless it has changed since it had that version. */
export async function replaceItem(storage: StorageV2, { key, version }: Decider, item: SharedItem): Promise<boolean> {
  const deleted = item.value === null && !item.staged
  const ttl = isSignInFlow(key) ? SIGN_IN_SECONDS : deleted ? DELETED_SECONDS : undefined
  const condition = version
    ? ({ mode: 'replace', expectedVersion: version } as const)
    : ({ mode: 'createOnly' } as const)
  const results = await storage.write({ [key]: toStored(item) }, { ...condition, ttl })
  return results.get(key).status === 'succeeded'
}
