// Each instance writes its usage in batches, which are later added up by day.
import pLimit from 'p-limit'
import pMap from 'p-map'
import { FORMAT } from '../../record/head'
import { normalUserId } from '../../record/names'
import type { Page } from '../../record/views'
import { keysUnder } from '../erase'
import { invalidCursor, LARGE_READS_AT_ONCE } from '../paging'
import { dayOf, SPENT, spentKey, withErased, type StoredControls } from './controls'
import type { SharedItem, SharedPorts } from './shared-item'
import { BATCHES, batchKey, DAYS, pageOf, PAGES, UsageDay } from './usage-day'
import { mergeRows, Sums, tokensOf, type UsageBatch, type UsageRow, type UsageSum } from './usage-rows'

const DAY_MS = 86_400_000
export const MAX_USERS = 100_000

interface UsageQuery {
  from: string
  to: string
  by: 'day' | 'user' | 'model' | 'version'
}

interface UsersQuery extends Omit<UsageQuery, 'by'> {
  limit?: number
  cursor?: string
}

/** A place in the order of users: those with the most tokens first, and then by id. */
type Rank = { tokens: number; key: string }

const rankOf = (sum: UsageSum): Rank => ({ tokens: tokensOf(sum), key: sum.key })
const compare = (a: Rank, b: Rank): number => b.tokens - a.tokens || Number(a.key > b.key) - Number(a.key < b.key)
const byRank = (a: UsageSum, b: UsageSum): number => compare(rankOf(a), rankOf(b))
const cursorAt = ({ tokens, key }: Rank): string => `${tokens}.${Buffer.from(key).toString('base64url')}`

function rankAt(cursor: string): Rank {
  const [, tokens, key] = /^(\d{1,16})\.([\w-]*)$/.exec(cursor) ?? []
  if (key === undefined) throw invalidCursor()
  return { tokens: Number(tokens), key: Buffer.from(key, 'base64url').toString() }
}

function keyed(key: string, { turns, inputTokens, cachedInputTokens, outputTokens }: UsageRow): UsageSum {
  return { key, turns, inputTokens, cachedInputTokens, outputTokens }
}

const sumsByKey = (): Sums<UsageSum> => new Sums<UsageSum>(({ key }) => key)

export class UsageLog {
  /** Reports that are asked for together would otherwise each add the same batches. */
  readonly #oneAtATime = pLimit(1)

  constructor(
    private readonly ports: SharedPorts,
    private readonly controls: SharedItem<StoredControls>,
    /** Writes what this instance has counted, so that a report or an erasure includes it. */
    private readonly flush: () => Promise<void>,
  ) {}

  /** Harmless to repeat. */
  async write(batch: UsageBatch): Promise<void> {
    await this.ports.storage.write({ [batchKey(batch)]: { format: FORMAT, ...batch } })
  }

