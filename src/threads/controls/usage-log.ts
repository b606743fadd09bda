// Each instance writes its usage in batches, which are later added up into one item for each day.
import { FORMAT } from '../../record/head'
import { normalUserId } from '../../record/names'
import type { Clock } from '../../record/ports'
import type { StorageV2 } from '../../storage/contract'
import { keysUnder } from '../erase'
import { dayOf, personHash, SPENT, spentKey, wasErasedSince, type StoredControls } from './controls'
import { SharedItem } from './shared-item'

const BATCHES = 'usage/batches/'
const DAYS = 'usage/days/'
/** Longer than a batch waits for the cleanup that adds it up. */
const ERASED_MS = 2 * 86_400_000

export interface UsageCounts {
  turns: number
  inputTokens: number
  cachedInputTokens: number
  outputTokens: number
}

export interface UsageRow extends UsageCounts {
  /** Empty for turns that had no user, and for people who have been erased. */
  user: string
  model: string
}

export interface UsageBatch {
  /** A writer writes its batches in the order of their numbers, each once the one before it stands. */
  writer: string
  number: number
  day: string
  /** When the earliest of its turns began. Whoever has been erased since is not named. */
  since: number
  rows: UsageRow[]
}

export interface UsageQuery {
  from: string
  to: string
  by: 'day' | 'user' | 'model'
}

interface Day {
  rows: UsageRow[]
  /** By writer, the number of the last batch that was added. One that is still there, or is written again, is not. */
  upTo: Record<string, number>
}

function addUp<Row extends UsageCounts>(rows: Row[], keyOf: (row: Row) => string): Row[] {
  const sums = new Map<string, Row>()
  for (const row of rows) {
    const sum = sums.get(keyOf(row))
    if (!sum) sums.set(keyOf(row), { ...row })
    else
      for (const field of ['turns', 'inputTokens', 'cachedInputTokens', 'outputTokens'] as const)
        sum[field] += row[field]
  }
  return [...sums.values()]
}

export const mergeRows = (rows: UsageRow[]): UsageRow[] =>
  addUp(rows, ({ user, model }) => JSON.stringify([user, model]))

const isAmong = (userIds: string[], user: string): boolean => userIds.some((id) => normalUserId(id) === user)

/** The tokens were spent all the same, so they stay in the totals by day and model. */
function withoutPeople(rows: UsageRow[], leaves: (user: string) => boolean): UsageRow[] {
  return mergeRows(rows.map((row) => (leaves(row.user) ? { ...row, user: '' } : row)))
}

export function withoutErased({ rows, since }: UsageBatch, controls: StoredControls): UsageRow[] {
  return withoutPeople(rows, (user) => wasErasedSince(controls, user, since))
}

export class UsageLog {
  constructor(
    private readonly ports: { storage: StorageV2; clock: Clock },
    private readonly controls: SharedItem<StoredControls>,
  ) {}

  /** Harmless to repeat. */
  async write(batch: UsageBatch): Promise<void> {
    const key = `${BATCHES}${batch.day}/${batch.writer}/${String(batch.number).padStart(10, '0')}`
    await this.ports.storage.write({ [key]: { format: FORMAT, ...batch } })
  }

  /** Days in order, and users and models with the most tokens first. */
  async report({ from, to, by }: UsageQuery): Promise<(UsageCounts & { key: string })[]> {
    await this.#addUpBatches()
    let sums: (UsageCounts & { key: string })[] = []
    for await (const day of this.#days()) {
      if (day < from || day > to) continue
      const { rows } = await this.#day(day).read()
      const keyed = rows.map(({ user, model, ...counts }) => ({ key: { day, user, model }[by], ...counts }))
      sums = addUp([...sums, ...keyed], ({ key }) => key)
    }
    const tokens = ({ inputTokens, outputTokens }: UsageCounts): number => inputTokens + outputTokens
    return sums.sort((a, b) => (by === 'day' ? a.key.localeCompare(b.key) : tokens(b) - tokens(a)))
  }

  async cleanUp(signal: AbortSignal): Promise<void> {
    await this.#addUpBatches(signal)
    const today = SPENT + dayOf(this.ports.clock.now())
    for await (const keys of keysUnder(this.ports.storage, SPENT)) {
      const past = keys.filter((key) => key < today)
      await this.ports.storage.delete(past)
      if (past.length < keys.length || signal.aborted) return
    }
  }

  async #addUpBatches(signal?: AbortSignal): Promise<void> {
    for await (const keys of keysUnder(this.ports.storage, BATCHES)) {
      const dayOfKey = (key: string): string => key.slice(BATCHES.length).split('/')[0] ?? ''
      for (const day of new Set(keys.map(dayOfKey))) {
        if (signal?.aborted) return
        await this.#addUp(
          day,
          keys.filter((key) => dayOfKey(key) === day),
        )
      }
    }
  }

  async rowsOf(userIds: string[]): Promise<(UsageRow & { day: string })[]> {
    await this.#addUpBatches()
    const found = []
    for await (const day of this.#days()) {
      const { rows } = await this.#day(day).read()
      found.push(...rows.filter(({ user }) => isAmong(userIds, user)).map((row) => ({ day, ...row })))
    }
    return found
  }

  async erase(userIds: string[]): Promise<void> {
    const at = this.ports.clock.now()
    await this.controls.update(({ erased = [], ...rest }) => ({
      ...rest,
      erased: [
        ...erased.filter((one) => one.at > at - ERASED_MS),
        ...userIds.map((id) => ({ person: personHash(id), at })),
      ],
    }))
    for (const day of new Set((await this.rowsOf(userIds)).map((row) => row.day))) {
      await this.#day(day).update((stored) => ({
        ...stored,
        rows: withoutPeople(stored.rows, (user) => isAmong(userIds, user)),
      }))
    }
    await this.ports.storage.delete([
      ...new Set([at, at - 86_400_000].flatMap((time) => userIds.map((id) => spentKey(dayOf(time), id)))),
    ])
  }

  /** The day is read before its batches, so if another instance adds one meanwhile, this write loses. */
  async #addUp(day: string, keys: string[]): Promise<void> {
    const { storage } = this.ports
    const item = this.#day(day)
    const before = await item.read()
    const batches = [...(await storage.read<UsageBatch>(keys))]
      .flatMap(({ value }) => value ?? [])
      .filter(({ writer, number }) => number > (before.upTo[writer] ?? 0))
    if (batches.length === 0) return void (await storage.delete(keys))
    const controls = await this.controls.read()
    const rows = mergeRows([...before.rows, ...batches.flatMap((batch) => withoutErased(batch, controls))])
    const upTo = { ...before.upTo }
    for (const { writer, number } of batches) upTo[writer] = Math.max(upTo[writer] ?? 0, number)
    if (await item.replace({ rows, upTo })) await storage.delete(keys)
    else await this.#addUp(day, keys)
  }

  #day(day: string): SharedItem<Day> {
    return new SharedItem<Day>(this.ports, DAYS + day, { rows: [], upTo: {} })
  }

  async *#days(): AsyncGenerator<string> {
    for await (const keys of keysUnder(this.ports.storage, DAYS)) yield* keys.map((key) => key.slice(DAYS.length))
  }
}
