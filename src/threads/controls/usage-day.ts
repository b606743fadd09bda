// One day's usage. A quiet day is a single item. When that item fills, its rows move to 256 pages, which people are
// spread over by the hash of their id, and it keeps their totals. So no item grows with the day, and one page finds a person.
import pMap from 'p-map'
import { assertFormat } from '../../record/logs/item-shelf'
import { keysUnder } from '../erase'
import { LARGE_READS_AT_ONCE } from '../paging'
import { personHash, wasErasedSince, type StoredControls } from './controls'
import { SharedItem, type SharedPorts } from './shared-item'
import { anonymous, mergeRows, withoutErased, withoutPeople, type UsageBatch, type UsageRow } from './usage-rows'

export const BATCHES = 'usage/batches/'
export const DAYS = 'usage/days/'
export const PAGES = Array.from({ length: 256 }, (_, page) => page.toString(16).padStart(2, '0'))
/** About 7,000 rows. */
const DAY_BYTES = 1024 * 1024
/** A move rewrites every page, so it takes as many batches as memory can well hold. */
const MOVE_BYTES = 24 * DAY_BYTES

/** By writer, the number of a batch. */
type Numbers = Record<string, number>

interface StoredDay {
  /** Those that are not in the pages. */
  rows: UsageRow[]
  /** The last batches that were added. One that is still there, or is written again, is not added twice. */
  upTo: Numbers
  /** How many moves have ended, and the totals by model of all that they moved. */
  moved?: { count: number; totals: UsageRow[] }
  /** A move has begun, of `rows` and of the batches up to these. Whoever finds it here finishes it. */
  moving?: Numbers
}

type PackedRow = [
  user: string,
  model: string,
  turns: number,
  input: number,
  cachedInput: number,
  output: number,
  version?: string | null,
  name?: string,
]

interface StoredPage {
  rows: PackedRow[]
  /** How many moves it has taken in. */
  moves: number
}

const pack = (row: UsageRow): PackedRow => [
  row.user,
  row.model,
  row.turns,
  row.inputTokens,
  row.cachedInputTokens,
  row.outputTokens,
  ...(row.name
    ? ([row.version ?? null, row.name] as const)
    : row.version === undefined
      ? ([] as const)
      : ([row.version] as const)),
]

function unpack([
  user,
  model,
  turns,
  inputTokens,
  cachedInputTokens,
  outputTokens,
  version,
  name,
]: PackedRow): UsageRow {
  return { user, name, model, version: version ?? undefined, turns, inputTokens, cachedInputTokens, outputTokens }
}

export const pageOf = (user: string): string => personHash(user).slice(0, 2)

const bytesIn = (rows: UsageRow[]): number =>
  rows.reduce((sum, { user, name = '', model, version = '' }) => sum + 100 + (user + name + model + version).length, 0)

export const batchKey = ({ day, writer, number }: UsageBatch): string =>
  `${BATCHES}${day}/${writer}/${String(number).padStart(10, '0')}`

function isWithin(numbers: Numbers, key: string): boolean {
  const [writer = '', number] = key.split('/').slice(-2)
  return Number(number) <= (numbers[writer] ?? 0)
}

export class UsageDay {
  readonly #item: SharedItem<StoredDay>

  constructor(
    private readonly ports: SharedPorts,
    private readonly controls: SharedItem<StoredControls>,
    readonly day: string,
  ) {
    this.#item = new SharedItem<StoredDay>(ports, DAYS + day, { rows: [], upTo: {} })
  }

  /** By model, and in part by user too. */
  async totals(): Promise<UsageRow[]> {
    const { rows, moved } = await this.#item.read()
    return [...rows, ...(moved?.totals ?? [])]
  }

