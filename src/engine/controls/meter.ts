// Counts the tokens that this instance spends, and says when a budget is used up.
import { LRUCache } from 'lru-cache'
import pLimit from 'p-limit'
import type { Agent } from '../../agent/agent'
import type { Records } from '../../record/commits/records'
import type { ActiveTurn } from '../../record/head'
import { normalUserId } from '../../record/names'
import type { Usage, User } from '../../record/views'
import { appSpentKeys, dayOf, spentKey, type Spent, type StoredControls } from '../../threads/controls/controls'
import { SharedItem } from '../../threads/controls/shared-item'
import { UsageLog } from '../../threads/controls/usage-log'
import { tokensOf, withoutErased, type UsageBatch, type UsageRow } from '../../threads/controls/usage-rows'

const REMEMBERED_WRITERS = 40
const BATCH_ROWS = 2000
const WRITES_AT_ONCE = 32

/** Who a turn's tokens count against. Their Entra object id is the same in every channel. */
export const payerOf = (user: User | undefined): string => normalUserId(user?.aadObjectId ?? user?.id ?? '')

const tokensIn = (rows: UsageRow[]): number => rows.reduce((sum, row) => sum + tokensOf(row), 0)
const spentOn = (day: string, spent: Spent | undefined): number => (spent?.day === day ? spent.tokens : 0)

/** Tokens of a day that has passed no longer count against anything. */
function plus(spent: Spent | undefined, { day, writer, number }: UsageBatch, tokens: number): Spent {
  const id = `${writer}/${number}`
  if (spent && (spent.day > day || spent.batches?.includes(id))) return spent
  // A writer repeats only its latest batch.
  const others = spent?.batches?.filter((other) => !other.startsWith(`${writer}/`)) ?? []
  return { day, tokens: spentOn(day, spent) + tokens, batches: [...others, id].slice(-REMEMBERED_WRITERS) }
}

interface Unwritten extends UsageBatch {
  /** Whose totals have taken it in: each person's, and under an empty name the app's. */
  counted: Set<string>
}

export class Meter {
  readonly log: UsageLog
  readonly #totals = new LRUCache<string, SharedItem<Spent>>({ max: 5000 })
  readonly #unwritten = new Set<Unwritten>()
  readonly #oneAtATime = pLimit(1)
  #open: Unwritten | undefined
  #writer: string | undefined
  #batches = 0

  constructor(
    private readonly records: Records,
    private readonly controls: SharedItem<StoredControls>,
    private readonly budget: NonNullable<Agent['budget']> = {},
  ) {
    this.log = new UsageLog(records, controls, () => this.flush())
  }

  /** Counts one call of the model. */
  count(
    { input: { user }, startedAt }: ActiveTurn,
    model: string,
    usage: Usage,
    beginsTurn: boolean,
    version?: string,
  ): void {
    const { inputTokens, outputTokens, cachedInputTokens = 0 } = usage
    const day = this.#today
    if (this.#open?.day !== day || this.#open.rows.length >= BATCH_ROWS) {
      const writer = (this.#writer ??= this.records.ids.next(16))
      this.#open = { writer, number: ++this.#batches, day, since: startedAt, rows: [], counted: new Set() }
      this.#unwritten.add(this.#open)
    }
    // An erasure does not break off a call of the model, which is then counted after it.
    this.#open.since = Math.min(this.#open.since, startedAt)
    const { rows } = this.#open
    rows.push({
      user: payerOf(user),
      name: user?.name?.slice(0, 100).toWellFormed(),
      model,
      version,
      turns: Number(beginsTurn),
      inputTokens,
      cachedInputTokens,
      outputTokens,
    })
  }

  /** Begins the read that `left` needs. */
  prepare(user: User | undefined): void {
    for (const total of [this.#spentBy(user, this.#today), ...this.#spentByApp(this.#today)])
      total?.current().catch(() => undefined)
  }

  /** The tokens that are left of today's budgets. Infinity where there is none. */
  async left(user: User | undefined): Promise<{ person: number; app: number }> {
    const { tokensPerDay = Infinity, tokensPerUserPerDay = Infinity } = this.budget
    const day = this.#today
    const uncounted = (payer: string): UsageRow[] =>
      [...this.#unwritten].flatMap((batch) => (batch.day === day && !batch.counted.has(payer) ? batch.rows : []))

    const [own, ...parts] = await Promise.all([
      this.#spentBy(user, day)?.current(),
      ...this.#spentByApp(day).map((part) => part.current()),
    ])
    const ownRows = own && uncounted(payerOf(user)).filter((row) => row.user === payerOf(user))
    const byApp = [...parts, this.controls.last?.spent].reduce((sum, part) => sum + spentOn(day, part), 0)
    return {
      person: ownRows ? tokensPerUserPerDay - spentOn(day, own) - tokensIn(ownRows) : Infinity,
      app: parts.length > 0 ? tokensPerDay - byApp - tokensIn(uncounted('')) : Infinity,
    }
  }

  /** Writes what has been counted. Whatever it could not write is kept for the next time. */
  flush(): Promise<void> {
    return this.#oneAtATime(async () => {
      this.#open = undefined
      for (const batch of [...this.#unwritten]) {
        await this.#write(batch)
        this.#unwritten.delete(batch)
      }
    })
  }

  async #write({ counted, ...batch }: Unwritten): Promise<void> {
    const { day } = batch
    const rows = withoutErased(batch, await this.controls.current())
    const tokensBy = new Map([['', tokensIn(rows)]])
    for (const row of rows) if (row.user) tokensBy.set(row.user, (tokensBy.get(row.user) ?? 0) + tokensOf(row))
    const parts = this.#spentByApp(day)
    const ownPart = parts[parseInt(batch.writer.slice(-2), 16) % parts.length]
    const limit = pLimit(WRITES_AT_ONCE)
    const counts = await Promise.allSettled(
      [...tokensBy].map(async ([payer, tokens]) => {
        const total = payer ? this.#spentBy({ id: payer }, day) : ownPart
        if (total && !counted.has(payer)) await limit(() => total.update((spent) => plus(spent, batch, tokens)))
        counted.add(payer)
      }),
    )
    for (const count of counts) if (count.status === 'rejected') throw count.reason
    await this.log.write({ ...batch, rows })
  }

  #spentBy(user: User | undefined, day: string): SharedItem<Spent> | undefined {
    if (!user || this.budget.tokensPerUserPerDay === undefined) return undefined
    return this.#total(spentKey(day, payerOf(user)), day)
  }

  #spentByApp(day: string): SharedItem<Spent>[] {
    return this.budget.tokensPerDay === undefined ? [] : appSpentKeys(day).map((key) => this.#total(key, day))
  }

  #total(key: string, day: string): SharedItem<Spent> {
    const total = this.#totals.get(key) ?? new SharedItem<Spent>(this.records, key, { day, tokens: 0 })
    this.#totals.set(key, total)
    return total
  }

  get #today(): string {
    return dayOf(this.records.clock.now())
  }
}
