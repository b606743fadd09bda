import { wasErasedSince, type StoredControls } from './controls'

interface UsageCounts {
  turns: number
  inputTokens: number
  cachedInputTokens: number
  outputTokens: number
  /** The user's, if these are one user's and their channel gave one. */
  name?: string
}

export interface UsageRow extends UsageCounts {
  /** Empty for turns that had no user, and for people who have been erased. */
  user: string
  model: string
  /** The agent's. */
  version?: string
}

/** The usage of one day, user, model or version. */
export type UsageSum = UsageCounts & { key: string }

export interface UsageBatch {
  /** A writer writes its batches in the order of their numbers, each once the one before it stands. */
  writer: string
  number: number
  day: string
  /** When the earliest of its turns began. Whoever has been erased since is not named. */
  since: number
  rows: UsageRow[]
}

export const tokensOf = ({ inputTokens, outputTokens }: UsageCounts): number => inputTokens + outputTokens

/** Adds up the rows that have the same key, as they come. */
export class Sums<Row extends UsageCounts> {
  readonly #sums = new Map<string, Row>()

  constructor(private readonly keyOf: (row: Row) => string) {}

  add(rows: Row[]): this {
    for (const row of rows) {
      const key = this.keyOf(row)
      const sum = this.#sums.get(key)
      if (!sum) this.#sums.set(key, { ...row })
      else {
        for (const field of ['turns', 'inputTokens', 'cachedInputTokens', 'outputTokens'] as const)
          sum[field] += row[field]
        if (row.name) sum.name = row.name
      }
    }
    return this
  }

  get rows(): Row[] {
    return [...this.#sums.values()]
  }
}

export const mergeRows = (rows: UsageRow[]): UsageRow[] =>
  new Sums<UsageRow>(
    ({ user, model, version = '' }) => `${model.length} ${version.length} ${model}${version}${user}`,
  ).add(rows).rows

export const anonymous = ({ name: _name, ...row }: UsageRow): UsageRow => ({ ...row, user: '' })

/** The tokens were spent all the same, so they stay in the totals by day and model. */
export function withoutPeople(rows: UsageRow[], leaves: (user: string) => boolean): UsageRow[] {
  return mergeRows(rows.map((row) => (leaves(row.user) ? anonymous(row) : row)))
}

export function withoutErased({ rows, since }: UsageBatch, controls: StoredControls): UsageRow[] {
  return withoutPeople(rows, wasErasedSince(controls, since))
}
