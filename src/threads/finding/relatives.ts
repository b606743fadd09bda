// A conversation is its first thread, the branches of that, and the threads of their sub-agents.
import type { Records } from '../../record/commits/records'
import { exists } from '../../record/head'
import { conversationPlace, indexPrefix, parseIndexKey } from '../../record/indexes/index-keys'
import type { Thread } from '../../record/thread'
import { keysUnder } from '../erase'
import { throughIndex } from './entries'

/** The threads above a sub-agent's, nearest first, each with the id of its call that leads here. */
export async function threadsAbove(records: Records, { head }: Thread): Promise<{ thread: Thread; callId: string }[]> {
  if (!head.parent) return []
  const thread = await records.read(head.parent.threadId)
  return [{ thread, callId: head.parent.executionId }, ...(await threadsAbove(records, thread))]
}

/**
 * The conversation's other threads that may have open calls. A thread with no sub-agent or branch costs no read.
 * The calls that lead to this thread are left out: all that they know of it is what it has last reported.
 */
export async function relativesOf(records: Records, own: Thread): Promise<Thread[]> {
  const { id, head } = own
  if (!(head.origin ?? head.parent ?? head.children)) return []
  const firstId = head.origin ?? head.parent?.rootId ?? id
  const above = await threadsAbove(records, own)
  for (const { thread, callId } of above)
    thread.head.ledger.open = thread.head.ledger.open.filter((call) => call.id !== callId)
  const known = [id, ...above.map(({ thread }) => thread.id)]
  const listed = async (): Promise<(Thread | undefined)[]> => {
    const found = []
    for await (const keys of keysUnder(records.storage, indexPrefix(conversationPlace(firstId)))) {
      const others = keys.filter((key) => ![...known, firstId].includes(parseIndexKey(key).threadId))
      found.push(...(await Promise.all(others.map((key) => throughIndex(records, key)))))
    }
    return found
  }
  // A conversation of delegated tasks has no first thread.
  const needsFirst = !known.includes(firstId) && !(above.at(-1)?.thread ?? own).head.task?.conversation
  const [first, others] = await Promise.all([needsFirst ? records.read(firstId) : undefined, listed()])
  return [first, ...above.map(({ thread }) => thread), ...others]
    .filter((thread) => thread !== undefined)
    .filter((thread) => exists(thread.head))
}
