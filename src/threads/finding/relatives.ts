// A conversation is its first thread, the branches of that, and the threads of their sub-agents.
import type { Records } from '../../record/commits/records'
import { exists } from '../../record/head'
import { conversationPlace, indexPrefix, parseIndexKey } from '../../record/indexes/index-keys'
import type { Thread } from '../../record/thread'
import { keysUnder } from '../erase'
import { throughIndex } from './entries'

/** The conversation's other threads that may have open calls. A thread with no sub-agent or branch costs no read. */
export async function relativesOf(records: Records, { id, head }: Thread): Promise<Thread[]> {
  if (!(head.origin ?? head.parent ?? head.children)) return []
  const firstId = head.origin ?? head.parent?.rootId ?? id
  const listed = async (): Promise<(Thread | undefined)[]> => {
    const found = []
    for await (const keys of keysUnder(records.storage, indexPrefix(conversationPlace(firstId)))) {
      const others = keys.filter((key) => ![id, firstId].includes(parseIndexKey(key).threadId))
      found.push(...(await Promise.all(others.map((key) => throughIndex(records, key)))))
    }
    return found
  }
  const [first, others] = await Promise.all([firstId === id ? undefined : records.read(firstId), listed()])
  return [first, ...others].filter((thread) => thread !== undefined).filter((thread) => exists(thread.head))
}
