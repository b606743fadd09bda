// Finding threads. An index entry is only a hint, and counts if the head still lists it.
import { exists } from '../record/head'
import { indexPrefix, parseIndexKey, userPlace } from '../record/index-keys'
import { API_CHANNELS, conversationPrefix, HEADS, isOfChannel, normalUserId } from '../record/names'
import type { Records } from '../record/records'
import type { Thread } from '../record/thread'
import type { Page, PageOptions } from '../record/views'
import { MAX_PAGE_SIZE } from '../storage/call-input'
import { PAGE_SIZE } from './paging'

export interface ThreadFilter extends Omit<PageOptions, 'order'> {
  conversationId?: string
  userId?: string
  /** Leaves out the conversations of the HTTP API, of which one person may have thousands, without reading them. A page may then exceed `limit`. */
  botChats?: boolean
}

export function threadIdOfHead(key: string): string {
  return decodeURIComponent(key.slice(HEADS.length))
}

async function throughIndex(records: Records, key: string): Promise<Thread | undefined> {
  const { threadId, name } = parseIndexKey(key)
  const thread = await records.read(threadId)
  const { entries, owed } = thread.head.index
  if (entries.includes(name)) return thread
  // While the head owes its removal, it stands in for the entry that has yet to take its place.
  if (owed?.remove.includes(name)) {
    const kind = `${name.split('/')[0]}/`
    return kind !== 'user/' && owed.write.some((next) => next.startsWith(kind)) ? thread : undefined
  }
  await records.storage.delete([key])
  return undefined
}

async function pageOfThreads(
  records: Records,
  prefix: string,
  { limit = PAGE_SIZE, cursor, botChats }: ThreadFilter,
): Promise<Page<Thread>> {
  const isWanted = (key: string): boolean => !botChats || !API_CHANNELS.some((channelId) => isOfChannel(key, channelId))
  const found = new Map<string, Thread>()
  do {
    const page = await records.storage.list(prefix, { limit: botChats ? MAX_PAGE_SIZE : limit - found.size, cursor })
    const threads = await Promise.all(
      page.keys
        .filter(isWanted)
        .map((key) => (prefix.startsWith(HEADS) ? records.read(threadIdOfHead(key)) : throughIndex(records, key))),
    )
    for (const thread of threads) if (thread && exists(thread.head)) found.set(thread.id, thread)
    cursor = page.cursor
  } while (cursor !== undefined && found.size < limit)
  const items = [...found.values()].sort((a, b) => b.head.life.activeAt - a.head.life.activeAt)
  return { items, ...(cursor !== undefined && { cursor }) }
}

export async function findThreads(records: Records, filter: ThreadFilter): Promise<Page<Thread>> {
  const { conversationId, userId } = filter
  if (conversationId === undefined) {
    return pageOfThreads(records, indexPrefix(userId === undefined ? 'activity' : userPlace(userId)), filter)
  }
  const page = await pageOfThreads(records, HEADS + conversationPrefix(conversationId), filter)
  const isTheirs = ({
    head: {
      chat: { conversation },
    },
  }: Thread): boolean =>
    userId === undefined ||
    [conversation?.user?.id, conversation?.user?.aadObjectId].some(
      (id) => id && normalUserId(id) === normalUserId(userId),
    )
  return { ...page, items: page.items.filter(isTheirs) }
}

export function threadsNeedingAttention(records: Records, options: PageOptions): Promise<Page<Thread>> {
  return pageOfThreads(records, indexPrefix('attention'), options)
}