  /** Days in order, and users, models and versions with the most tokens first. Of users it gives the first page. */
  async report({ from, to, by }: UsageQuery): Promise<UsageSum[]> {
    if (by === 'user') return (await this.users({ from, to })).items
    await this.flush()
    const sums = sumsByKey()
    for (const day of await this.#days(from, to))
      sums.add((await day.totals()).map((row) => keyed(by === 'day' ? day.day : (row[by] ?? ''), row)))
    return sums.rows.sort(by === 'day' ? (a, b) => a.key.localeCompare(b.key) : byRank)
  }

  /** Adds up one page's people at a time and keeps only the leaders, so its memory follows `limit`. */
  async users({ from, to, limit = MAX_USERS, cursor }: UsersQuery): Promise<Page<UsageSum>> {
    await this.flush()
    const after = cursor === undefined ? undefined : rankAt(cursor)
    let leaders: UsageSum[] = []
    const consider = (sums: UsageSum[], room: number): void => {
      for (const sum of sums) if (!after || compare(after, rankOf(sum)) < 0) leaders.push(sum)
      if (leaders.length > room) leaders = leaders.sort(byRank).slice(0, limit + 1)
    }
    const nobody = sumsByKey()
    const people = new Map(PAGES.map((page) => [page, sumsByKey()]))
    const add = (page: string, rows: UsageRow[]): void => {
      for (const row of rows) (row.user ? people.get(page) : nobody)?.add([{ ...keyed(row.user, row), name: row.name }])
    }
    const yesterday = dayOf(this.ports.clock.now() - DAY_MS)
    const readers = await pMap(
      await this.#days(from, to),
      async (day) => {
        const { unmoved, read } = await day.open()
        // Only a recent day's rows can still move. The others are added up at once, so that many days fit in memory.
        if (day.day < yesterday) for (const [page, rows] of unmoved) add(page, rows.splice(0))
        return read
      },
      { concurrency: LARGE_READS_AT_ONCE },
    )
    await pMap(
      PAGES,
      async (page) => {
        for (const read of readers) add(page, await read(page))
        consider(people.get(page)?.rows ?? [], 2 * limit)
        people.delete(page)
      },
      { concurrency: LARGE_READS_AT_ONCE },
    )
    consider(nobody.rows, 0)
    const last = leaders.length > limit ? leaders[limit - 1] : undefined
    return { items: leaders.slice(0, limit), ...(last && { cursor: cursorAt(rankOf(last)) }) }
  }

  async rowsOf(userIds: string[]): Promise<(UsageRow & { day: string })[]> {
    await this.flush()
    const users = userIds.map(normalUserId)
    const found = []
    for (const day of await this.#days()) {
      const rows = (await Promise.all([...new Set(users.map(pageOf))].map((await day.open()).read))).flat()
      found.push(...mergeRows(rows.filter(({ user }) => users.includes(user))).map((row) => ({ day: day.day, ...row })))
    }
    return found.sort((a, b) => a.day.localeCompare(b.day) || tokensOf(b) - tokensOf(a))
  }

  async erase(userIds: string[]): Promise<void> {
    await this.flush()
    const users = [...new Set(userIds.map(normalUserId))]
    const at = this.ports.clock.now()
    await this.controls.update((stored) => withErased(stored, users, at))
    await pMap(await this.#days(), (day) => day.erase(users), { concurrency: LARGE_READS_AT_ONCE })
    await this.ports.storage.delete([at, at - DAY_MS].flatMap((time) => users.map((id) => spentKey(dayOf(time), id))))
    // A provider may keep large values apart, also those that were overwritten.
    await this.ports.storage.purge?.('usage/')
  }

  /** A day goes once all of it is older than the retention. */
  async cleanUp(retentionDays: number, signal?: AbortSignal): Promise<void> {
    const { storage, clock } = this.ports
    const firstKept = dayOf(Math.max(0, clock.now() - retentionDays * DAY_MS))
    for (const day of await this.#days(undefined, firstKept, signal))
      if (day.day < firstKept && !signal?.aborted) await day.delete()
    const today = SPENT + dayOf(clock.now())
    for await (const keys of keysUnder(storage, SPENT, 1000)) {
      const past = keys.filter((key) => key < today)
      await storage.delete(past)
      if (past.length < keys.length || signal?.aborted) return
    }
  }

  /** Those that have usage, once the batches have been added up. */
  async #days(from = '', to = '9', signal?: AbortSignal): Promise<UsageDay[]> {
    await this.#oneAtATime(async () => {
      for (const day of await this.#daysUnder(BATCHES)) await day.addBatches(signal)
    })
    return (await this.#daysUnder(DAYS)).filter(({ day }) => day >= from && day <= to)
  }

  async #daysUnder(prefix: string): Promise<UsageDay[]> {
    const days = new Set<string>()
    for await (const keys of keysUnder(this.ports.storage, prefix, 1000))
      for (const key of keys) days.add(key.split('/')[2] ?? '')
    return [...days].map((day) => new UsageDay(this.ports, this.controls, day))
  }
}
