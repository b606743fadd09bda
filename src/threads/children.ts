import type { Records } from '../record/commits/records'
import { childrenPrefix, HEADS } from '../record/names'
import type { Thread } from '../record/thread'
import { hasSettled } from '../record/work'

/** The threads of a thread's sub-agents, erased ones included. It makes no request for one that has had none. */
export async function* childrenOf(records: Records, { id, head }: Thread): AsyncGenerator<Thread> {
  if (!head.children) return
  let cursor: string | undefined
  do {
    const page = await records.storage.list(HEADS + childrenPrefix(id), { cursor })
    for (const key of page.keys) yield await records.read(decodeURIComponent(key.slice(HEADS.length)))
    cursor = page.cursor
  } while (cursor !== undefined)
}

/** At any depth. A call that was stopped is over for the parent, while its child may still wait to learn what it did. */
export async function hasUnsettledChild(records: Records, parent: Thread): Promise<boolean> {
  for await (const child of childrenOf(records, parent)) {
    if (await hasUnsettledChild(records, child)) return true
    // Its own children may have passed it their last word since it was read.
    if (!hasSettled((child.head.children ? await records.read(child.id) : child).head)) return true
  }
  return false
}
