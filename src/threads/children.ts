import { childrenPrefix } from '../record/children'
import type { Records } from '../record/commits/records'
import { HEADS } from '../record/names'
import type { Thread } from '../record/thread'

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
