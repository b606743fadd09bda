// Threads by name, status and owner, the most recently active first. The indexes narrow them down, and heads decide.
import pMap from 'p-map'
import type { Records } from '../../record/commits/records'
import type { Head } from '../../record/head'
import { indexPrefix, parseIndexKey, userPlace, type IndexEntry } from '../../record/indexes/index-keys'
import { statusOf, type ThreadStatus } from '../../record/indexes/status'
import { innerWordsOf, mayStartWord, nameOf, wordCode, wordsIn, wordsOfName } from '../../record/indexes/words'
import { digest, normalUserId } from '../../record/names'
import { RELIST_MS, type Thread } from '../../record/thread'
import type { Page } from '../../record/views'
import { isHidden } from '../../record/work'
import { MAX_PAGE_SIZE } from '../../storage/call-input'
import { keysUnder } from '../erase'
import { invalidCursor, PAGE_SIZE } from '../paging'
import { ActivityWalk, type Bookmark } from './by-activity'
import { HEADS_AT_ONCE, newestFirst, throughIndex } from './entries'

/** Up to this many candidates are all read and sorted. More are picked out of the list by activity. */
const FEW = 100
const MAX_INDEXES = 6
/** An index of running threads would move with every turn. They are looked for among those active this lately. */
const RUNNING_WITHIN_MS = 3_600_000

export interface Search {
  /** Each of its words must start a word of the person's name or the group's title. */
  q?: string
  status?: ThreadStatus
  /** Whether the thread has a hold. A held thread's status is `running`. */
  held?: boolean
  userId?: string
  limit?: number
  cursor?: string
}

/** Within the list by activity, or after the last of a few. */
type Position = { bookmark: Bookmark } | { after: [activeAt: number, id: string] }

export function matcherOf({ q = '', status, held, userId }: Search): (thread: { head: Head }) => boolean {
  const starts = wordsIn(q)
  if (starts.length === 0 && q.trim() !== '') return () => false
  return ({ head }) => {
    const { conversation } = head.chat
    const name = nameOf(conversation)
    const words = starts.length > 0 ? [...wordsOfName(name), ...innerWordsOf(name)] : []
    const owner = [conversation?.user?.id, conversation?.user?.aadObjectId]
    return (
      starts.every((start) => words.some((word) => word.startsWith(start))) &&
      (status === undefined || statusOf(head) === status) &&
      (held === undefined || (head.work.hold !== undefined) === held) &&
      (userId === undefined || owner.some((id) => id && normalUserId(id) === normalUserId(userId)))
    )
  }
}

/** The keys, by thread id, that are under the prefix. Undefined if they are too many to narrow anything down. */
async function listed({ storage }: Records, prefix: string): Promise<Map<string, string[]> | undefined> {
  const found = new Map<string, string[]>()
  let cursor: string | undefined
  do {
    if (found.size >= MAX_PAGE_SIZE) return undefined
    const page = await storage.list(prefix, { cursor })
    for (const { key, threadId } of page.keys.map(parseIndexKey))
      found.set(threadId, [...(found.get(threadId) ?? []), key])
    cursor = page.cursor
  } while (cursor !== undefined)
  return found
}

/** The entries of the new threads, which name all the words that have no entries of their own yet. */
async function newEntries({ storage }: Records): Promise<IndexEntry[]> {
  const entries: IndexEntry[] = []
  for await (const keys of keysUnder(storage, indexPrefix('new'), MAX_PAGE_SIZE))
    entries.push(...keys.map(parseIndexKey))
  return entries
}

async function withWord(
  records: Records,
  word: string,
  ofNew: IndexEntry[],
): Promise<Map<string, string[]> | undefined> {
  const code = wordCode(word)
  const found = await listed(records, indexPrefix('word') + code)
  for (const { key, name, threadId } of ofNew) {
    if (mayStartWord(code, name.split('/')[2] ?? '')) found?.set(threadId, [...(found.get(threadId) ?? []), key])
  }
  return found
}

async function candidatesFor(
  records: Records,
  { q = '', status, userId }: Search,
): Promise<Map<string, string[]> | undefined> {
  const words = [...new Set(wordsIn(q))].sort((a, b) => b.length - a.length)
  if (words.length === 0 && q.trim() !== '') return new Map()
  const prefixes = [
    ...(userId === undefined ? [] : [indexPrefix(userPlace(userId))]),
    ...(status === 'waiting' || status === 'trouble' ? [indexPrefix(`status/${status}`)] : []),
  ]
  // These are listed first, because a thread leaves them only once its words have their entries.
  const ofNew = words.length > 0 ? await newEntries(records) : []
  const lists = await Promise.all([
    ...prefixes.map((prefix) => listed(records, prefix)),
    ...words.slice(0, MAX_INDEXES - prefixes.length).map((word) => withWord(records, word, ofNew)),
  ])
  const [first, ...others] = lists.filter((found) => found !== undefined)
  return first && new Map([...first].filter(([threadId]) => others.every((found) => found.has(threadId))))
}

async function firstThrough(records: Records, keys: string[]): Promise<Thread[]> {
  for (const key of keys) {
    const thread = await throughIndex(records, key)
    if (thread) return [thread]
  }
  return []
}

// A cursor ends in a check that ties it to its filters, so what it holds can be trusted to have its shape.
const checkOf = ({ q, status, held, userId }: Search, text: string): string =>
  digest([q, status, held, userId, text], 8)

function cursorOf(search: Search, position: Position): string {
  const text = Buffer.from(JSON.stringify(position)).toString('base64url')
  return text + checkOf(search, text)
}

function positionOf(search: Search): Position | undefined {
  if (search.cursor === undefined) return undefined
  const text = search.cursor.slice(0, -8)
  if (search.cursor.slice(-8) !== checkOf(search, text)) throw invalidCursor()
  return JSON.parse(Buffer.from(text, 'base64url').toString()) as Position
}

export async function searchThreads(records: Records, search: Search): Promise<Page<Thread>> {
  const { limit = PAGE_SIZE, status } = search
  const position = positionOf(search)
  const { bookmark: from, after } = { bookmark: undefined, after: undefined, ...position }
  const fits = matcherOf(search)
  const isAfter = ({ id, head: { life } }: Thread): boolean =>
    !after || life.activeAt < after[0] || (life.activeAt === after[0] && id > after[1])
  const matches = (thread: Thread): boolean => !isHidden(thread.head) && fits(thread) && isAfter(thread)
  const candidates = await candidatesFor(records, search)

  if (candidates && !from && (candidates.size <= FEW || after)) {
    const read = await pMap([...candidates.values()], (keys) => firstThrough(records, keys), {
      concurrency: HEADS_AT_ONCE,
    })
    const found = read.flat().filter(matches).sort(newestFirst)
    const last = found.length > limit ? found[limit - 1] : undefined
    return {
      items: found.slice(0, limit),
      ...(last && { cursor: cursorOf(search, { after: [last.head.life.activeAt, last.id] }) }),
    }
  }
  const since = status === 'running' ? records.clock.now() - RUNNING_WITHIN_MS - RELIST_MS : undefined
  const { items, bookmark } = await new ActivityWalk(records, { limit, matches, candidates, since }, from).page()
  return { items, ...(bookmark && { cursor: cursorOf(search, { bookmark }) }) }
}
