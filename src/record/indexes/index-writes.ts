import type { StorageV2 } from '../../storage/contract'
import type { Records } from '../commits/records'
import type { Change, Draft, Thread } from '../thread'
import { CONVERSATION_ENTRY, INDEX_ENTRY, indexKey, isUserEntry, TASK_ENTRY } from './index-keys'

async function writeEntries(storage: StorageV2, threadId: string, names: string[]): Promise<void> {
  if (names.length === 0) return
  await storage.write(Object.fromEntries(names.map((name) => [indexKey(threadId, name), INDEX_ENTRY])))
}

/** Gives the function that writes the owed entries of one kind ahead of the rest. Once they stand it costs nothing. */
const writesAhead =
  (isOfKind: (name: string) => boolean) =>
  (storage: StorageV2, { id, head }: Thread): Promise<void> =>
    writeEntries(storage, id, head.index.owed?.write.filter(isOfKind) ?? [])

/** This comes before an acknowledgement, so that an erasure finds the chat. */
export const listUnderOwner = writesAhead(isUserEntry)
/** This comes before a task's start is acknowledged, so that its caller finds it in the lists. */
export const listAsTask = writesAhead((name) => name.startsWith(TASK_ENTRY))
/** This comes before an effect, so that the rest of the conversation finds the call if its outcome is lost. */
export const listInConversation = writesAhead((name) => name.startsWith(CONVERSATION_ENTRY))

/** Makes the index writes that a head owes, and gives the change that records them as made. */
export async function writeIndexEntries(storage: StorageV2, { id, head }: Thread): Promise<(draft: Draft) => void> {
  const { write = [], remove = [] } = head.index.owed ?? {}
  // New entries come first, so that a crash in between cannot leave the thread out of an index.
  await writeEntries(storage, id, write)
  if (remove.length > 0) await storage.delete(remove.map((name) => indexKey(id, name)))
  return ({ head }) => {
    const { owed } = head.index
    if (!owed) return
    owed.write = owed.write.filter((name) => !write.includes(name))
    owed.remove = owed.remove.filter((name) => !remove.includes(name))
  }
}

export async function updateIndex(records: Records, thread: Thread): Promise<void> {
  if (thread.head.index.owed) await records.commit(thread.id, await writeIndexEntries(records.storage, thread))
}

/** A commit by a caller that has no queue behind it, and so makes the index writes itself. */
export async function commitAndIndex<T>(records: Records, threadId: string, change: Change<T>): Promise<T> {
  const { value, thread } = await records.commit(threadId, change)
  // The change stands, and what is still owed is made after the thread's next commit.
  await updateIndex(records, thread).catch(() => undefined)
  return value
}
