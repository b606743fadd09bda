// An index entry is an empty item named `index/<place>/<commit id>/<thread id>`. The commit id makes each name one
// that is wanted only once, so a delete that arrives late can never remove an entry that is wanted again.
import { exists, type Head } from './head'
import { digest, escapeThreadId, normalUserId } from './names'
import { spanOf } from './segment-log'
import { needsAttention } from './work'

const LAST_TIME = 9_999_999_999_999
/** Readers drop stale entries, so forgetting to remove one loses nothing. */
const MAX_OWED_REMOVALS = 16

/** The key is the entry, so there is nothing to store. */
export const INDEX_ENTRY = { format: 1 }

/** The indexes that are ordered by a time, oldest first. */
export type TimeIndex = 'journal' | 'age' | 'sweep'

export interface IndexEntry {
  key: string
  /** As the head lists it. */
  name: string
  threadId: string
  /** For a `TimeIndex`. */
  time: number
}

const padded = (time: number): string => String(Math.floor(time)).padStart(13, '0')

export function userPlace(userId: string): string {
  return `user/${digest(normalUserId(userId), 24)}`
}

export function timePlace(index: TimeIndex, time: number): string {
  return `${index}/${padded(time)}`
}

function wantedPlaces(head: Head): string[] {
  const sweep = head.index.unlinkedSince === undefined ? [] : [timePlace('sweep', head.index.unlinkedSince)]
  if (!exists(head)) return sweep
  const journal = spanOf(head.journal.log)
  const user = head.chat.conversation?.user
  return [
    ...sweep,
    `activity/${padded(LAST_TIME - head.index.listedAt)}`,
    timePlace('age', head.index.oldestAt),
    ...(journal.count > 0 ? [timePlace('journal', journal.oldestAt)] : []),
    ...(needsAttention(head) ? ['attention'] : []),
    ...new Set([user?.id, user?.aadObjectId].flatMap((id) => (id ? [userPlace(id)] : []))),
  ]
}

const placeOf = (name: string): string => name.slice(0, name.lastIndexOf('/'))

/** Within a commit: whether the head will owe any once it is stored. */
export function owesIndexWrites(head: Head): boolean {
  const { write = [], remove = [] } = head.index.owed ?? {}
  return (
    write.length + remove.length > 0 ||
    String(wantedPlaces(head).sort()) !== String(head.index.entries.map(placeOf).sort())
  )
}

/** Records, in the commit itself, the index writes that it makes necessary. */
export function oweIndexWrites(head: Head, commitId: string): void {
  const wanted = wantedPlaces(head)
  const kept = head.index.entries.filter((name) => wanted.includes(placeOf(name)))
  const added = wanted.filter((place) => !kept.some((name) => placeOf(name) === place)).map((p) => `${p}/${commitId}`)
  const write = [...(head.index.owed?.write ?? []).filter((name) => kept.includes(name)), ...added]
  const remove = [...(head.index.owed?.remove ?? []), ...head.index.entries.filter((name) => !kept.includes(name))]
  head.index.entries = [...kept, ...added]
  head.index.owed = write.length + remove.length > 0 ? { write, remove: remove.slice(-MAX_OWED_REMOVALS) } : undefined
}

export function indexPrefix(place: string): string {
  return `index/${place}/`
}

export function indexKey(threadId: string, name: string): string {
  return indexPrefix(name) + escapeThreadId(threadId)
}

export function parseIndexKey(key: string): IndexEntry {
  const [, ...parts] = key.split('/')
  const threadId = decodeURIComponent(parts.pop() ?? '')
  return { key, name: parts.join('/'), threadId, time: Number(parts[1]) }
}
