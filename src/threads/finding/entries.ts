// An index entry is only a hint, and counts if the head still lists it.
import type { Records } from '../../record/commits/records'
import { exists } from '../../record/head'
import { isCurrentEntry, isUserEntry, parseIndexKey } from '../../record/indexes/index-keys'
import { HEADS } from '../../record/names'
import type { Thread } from '../../record/thread'

export const HEADS_AT_ONCE = 16

export function threadIdOfHead(key: string): string {
  return decodeURIComponent(key.slice(HEADS.length))
}

export const newestFirst = (a: Thread, b: Thread): number =>
  b.head.life.activeAt - a.head.life.activeAt || (a.id < b.id ? -1 : 1)

/** The thread that an entry leads to. A stale entry is deleted. */
export async function throughIndex(records: Records, key: string): Promise<Thread | undefined> {
  const { threadId, name } = parseIndexKey(key)
  const thread = await records.read(threadId)
  const { owed } = thread.head.index
  if (isCurrentEntry(thread.head, name)) return exists(thread.head) ? thread : undefined
  // While the head owes its removal, it stands in for the entry that has yet to take its place.
  if (owed?.remove.includes(name)) {
    const kind = name.startsWith('new/') ? 'word/' : `${name.split('/')[0]}/`
    return !isUserEntry(name) && owed.write.some((next) => next.startsWith(kind)) ? thread : undefined
  }
  // This one may be all that leads an erasure to the items of a first commit that never landed.
  if (!isUserEntry(name) || exists(thread.head)) await records.storage.delete([key])
  return undefined
}
