import pMap from 'p-map'
import type { Records } from '../record/commits/records'
import { urgencyOf } from '../record/concerns'
import { exists, type Head } from '../record/head'
import { indexPrefix, isCurrentEntry, parseIndexKey, SOLE_MEMBER, userPlace } from '../record/indexes/index-keys'
import { API_CHANNELS, conversationPrefix, HEADS, isOfChannel } from '../record/names'
import type { Thread } from '../record/thread'
import type { Page, PageOptions } from '../record/views'
import { MAX_PAGE_SIZE } from '../storage/call-input'
import { eraseThread, keysUnder } from './erase'
import { HEADS_AT_ONCE, newestFirst, threadIdOfHead, throughIndex } from './finding/entries'
import { matcherOf, searchThreads, type Search } from './finding/search'
import { PAGE_SIZE } from './paging'

export interface ThreadFilter extends Search {
  conversationId?: string
  /**
   * With `userId`, leaves out groups and the conversations of the HTTP API, of which one person may have thousands,
   * without reading them. A page may then exceed `limit`.
   */
  botChats?: boolean
}

/** In the order of the keys from page to page, and by activity within each. */
async function pageOfThreads(records: Records, prefix: string, filter: ThreadFilter): Promise<Page<Thread>> {
  const { limit = PAGE_SIZE, botChats } = filter
  const isWanted = (key: string): boolean =>
    !botChats || !(key.includes(`${SOLE_MEMBER}/`) || API_CHANNELS.some((channelId) => isOfChannel(key, channelId)))
  const read = (key: string): Promise<Thread | undefined> =>
    prefix.startsWith(HEADS) ? records.read(threadIdOfHead(key)) : throughIndex(records, key)
  const matches = matcherOf(filter)
  const found = new Map<string, Thread>()
  let { cursor } = filter
  do {
    const page = await records.storage.list(prefix, { limit: botChats ? MAX_PAGE_SIZE : limit - found.size, cursor })
    for (const thread of await pMap(page.keys.filter(isWanted), read, { concurrency: HEADS_AT_ONCE })) {
      if (thread && exists(thread.head) && matches(thread)) found.set(thread.id, thread)
    }
    cursor = page.cursor
  } while (cursor !== undefined && found.size < limit)
  return { items: [...found.values()].sort(newestFirst), ...(cursor !== undefined && { cursor }) }
}

export function findThreads(records: Records, filter: ThreadFilter): Promise<Page<Thread>> {
  const { conversationId, userId, botChats } = filter
  if (conversationId !== undefined) return pageOfThreads(records, HEADS + conversationPrefix(conversationId), filter)
  if (botChats && userId !== undefined) return pageOfThreads(records, indexPrefix(userPlace(userId)), filter)
  return searchThreads(records, filter)
}

/** The most urgent first, and then the one that has waited longest. */
export async function threadsNeedingAttention(records: Records, options: PageOptions): Promise<Page<Thread>> {
  const page = await pageOfThreads(records, indexPrefix('attention'), options)
  return { ...page, items: page.items.sort((a, b) => urgencyOf(a.head).localeCompare(urgencyOf(b.head))) }
}

/** From the user index alone, which is the one that an acknowledgement waits for. */
export async function* threadsOwnedBy(records: Records, userId: string): AsyncGenerator<Thread> {
  let cursor: string | undefined
  do {
    const page = await pageOfThreads(records, indexPrefix(userPlace(userId)), { cursor })
    yield* page.items
    cursor = page.cursor
  } while (cursor !== undefined)
}

/**
 * Erases what the person's first messages left where their commits never landed, and so there is no thread. It also
 * erases the branches and tasks that have copied their history since their threads were listed.
 */
export async function eraseRemains(records: Records, userId: string): Promise<void> {
  const isCopy = ({ origin, index }: Head): boolean =>
    origin !== undefined && index.entries.some((name) => name.startsWith(userPlace(userId)))
  let foundCopy = false
  for await (const keys of keysUnder(records.storage, indexPrefix(userPlace(userId)))) {
    for (const { key, threadId, name } of keys.map(parseIndexKey)) {
      if (await eraseThread(records, threadId, (head) => !exists(head) || isCopy(head), { evenIfEmpty: true }))
        foundCopy = true
      // The tombstone has fenced the commit that wrote this entry, unless that had landed by then.
      const { head } = await records.read(threadId)
      if (!isCurrentEntry(head, name)) await records.storage.delete([key])
    }
  }
  // That one may have been copied in turn.
  if (foundCopy) await eraseRemains(records, userId)
}
