// Counts the tokens that this instance spends, and says when a budget is used up.
import { LRUCache } from 'lru-cache'
import type { Agent } from '../../agent/agent'
import { Records } from '../../record/commits/records'
import { normalUserId } from '../../record/names'
import type { Usage, User } from '../../record/views'
import { dayOf, spentKey, type Spent, type StoredControls } from '../../threads/controls/controls'
import { SharedItem } from '../../threads/controls/shared-item'
import { mergeRows, UsageLog, withoutErased, type UsageBatch, type UsageRow } from '../../threads/controls/usage-log'

/** Who a turn's tokens count against. Their Entra object id is the same in every channel. */
const payerOf = (user: User | undefined): string => normalUserId(user?.aadObjectId ?? user?.id ?? '')

const tokensIn = (rows: UsageRow[]): number => rows.reduce((sum, row) => sum + row.inputTokens + row.outputTokens, 0)
const spentOn = (day: string, spent: Spent | undefined): number => (spent?.day === day ? spent.tokens : 0)

/** Tokens of a day that has passed no longer count against anything. */
function plus(spent: Spent | undefined, { day, tokens }: Spent): Spent {
  return spent && spent.day > day ? spent : { day, tokens: spentOn(day, spent) + tokens }
}

interface Unwritten extends UsageBatch {
  id: string
  /** Whose totals have taken it in: each person's, and under an empty name the app's. */
  counted: Set<string>
}

export class Meter {
  readonly log: UsageLog
  readonly #people = new LRUCache<string, SharedItem<Spent>>({ max: 5000 })
  #unwritten: Unwritten[] = []
  #open: Unwritten | undefined
  #writing: Promise<void> = Promise.resolve()

  constructor(
    private readonly records: Records,
    private readonly controls: SharedItem<StoredControls>,
    private readonly budget: NonNullable<Agent['budget']> = {},
  ) {
    this.log = new UsageLog(records, controls)
  }

  /** One answered call of the model. */
  count(user: User | undefined, model: string, usage: Usage, beginsTurn: boolean): void {
    const { inputTokens, outputTokens, cachedInputTokens = 0 } = usage
    const since = this.records.clock.now()
    const day = dayOf(since)
    if (this.#open?.day !== day) {
      this.#open = { id: this.records.ids.next(16), day, since, rows: [], counted: new Set() }
      this.#unwritten.push(this.#open)
    }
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

  async #write({ id, counted, ...batch }: Unwritten): Promise<void> {
    const { day, since } = batch
    const rows = withoutErased(batch, await this.controls.current())
    const once = async (payer: string, count: () => Promise<unknown> | undefined): Promise<void> => {
      if (!counted.has(payer)) await count()
      counted.add(payer)
    }
    if (this.budget.tokensPerDay !== undefined) {
      const add = { day, tokens: tokensIn(rows) }
      await once('', () => this.controls.update((stored) => ({ ...stored, spent: plus(stored.spent, add) })))
    }
    const payers = this.budget.tokensPerUserPerDay === undefined ? [] : [...new Set(rows.map(({ user }) => user))]
    const counts = await Promise.allSettled(
      payers.filter(Boolean).map((payer) => {
        const add = { day, tokens: tokensIn(rows.filter(({ user }) => user === payer)) }
        return once(payer, () => this.#spentBy({ id: payer }, day)?.update((spent) => plus(spent, add)))
      }),
    )
    for (const count of counts) if (count.status === 'rejected') throw count.reason
    await this.log.write(id, { day, since, rows })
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
