import { hasCode } from '../errors'
import { effectOf } from '../protocol/calls/effects'
import { freeOnceKey } from '../protocol/calls/ledger'
import { dismiss } from '../protocol/children/parent'
import type { TurnDraft } from '../protocol/draft'
import { isSettled, readExecutions } from '../record/calls'
import type { Records } from '../record/commits/records'
import { emptyHead, exists, type Head } from '../record/head'
import { INDEX_ENTRY, indexKey, timePlace, type IndexEntry } from '../record/indexes/index-keys'
import { updateIndex } from '../record/indexes/index-writes'
import { recentKeys } from '../record/logs/recent-keys'
import { childIdFor, headKey, itemsPrefix } from '../record/names'
import type { Draft, Thread } from '../record/thread'
import type { StorageV2 } from '../storage/contract'
import { childrenOf } from './children'
import { freeOnce } from './once-claims'
import { releaseClaims } from './operation-claims'
import { byTurn } from './paging'
import { noteAliases } from './people/aliases'

type Claim = { id: string; operationId: string }

/** `owed` has the entries that a turn may have been writing, and so may write after the erasure has deleted them. */
type ErasedEntry = typeof INDEX_ENTRY & { owed?: string[] | undefined }

export async function* keysUnder(storage: StorageV2, prefix: string, limit = 200): AsyncGenerator<string[]> {
  let cursor: string | undefined
  do {
    const page = await storage.list(prefix, { cursor, limit })
    if (page.keys.length > 0) yield page.keys
    cursor = page.cursor
  } while (cursor !== undefined)
}

/** Leaves no content, and no lease, which fences a running turn. The keys of inputs stay, to refuse redeliveries. */
export async function writeTombstone(draft: Draft): Promise<void> {
  const { head, now } = draft
  const empty = emptyHead(now)
  const begun = await recentKeys(draft).catch((error: unknown) =>
    hasCode(error, 'item_missing') ? [head.inbox.recent.latest] : Promise.reject(error),
  )
  // A call that has done nothing never will, so its act is free for another.
  for (const call of head.ledger.open)
    if (!isSettled(call.status) && effectOf(call) === 'nothing') freeOnceKey(draft, call)
  draft.head = {
    ...empty,
    ledger: { ...empty.ledger, toFree: head.ledger.toFree },
    version: head.version,
    children: head.children && {
      unborn: [
        ...(head.children.unborn ?? []),
        ...head.ledger.open.flatMap(({ id, kind }) => (kind === 'child' ? childIdFor(draft.id, id) : [])),
      ],
    },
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

/** The ids that other threads may not use. A thread whose journal cannot be read must still be erasable. */
async function claimsOf(records: Records, threadId: string): Promise<Claim[]> {
  const claims: Claim[] = []
  const collect = async (thread: Thread): Promise<void> => {
    for await (const execution of byTurn(thread, readExecutions)) {
      if (execution.kind === 'external' && execution.operationId)
        claims.push({ id: execution.id, operationId: execution.operationId })
    }
  }
  // A claim that is left behind holds no content.
  await records.view(threadId, collect).catch(() => undefined)
  return claims
}

/** A first commit that never landed may have left items, though there is no thread. */
async function holdsItems(storage: StorageV2, { items }: Thread): Promise<boolean> {
  return !(await keysUnder(storage, items.folder, 1).next()).done
}

/** Those of the thread's earlier generations. A child that is not there yet gets a tombstone, so that it never will be. */
async function eraseChildren(records: Records, parent: Thread): Promise<void> {
  const { children, life } = parent.head
  for (const id of children?.unborn ?? [])
    await eraseThread(records, id, (head) => head.life.erasedAt === undefined, { evenIfEmpty: true })
  for await (const { id, head } of childrenOf(records, parent)) {
    if ((head.parent?.generation ?? -1) < life.generation) await eraseThread(records, id)
  }
}

/** False if there was no thread, or `when` declined. It still finishes an erasure that was cut short. */
export async function eraseThread(
  records: Records,
  threadId: string,
  when: (head: Head) => boolean = () => true,
  { evenIfEmpty = false } = {},
): Promise<boolean> {
  const { storage, clock, ids } = records
  const found = await records.read(threadId)
  const hasContent = when(found.head) && (evenIfEmpty || exists(found.head) || (await holdsItems(storage, found)))
  const claims = hasContent ? await claimsOf(records, threadId) : []
  // Brings cleanup back to whatever is left by a crash below, or by a writer that raced the erasure and died.
  const noteErasure = (owed: string[] | undefined): Promise<unknown> => {
    const entry: ErasedEntry = { ...INDEX_ENTRY, owed }
    return storage.write({ [indexKey(threadId, `${timePlace('erased', clock.now())}/${ids.next(8)}`)]: entry })
  }
  const noted = found.head.index.owed?.write
  let owed = noted
  // The person's usage and data outlast this thread, and must still be found under either of their ids.
  const { user, channelId } = found.head.chat.conversation ?? {}
  if (hasContent && !found.head.parent) await noteAliases(storage, user, channelId)
  if (hasContent) await noteErasure(noted)
  const { value: erased, thread } = await records.commit(threadId, async (draft) => {
    const existed = exists(draft.head)
    const erasing = hasContent && when(draft.head) && draft.head.life.generation === found.head.life.generation
    owed = erasing ? draft.head.index.owed?.write : undefined
    if (erasing) await writeTombstone(draft)
    return erasing && existed
  })
  // A turn got in between the read and the commit.
  if (owed?.some((name) => !noted?.includes(name))) await noteErasure(owed)
  const { toFree } = thread.head.ledger
  if (toFree) await records.commit(threadId, await freeOnce(storage, toFree))
  await eraseChildren(records, thread)
  await updateIndex(records, thread)
  const prefix = itemsPrefix(threadId)
  for await (const keys of keysUnder(storage, prefix)) {
    // A new message may have begun the next generation already.
    await storage.delete(keys.filter((key) => parseInt(key.slice(prefix.length), 10) < thread.head.life.generation))
  }
  // A provider may keep large values apart, also those that were overwritten or never linked.
  if (thread.head.life.generation > 0)
    for (const erasedPrefix of [headKey(threadId), prefix]) await storage.purge?.(erasedPrefix)
  if (erased) await releaseClaims(storage, claims)
  return erased
}

/** Cleanup's second pass over an erasure, by its entry in the index. */
export async function finishErasure(records: Records, { threadId, key }: IndexEntry): Promise<void> {
  const { storage } = records
  await eraseThread(records, threadId, () => false)
  const owed = (await storage.read<ErasedEntry>([key])).value(key)?.owed
  if (owed) {
    // The erasure may never have been committed.
    const { entries } = (await records.read(threadId)).head.index
    await storage.delete(owed.filter((name) => !entries.includes(name)).map((name) => indexKey(threadId, name)))
  }
  await storage.delete([key])
}

/** A worker that has lost its lease may yet try to begin a sub-agent that is not there, so that gets a tombstone. */
export function dismissOrForbid(draft: TurnDraft): Promise<void> {
  return draft.head.version.revision === 0 ? writeTombstone(draft) : dismiss(draft)
}
