import { hasCode } from '../record/errors'
import { readExecutions } from '../record/executions'
import { emptyHead, exists, type Head } from '../record/head'
import { updateIndex } from '../record/index-writes'
import { itemsPrefix } from '../record/names'
import { recentKeys } from '../record/recent-keys'
import type { Records } from '../record/records'
import type { Draft } from '../record/thread'
import type { StorageV2 } from '../storage/contract'
import { releaseClaims } from './operation-claims'

export async function* keysUnder(storage: StorageV2, prefix: string, limit = 200): AsyncGenerator<string[]> {
  let cursor: string | undefined
  do {
    const page = await storage.list(prefix, { cursor, limit })
    if (page.keys.length > 0) yield page.keys
    cursor = page.cursor
  } while (cursor !== undefined)
}

/** Leaves no content, and no lease, which fences a running turn. The keys of inputs stay, to refuse redeliveries. */
async function writeTombstone(draft: Draft): Promise<void> {
  const { head, now } = draft
  const empty = emptyHead(now)
  const begun = await recentKeys(draft).catch((error: unknown) =>
    hasCode(error, 'item_missing') ? [head.inbox.recent.latest] : Promise.reject(error),
  )
  draft.head = {
    ...empty,
    version: head.version,
    life: { ...empty.life, generation: head.life.generation + 1, erasedAt: now },
    inbox: {
      ...empty.inbox,
      accepted: head.inbox.accepted,
      recent: { latest: [...begun, ...head.inbox.waiting.map(({ key }) => key)].join('') },
    },
    journal: { ...empty.journal, sequence: head.journal.sequence },
    index: { ...empty.index, unlinkedSince: now, entries: head.index.entries, owed: head.index.owed },
  }
}

/** False if there was nothing to erase, or `when` declined. It still finishes an erasure that was cut short. */
export async function eraseThread(
  records: Records,
  threadId: string,
  when: (head: Head) => boolean = () => true,
): Promise<boolean> {
  const { storage } = records
  // A thread whose journal cannot be read must still be erasable. A claim that is left behind holds no content.
  const executions = await records.view(threadId, readExecutions).catch(() => [])
  const { value: erased, thread } = await records.commit(threadId, async (draft) => {
    const erasing = exists(draft.head) && when(draft.head)
    if (erasing) await writeTombstone(draft)
    return erasing
  })
  await updateIndex(records, thread)
  const prefix = itemsPrefix(threadId)
  for await (const keys of keysUnder(storage, prefix)) {
    // A new message may have begun the next generation already.
    await storage.delete(keys.filter((key) => parseInt(key.slice(prefix.length), 10) < thread.head.life.generation))
  }
  if (erased) await releaseClaims(storage, executions)
  return erased
}