  /** `read` gives all the rows of one page's people, less those that the caller has taken out of `unmoved`. */
  async open(): Promise<{ unmoved: Map<string, UsageRow[]>; read: (page: string) => Promise<UsageRow[]> }> {
    const { rows, moved } = await this.#item.read()
    const unmoved = new Map<string, UsageRow[]>(PAGES.map((page) => [page, []]))
    for (const row of rows) unmoved.get(pageOf(row.user))?.push(row)
    const read = async (page: string): Promise<UsageRow[]> => {
      const stored = moved && (await this.#page(page).read())
      // A later move has brought the others there too.
      const hasAll = stored && stored.moves > moved.count
      return [...(stored?.rows.map(unpack) ?? []), ...(hasAll ? [] : (unmoved.get(page) ?? []))]
    }
    return { unmoved, read }
  }

  /** Adds the batches that are there, and deletes them. Any number of instances may do so at once. */
  async addBatches(signal?: AbortSignal): Promise<void> {
    for (let done = false; !done && !signal?.aborted;) {
      // The day is read before its batches, so if another instance adds one meanwhile, the write here loses.
      const before = await this.#item.read()
      const { keys, batches, isAll } = await this.#readBatches(before)
      if ((before.moving || batches.length > 0) && !(await this.#add(before, batches))) continue
      await this.ports.storage.delete(keys)
      done = isAll
    }
  }

  async erase(users: string[]): Promise<void> {
    const leaves = (user: string): boolean => users.includes(user)
    let day = await this.#item.read()
    // A move that is under way could carry a name to its page after that page was cleared.
    while (day.moving || day.rows.some(({ user }) => leaves(user))) {
      if (day.moving) await this.addBatches()
      else await this.#item.replace({ ...day, rows: withoutPeople(day.rows, leaves) })
      day = await this.#item.read()
    }
    for (const page of day.moved ? new Set(users.map(pageOf)) : []) {
      await this.#page(page).update((stored) =>
        stored.rows.some(([user]) => leaves(user))
          ? { ...stored, rows: withoutPeople(stored.rows.map(unpack), leaves).map(pack) }
          : stored,
      )
    }
  }

  /** The day's own item goes last, since the rest is found through it. */
  async delete(): Promise<void> {
    const { storage } = this.ports
    for await (const keys of keysUnder(storage, this.#pageKey(''))) await storage.delete(keys)
    await storage.delete([DAYS + this.day])
  }

  /** Those of the move that has begun, or else as many as one move takes. `keys` include those that were added before. */
  async #readBatches(day: StoredDay): Promise<{ keys: string[]; batches: UsageBatch[]; isAll: boolean }> {
    const { storage } = this.ports
    const found = { keys: [] as string[], batches: [] as UsageBatch[] }
    let bytes = bytesIn(day.rows)
    for await (const listed of keysUnder(storage, `${BATCHES}${this.day}/`, 32)) {
      if (!day.moving && bytes > MOVE_BYTES && found.batches.length > 0) return { ...found, isAll: false }
      const keys = listed.filter((key) => !day.moving || isWithin(day.moving, key))
      found.keys.push(...keys)
      const unadded = keys.filter((key) => !isWithin(day.upTo, key))
      for (const { key, value } of await storage.read<UsageBatch & { format: number }>(unadded)) {
        if (!value) continue
        assertFormat(value, `The stored item ${key}`)
        found.batches.push(value)
        bytes += bytesIn(value.rows)
      }
    }
    return { ...found, isAll: !day.moving }
  }

  /** False if another instance changed the day first. */
  async #add(day: StoredDay, batches: UsageBatch[]): Promise<boolean> {
    const controls = await this.controls.read()
    const upTo = { ...(day.moving ?? day.upTo) }
    for (const { writer, number } of batches) upTo[writer] = Math.max(upTo[writer] ?? 0, number)
    const rows = mergeRows([...day.rows, ...batches.flatMap((batch) => withoutErased(batch, controls))])
    if (!day.moving) {
      if (bytesIn(rows) <= DAY_BYTES) return this.#item.replace({ ...day, rows, upTo })
      if (!(await this.#item.replace({ ...day, moving: upTo }))) return false
    }
    const { count = 0, totals = [] } = day.moved ?? {}
    await this.#fillPages(count + 1, day.rows, batches, controls)
    const moved = { count: count + 1, totals: withoutPeople([...totals, ...rows], () => true) }
    return this.#item.replace({ rows: [], upTo, moved })
  }

  /** Every page is written, so an instance that stalled in this move can change none once another has finished it. */
  async #fillPages(moves: number, rows: UsageRow[], batches: UsageBatch[], controls: StoredControls): Promise<void> {
    const added = new Map<string, UsageRow[]>(PAGES.map((page) => [page, []]))
    for (const batch of [{ rows, since: Infinity }, ...batches]) {
      const wasErased = wasErasedSince(controls, batch.since)
      // The page is chosen by the name, so that instances agree on it even if only one knows of an erasure.
      for (const row of batch.rows) added.get(pageOf(row.user))?.push(wasErased(row.user) ? anonymous(row) : row)
    }
    await pMap(
      [...added],
      ([page, more]) =>
        this.#page(page).update((stored) =>
          stored.moves >= moves ? stored : { moves, rows: mergeRows([...stored.rows.map(unpack), ...more]).map(pack) },
        ),
      { concurrency: LARGE_READS_AT_ONCE },
    )
  }

  #pageKey(page: string): string {
    return `usage/people/${this.day}/${page}`
  }

  #page(page: string): SharedItem<StoredPage> {
    return new SharedItem<StoredPage>(this.ports, this.#pageKey(page), { rows: [], moves: 0 })
  }
}
