// One conditional write of the head, carrying a batch of changes.
import type { StorageV2 } from '../../storage/contract'
import { StorageInputError, StorageServiceError } from '../../storage/errors'
import { ThreadError } from '../errors'
import { ownUserOf, type Head } from '../head'
import { INDEX_ENTRY, indexKey, timePlace, userPlace } from '../indexes/index-keys'
import { ItemShelf } from '../logs/item-shelf'
import { Items, NewItems } from '../logs/items'
import { jittered, type Clock, type Ids } from '../ports'
import type { Change, Draft, Thread } from '../thread'
import type { User } from '../views'
import type { HeadSnapshot, HeadStore } from './head-store'
import { assertInvariants } from './invariants'
import { tidy } from './tidy'

const ID_LENGTH = 8
const REMEMBERED_COMMITS = 16
const MAX_CONFLICTS = 60
/** Cleanup removes an item that was never linked after a day. */
const UNTIL_SWEPT_SECONDS = 36 * 3600

export interface QueuedChange {
  change: Change<unknown>
  /** While storage fails, the commit is tried again until this time. */
  giveUpAt: number
  resolve(committed: { value: unknown; thread: Thread }): void
  reject(error: unknown): void
}

export interface CommitPorts {
  heads: HeadStore
  shelf: ItemShelf
  clock: Clock
  ids: Ids
  onConflict?: (() => void) | undefined
}

type Outcomes = Map<QueuedChange, { value: unknown } | { error: unknown }>

/** From now on the owner's erasure finds the thread, and fences its first commit if that has not landed. */
export async function listBeforeFirstCommit(
  { storage, ids }: { storage: StorageV2; ids: Ids },
  threadId: string,
  owner: User | undefined,
): Promise<void> {
  if (!owner) return
  const places = new Set([owner.id, owner.aadObjectId].flatMap((id) => (id ? [userPlace(id)] : [])))
  const entries = [...places].map((place) => [indexKey(threadId, `${place}/${ids.next(ID_LENGTH)}`), INDEX_ENTRY])
  await storage.write(Object.fromEntries(entries), { ttl: UNTIL_SWEPT_SECONDS })
}

export class Commit {
  readonly #added: NewItems
  #failures = 0

  constructor(
    private readonly ports: CommitPorts,
    private readonly threadId: string,
    private batch: QueuedChange[],
  ) {
    this.#added = new NewItems(ports)
  }

  /** Settles every change of the batch. Never rejects. */
  async run(): Promise<void> {
    try {
      const { outcomes, head } = await this.#applyUntilStored()
      await this.#removeUnused(head)
      const thread = {
        id: this.threadId,
        head,
        items: new Items(this.ports.shelf, this.threadId, head.life.generation),
      }
      for (const [queued, outcome] of outcomes) {
        if ('error' in outcome) queued.reject(outcome.error)
        else queued.resolve({ value: outcome.value, thread })
      }
    } catch (error) {
      this.ports.heads.forget(this.threadId)
      for (const queued of this.batch) queued.reject(error)
    }
  }

  async #applyUntilStored(): Promise<{ outcomes: Outcomes; head: Head }> {
    let base = this.ports.heads.cached(this.threadId)
    let fresh = base === undefined
    for (let conflicts = 0; conflicts < MAX_CONFLICTS;) {
      const from = (base ??= await this.#retryForBatch(() => this.ports.heads.read(this.threadId)))
      const { outcomes, head, changed } = await this.#retryForBatch(() => this.#apply(from))
      if (changed) {
        await this.#retryForBatch(() => this.#writeItems(from, head))
        base = await this.#writeHead(from, head, conflicts++, !fresh && this.ports.heads.mayBeStale(from))
        if (!base) return { outcomes, head }
        this.ports.onConflict?.()
      } else if (fresh) {
        return { outcomes, head }
      } else {
        // A write proves that the cached head was current. Without one, only a read can.
        base = undefined
      }
      fresh = true
    }
    throw new StorageServiceError('thread_contended', 'Too many writers are changing this thread at once. Try again.')
  }

