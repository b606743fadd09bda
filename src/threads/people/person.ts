import { exists, ownUserOf, type Head } from '../../record/head'
import { normalUserId } from '../../record/names'
import type { StorageV2 } from '../../storage/contract'
import { keysUnder } from '../erase'
import type { Threads } from '../threads'
import { aliasesPrefix, type Alias } from './aliases'

/** Everything by which one person's data is found. */
export interface Person {
  /** Their ids in channels, and their Entra object id. */
  ids: string[]
  channels: string[]
  /** Their own threads. A group is one only if they are its `soleMember`. */
  threadIds: string[]
}

/** A thread can change hands after it has been listed, as when a second person writes in a group. */
export function isOfOthers({ ids }: Person, head: Head): boolean {
  const owner = ownUserOf(head.chat.conversation)
  const own = ids.map(normalUserId)
  return exists(head) && ![owner?.id, owner?.aadObjectId].some((id) => id && own.includes(normalUserId(id)))
}

/** Follows a person's threads and aliases to their other ids, and those ids to further threads. */
export async function findPerson(
  threads: Threads,
  storage: StorageV2,
  userId: string,
  known?: Person,
): Promise<Person> {
  const ids = new Set([userId, normalUserId(userId), ...(known?.ids ?? [])])
  const channels = new Set(known?.channels)
  const threadIds = new Set(known?.threadIds)
  for (const id of ids) {
    for await (const { id: threadId, channelId, user } of threads.ownedBy(id)) {
      threadIds.add(threadId)
      if (channelId) channels.add(channelId)
      for (const other of [user?.id, user?.aadObjectId]) if (other) ids.add(other)
    }
    for await (const keys of keysUnder(storage, aliasesPrefix(id))) {
      for (const { value: alias } of await storage.read<Alias>(keys)) {
        if (alias) ids.add(alias.id).add(normalUserId(alias.id))
        if (alias?.channelId) channels.add(alias.channelId)
      }
    }
  }
  return { ids: [...ids], channels: [...channels], threadIds: [...threadIds] }
}
