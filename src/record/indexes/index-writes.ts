import type { StorageV2 } from '../../storage/contract'
import type { Records } from '../commits/records'
import type { Head } from '../head'
import type { Change, Draft, Thread } from '../thread'
import { CONVERSATION_ENTRY, INDEX_ENTRY, indexKey, isUserEntry, TASK_ENTRY } from './index-keys'

/** The writes that have been begun for one commit's head. A request and its run both need some of them. */
const begun = new WeakMap<Head, Map<string, Promise<unknown>>>()

async function writeEntries(storage: StorageV2, { id, head }: Thread, names: string[]): Promise<void> {
  const writes = begun.get(head) ?? new Map<string, Promise<unknown>>()
  const rest = names.filter((name) => !writes.has(name))
  if (rest.length > 0) {
    const writing = storage.write(Object.fromEntries(rest.map((name) => [indexKey(id, name), INDEX_ENTRY])))
    for (const name of rest) begun.set(head, writes.set(name, writing))
    writing.catch(() => begun.delete(head))
  }
  await Promise.all(names.flatMap((name) => writes.get(name) ?? []))
}

/** Gives the function that writes the owed entries of one kind ahead of the rest. Once they stand it costs nothing. */
const writesAhead =
  (isOfKind: (name: string) => boolean) =>
  (storage: StorageV2, thread: Thread): Promise<void> =>
    writeEntries(storage, thread, thread.head.index.owed?.write.filter(isOfKind) ?? [])

/** This comes before an acknowledgement, so that an erasure finds the chat. */
export const listUnderOwner = writesAhead(isUserEntry)
/** This comes before a task's start is acknowledged, so that its caller finds it in the lists. */
export const listAsTask = writesAhead((name) => name.startsWith(TASK_ENTRY))
/** This comes before an effect, so that the rest of the conversation finds the call if its outcome is lost. */
export const listInConversation = writesAhead((name) => name.startsWith(CONVERSATION_ENTRY))

/** Makes the index writes that a head owes, and gives the change that records them as made. */
export async function writeIndexEntries(storage: StorageV2, thread: Thread): Promise<(draft: Draft) => void> {
  const { write = [], remove = [] } = thread.head.index.owed ?? {}
  // New entries come first, so that a crash in between cannot leave the thread out of an index. An acknowledgement
  // waits for the owner's, which therefore do not share the others' fate.
  await Promise.all([writeEntries(storage, thread, write.filter(isUserEntry)), writeEntries(storage, thread, write)])
  if (remove.length > 0) await storage.delete(remove.map((name) => indexKey(thread.id, name)))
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