  async #apply(base: HeadSnapshot): Promise<{ outcomes: Outcomes; head: Head; changed: boolean }> {
    const { clock, ids, shelf } = this.ports
    const draftOf = (text: string): Draft => {
      const head = JSON.parse(text) as Head
      const items = new Items(shelf, this.threadId, head.life.generation, this.#added)
      return { id: this.threadId, head, items, now: clock.now(), ids }
    }
    const outcomes: Outcomes = new Map()
    let text = base.text
    this.#added.used = new Set()
    for (const queued of this.batch) {
      const draft = draftOf(text)
      const usedBefore = new Set(this.#added.used)
      try {
        const value = await queued.change(draft)
        text = JSON.stringify(draft.head)
        outcomes.set(queued, { value })
      } catch (error) {
        if (error instanceof StorageServiceError) throw error
        this.#added.used = usedBefore
        outcomes.set(queued, { error })
      }
    }

    const draft = draftOf(text)
    const { head } = draft
    const changed = text !== base.text
    if (changed) {
      const commitId = ids.next(ID_LENGTH)
      head.version.revision++
      head.version.commits = (head.version.commits + commitId).slice(-ID_LENGTH * REMEMBERED_COMMITS)
      await tidy(draft, base, commitId)
      assertInvariants(head)
    } else {
      this.#added.used = new Set()
    }
    return { outcomes, head, changed }
  }

  async #writeItems(base: HeadSnapshot, head: Head): Promise<void> {
    const { heads, shelf, clock, ids } = this.ports
    const texts = this.#added.unwritten()
    if (texts.size === 0) return
    if (!base.live) {
      // If the commit never lands, no head will lead cleanup or its owner's erasure to these items.
      const sweep = indexKey(this.threadId, `${timePlace('sweep', clock.now())}/${ids.next(ID_LENGTH)}`)
      await heads.storage.write({ [sweep]: INDEX_ENTRY })
      await listBeforeFirstCommit({ storage: heads.storage, ids }, this.threadId, ownUserOf(head.chat.conversation))
    }
    await shelf.write(texts)
    for (const path of texts.keys()) this.#added.written.add(path)
  }

  /** Gives nothing if the head was stored, and otherwise the head that won. */
  async #writeHead(
    base: HeadSnapshot,
    head: Head,
    conflicts: number,
    mayBeStale: boolean,
  ): Promise<HeadSnapshot | undefined> {
    const { heads, clock, ids } = this.ports
    let attempts = 0
    const beside = mayBeStale ? heads.read(this.threadId).catch(() => base) : base
    // The very same write is repeated after a failure, so at most one of the attempts can land.
    const winner = await this.#retryForBatch(async () => {
      attempts++
      if (await heads.replace(this.threadId, base, head)) return undefined
      // Any head after `base` shows whether this write has landed, because it can land on no other.
      const found = await beside
      if (found.version !== base.version) return found
      if (conflicts > 0) await clock.sleep(jittered(ids, Math.min(8 * 2 ** conflicts, 400)))
      return heads.read(this.threadId)
    })
    if (!winner) return undefined

    const { revision, commits } = (JSON.parse(winner.text) as Head).version
    const later = revision - head.version.revision
    if (later >= REMEMBERED_COMMITS && attempts > 1) {
      throw new StorageServiceError('outcome_unknown', 'The answer to a commit was lost, and it may have been made.')
    }
    const upToOurs = commits.slice(0, Math.max(0, commits.length - later * ID_LENGTH))
    return later >= 0 && upToOurs.endsWith(head.version.commits.slice(-ID_LENGTH)) ? undefined : winner
  }

  async #retryForBatch<T>(call: () => Promise<T>): Promise<T> {
    const { clock, ids } = this.ports
    for (;;) {
      try {
        return await call()
      } catch (error) {
        if (error instanceof StorageInputError || error instanceof ThreadError) throw error
        const pause = jittered(ids, Math.min(100 * 2 ** this.#failures++, 3000))
        const waits = ({ giveUpAt }: QueuedChange): boolean => clock.now() + pause < giveUpAt
        const [patient, others] = [this.batch.filter(waits), this.batch.filter((queued) => !waits(queued))]
        for (const queued of others) queued.reject(error)
        this.batch = patient
        if (patient.length === 0) throw error
        await clock.sleep(pause)
      }
    }
  }

  /** Removes discarded items, and those of attempts that lost, so that their content cannot outlive an erasure. */
  async #removeUnused(head: Head): Promise<void> {
    const { written, used, discarded } = this.#added
    const isLinked = (path: string): boolean => JSON.stringify(head).includes(`"item":"${path.split('/').at(-1)}"`)
    const unused = [
      ...[...written].filter((path) => !used.has(path)),
      ...[...discarded].filter((path) => !isLinked(path)),
    ]
    // Cleanup finds whatever this misses.
    if (unused.length > 0) await this.ports.shelf.remove(unused).catch(() => undefined)
  }
}
