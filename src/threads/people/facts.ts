// A person's remembered facts. They are one item, changed by conditional writes, so the limit holds across chats.
import { TurnkeepError } from '../../errors'
import type { StorageV2 } from '../../storage/contract'

export const MAX_FACTS = 50
export const MAX_FACT_LENGTH = 300
/** A write is refused only because another has succeeded, so this many writers at once all get through. */
const MAX_ATTEMPTS = 2 * MAX_FACTS

export interface Fact {
  /** Never used again, so a deletion that is repeated cannot hit another fact. */
  id: number
  fact: string
  savedAt: string
  /** The conversation that it came from. */
  threadId: string
  /** Outside text was before the model when it was saved. */
  afterOutsideText?: true
}

interface Stored {
  lastId: number
  facts: Fact[]
}

export class Facts {
  readonly #key: string

  constructor(
    private readonly storage: StorageV2,
    folder: string,
  ) {
    this.#key = `${folder}memory`
  }

  async list(): Promise<Fact[]> {
    return (await this.storage.read<Stored>([this.#key])).value(this.#key)?.facts ?? []
  }

  /** Gives nothing if the memory is full. A fact that is there already is not saved again, so a repeat is safe. */
  async add(fact: Omit<Fact, 'id'>): Promise<Fact | undefined> {
    const isSame = (other: Fact): boolean => other.fact.toLowerCase() === fact.fact.toLowerCase()
    const { after } = await this.#change(({ lastId, facts }) => {
      if (facts.some(isSame) || facts.length >= MAX_FACTS) return undefined
      return { lastId: lastId + 1, facts: [...facts, { id: lastId + 1, ...fact }] }
    })
    return after.find(isSame)
  }

  /** Gives the ids of the facts that it has deleted. */
  async remove(ids: number[] | 'all'): Promise<number[]> {
    const leaves = ({ id }: Fact): boolean => ids === 'all' || ids.includes(id)
    const { before } = await this.#change(({ lastId, facts }) =>
      facts.some(leaves) ? { lastId, facts: facts.filter((fact) => !leaves(fact)) } : undefined,
    )
    return before.filter(leaves).map(({ id }) => id)
  }

  async #change(change: (stored: Stored) => Stored | undefined): Promise<{ before: Fact[]; after: Fact[] }> {
    const key = this.#key
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const { value = { lastId: 0, facts: [] }, version } = (await this.storage.read<Stored>([key])).get(key)
      const changed = change(value)
      if (!changed) return { before: value.facts, after: value.facts }
      const condition = version === undefined ? ({ mode: 'createOnly' } as const) : { expectedVersion: version }
      const { status } = (await this.storage.write({ [key]: changed }, condition)).get(key)
      if (status === 'succeeded') return { before: value.facts, after: changed.facts }
    }
    throw new TurnkeepError('memory_busy', 'The memory was not changed, because too many chats are writing to it.')
  }
}
