// The index by activity moves a thread once in RELIST_MS, so its order is only near the true one. A page therefore
// reads on past its last thread, until no later entry can hold a newer one.
import pMap from 'p-map'
import type { Records } from '../../record/commits/records'
import { indexPrefix, listedTime, parseIndexKey } from '../../record/indexes/index-keys'
import { digest } from '../../record/names'
import { RELIST_MS, type Thread } from '../../record/thread'
import { HEADS_AT_ONCE, newestFirst, throughIndex } from './entries'

/** The order is exact while no more threads than this are listed within RELIST_MS. Past it, none is lost. */
const LOOK_AHEAD = 100
/** A page whose filter few threads pass ends short, with a cursor. */
const MAX_READS = 500
const MAX_LISTS = 20

interface Walk {
  limit: number
  matches(thread: Thread): boolean
  /** If these are known, no other thread is read. */
  candidates?: { has(threadId: string): boolean } | undefined
  /** The walk ends at entries that are older. */
  since?: number | undefined
}

/** Where a walk goes on: a page of keys, the first to look at, and marks of the later ones that have been given. */
export interface Bookmark {
  page?: string | undefined
  from: string
  given: string[]
}

interface Entry {
  key: string
  page: string | undefined
  listedAt: number
  /** Once it is read, and until it is given. */
  thread?: Thread | undefined
}

const markOf = (key: string): string => digest(parseIndexKey(key).threadId, 6, 'base64url')

export class ActivityWalk {
  #unread: Entry[] = []
  /** From the first thread that is read and not given, to the last that is read. */
  readonly #window: Entry[] = []
  /** Marks of unread entries that an earlier page gave. */
  readonly #given: Set<string>
  /** Absent at the end of the index. */
  #nextPage: Bookmark | undefined
  #reads = 0
  #lists = 0

  constructor(
    private readonly records: Records,
    private readonly walk: Walk,
    bookmark: Bookmark = { from: '', given: [] },
  ) {
    this.#nextPage = bookmark
    this.#given = new Set(bookmark.given)
  }

  async page(): Promise<{ items: Thread[]; bookmark: Bookmark | undefined }> {
    const items = new Map<string, Thread>()
    while (items.size < this.walk.limit) {
      while (await this.#readOn(this.walk.limit - items.size));
      const [newest] = this.#held()
      if (!newest?.thread) break
      items.set(newest.thread.id, newest.thread)
      newest.thread = undefined
      while (this.#window[0] && !this.#window[0].thread) this.#window.shift()
    }
    return { items: [...items.values()].sort(newestFirst), bookmark: this.#bookmark() }
  }

  #held(): Entry[] {
    return this.#window.filter(({ thread }) => thread).sort((a, b) => newestFirst(a.thread!, b.thread!))
  }

  /** False once the newest thread is known, or no more may be read. */
  async #readOn(wanted: number): Promise<boolean> {
    const free = LOOK_AHEAD - this.#window.length
    // Each thread that is given frees a place. Those are filled now, in one round trip and not in one each.
    const room = Math.min(free + wanted - 1, MAX_READS - this.#reads, HEADS_AT_ONCE)
    if (free <= 0 || room <= 0) return false
    if (this.#unread.length === 0) return this.#list()
    const held = this.#held()
    const newestAt = held[0]?.thread?.head.life.activeAt ?? -Infinity
    const rivals = this.#unread.slice(0, room).filter(({ listedAt }) => listedAt + RELIST_MS > newestAt).length
    if (rivals === 0) return false

    const entries = this.#unread.splice(0, held.length > 0 ? rivals : Math.min(room, wanted))
    const read = async (entry: Entry): Promise<Entry[]> => {
      if (this.#given.delete(markOf(entry.key))) return [entry]
      this.#reads++
      const thread = await throughIndex(this.records, entry.key)
      return thread && this.walk.matches(thread) ? [{ ...entry, thread }] : []
    }
    for (const entry of (await pMap(entries, read, { concurrency: HEADS_AT_ONCE })).flat()) {
      if (entry.thread || this.#window.length > 0) this.#window.push(entry)
    }
    return true
  }

  async #list(): Promise<boolean> {
    if (!this.#nextPage || this.#lists++ >= MAX_LISTS) return false
    const { page, from } = this.#nextPage
    const { candidates, since = 0 } = this.walk
    const limit = candidates ? 1000 : 2 * LOOK_AHEAD
    const { keys, cursor } = await this.records.storage.list(indexPrefix('activity'), { cursor: page, limit })
    const listed = keys.map(parseIndexKey).filter((entry) => listedTime(entry) >= since)
    this.#unread = listed
      .filter(({ key, threadId }) => key >= from && (candidates?.has(threadId) ?? true))
      .map((entry) => ({ key: entry.key, page, listedAt: listedTime(entry) }))
    this.#nextPage =
      cursor !== undefined && listed.length === keys.length ? { page: cursor, from, given: [] } : undefined
    return true
  }

  #bookmark(): Bookmark | undefined {
    const inWindow = this.#window.filter(({ thread }) => !thread).map(({ key }) => markOf(key))
    const given = [...inWindow, ...this.#given].slice(0, LOOK_AHEAD + HEADS_AT_ONCE)
    const first = this.#window[0] ?? this.#unread[0]
    return first ? { page: first.page, from: first.key, given } : this.#nextPage && { ...this.#nextPage, given }
  }
}
