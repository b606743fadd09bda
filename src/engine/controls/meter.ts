// Counts the tokens that this instance spends, and says when a budget is used up.
import { LRUCache } from 'lru-cache'
import type { Agent } from '../../agent/agent'
import type { Records } from '../../record/commits/records'
import type { ActiveTurn } from '../../record/head'
import { normalUserId } from '../../record/names'
import type { Usage, User } from '../../record/views'
import { dayOf, spentKey, type Spent, type StoredControls } from '../../threads/controls/controls'
import { SharedItem } from '../../threads/controls/shared-item'
import { mergeRows, UsageLog, withoutErased, type UsageBatch, type UsageRow } from '../../threads/controls/usage-log'

const REMEMBERED_WRITERS = 40

/** Who a turn's tokens count against. Their Entra object id is the same in every channel. */
const payerOf = (user: User | undefined): string => normalUserId(user?.aadObjectId ?? user?.id ?? '')

const tokensIn = (rows: UsageRow[]): number => rows.reduce((sum, row) => sum + row.inputTokens + row.outputTokens, 0)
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
  readonly #people = new LRUCache<string, SharedItem<Spent>>({ max: 5000 })
  #unwritten: Unwritten[] = []
  #open: Unwritten | undefined
  #writer: string | undefined
  #batches = 0
  #writing: Promise<void> = Promise.resolve()

  constructor(
    private readonly records: Records,
    private readonly controls: SharedItem<StoredControls>,
    private readonly budget: NonNullable<Agent['budget']> = {},
  ) {
    this.log = new UsageLog(records, controls)
  }

  /** One answered call of the model. */
  count({ input: { user }, startedAt }: ActiveTurn, model: string, usage: Usage, beginsTurn: boolean): void {
    const { inputTokens, outputTokens, cachedInputTokens = 0 } = usage
    const day = this.#today
    if (this.#open?.day !== day) {
      const writer = (this.#writer ??= this.records.ids.next(16))
      this.#open = { writer, number: ++this.#batches, day, since: startedAt, rows: [], counted: new Set() }
      this.#unwritten.push(this.#open)
    }
    // An erasure does not break off a call of the model, which is then counted after it.
    this.#open.since = Math.min(this.#open.since, startedAt)
    const { rows } = this.#open
    rows.push({ user: payerOf(user), model, turns: Number(beginsTurn), inputTokens, cachedInputTokens, outputTokens })
    if (rows.length % 1000 === 0) this.#open.rows = mergeRows(rows)
  }

  /** Begins the read that `exhausted` needs. */
  prepare(user: User | undefined): void {
    this.#spentBy(user, this.#today)
      ?.current()
      .catch(() => undefined)
  }

  /** Whose budget for today is used up, if one is. */
  async exhausted(user: User | undefined): Promise<'person' | 'app' | undefined> {
    const { tokensPerDay = Infinity, tokensPerUserPerDay = Infinity } = this.budget
    const day = this.#today
    const uncounted = (payer: string): UsageRow[] =>
      this.#unwritten.flatMap((batch) => (batch.day === day && !batch.counted.has(payer) ? batch.rows : []))

    const own = await this.#spentBy(user, this.#today)?.current()
    const ownRows = own && uncounted(payerOf(user)).filter((row) => row.user === payerOf(user))
    if (ownRows && spentOn(day, own) + tokensIn(ownRows) >= tokensPerUserPerDay) return 'person'
    if (tokensPerDay === Infinity) return undefined
    return spentOn(day, this.controls.last?.spent) + tokensIn(uncounted('')) >= tokensPerDay ? 'app' : undefined
  }

  /** Writes what has been counted. Whatever it could not write is kept for the next time. */
  flush(): Promise<void> {
    const writing = this.#writing.then(async () => {
      this.#open = undefined
      for (const batch of [...this.#unwritten]) {
        await this.#write(batch)
        this.#unwritten = this.#unwritten.filter((other) => other !== batch)
      }
    })
    this.#writing = writing.catch(() => undefined)
    return writing
  }

  async #write({ counted, ...batch }: Unwritten): Promise<void> {
    const { day } = batch
    const rows = withoutErased(batch, await this.controls.current())
    const once = async (payer: string, count: () => Promise<unknown> | undefined): Promise<void> => {
      if (!counted.has(payer)) await count()
      counted.add(payer)
    }
    if (this.budget.tokensPerDay !== undefined) {
      const tokens = tokensIn(rows)
      await once('', () => this.controls.update((stored) => ({ ...stored, spent: plus(stored.spent, batch, tokens) })))
    }
    const payers = this.budget.tokensPerUserPerDay === undefined ? [] : [...new Set(rows.map(({ user }) => user))]
    const counts = await Promise.allSettled(
      payers.filter(Boolean).map((payer) => {
        const tokens = tokensIn(rows.filter(({ user }) => user === payer))
        return once(payer, () => this.#spentBy({ id: payer }, day)?.update((spent) => plus(spent, batch, tokens)))
      }),
    )
    for (const count of counts) if (count.status === 'rejected') throw count.reason
    await this.log.write({ ...batch, rows })
  }

  #spentBy(user: User | undefined, day: string): SharedItem<Spent> | undefined {
    if (!user || this.budget.tokensPerUserPerDay === undefined) return undefined
    const key = spentKey(day, payerOf(user))
    if (!this.#people.has(key)) this.#people.set(key, new SharedItem(this.records, key, { day, tokens: 0 }))
    return this.#people.get(key)
  }

  get #today(): string {
    return dayOf(this.records.clock.now())
  }
}
