import { LRUCache } from 'lru-cache'
import { UNEXPLAINED } from '../../storage/call-input'
import type { StorageV2 } from '../../storage/contract'
import { openHead, storedHead, type StoredHead } from '../format/stored-head'
import { emptyHead, exists, type Head } from '../head'
import { headKey } from '../names'
import type { Clock } from '../ports'

const CACHE_LENGTH = 6 * 1024 * 1024
/** For this long after it has met another instance's commit, an instance expects its copies to be stale. */
const SHARED_MS = 3_600_000

export interface HeadSnapshot {
  text: string
  /** Absent if nothing is stored. */
  version: string | undefined
  accepted: number
  live: boolean
  leasedUntil: number
}

/** Reads and conditionally writes heads. It remembers the last one seen, so that a commit can start without a read. */
export class HeadStore {
  readonly #cache = new LRUCache<string, HeadSnapshot>({
    maxSize: CACHE_LENGTH,
    sizeCalculation: ({ text }) => text.length + 200,
  })
  readonly #startedAt: number
  #sharedUntil = 0

  constructor(
    readonly storage: StorageV2,
    private readonly clock: Clock,
  ) {
    this.#startedAt = clock.now()
  }

  cached(threadId: string): HeadSnapshot | undefined {
    return this.#cache.get(threadId)
  }

  /** An instance that is alone, or that is in the middle of a turn, has no reason to doubt its copy. */
  mayBeStale({ leasedUntil }: HeadSnapshot): boolean {
    const now = this.clock.now()
    return now < this.#sharedUntil && leasedUntil <= now
  }

  forget(threadId: string): void {
    this.#cache.delete(threadId)
  }

  async read(threadId: string): Promise<HeadSnapshot> {
    const key = headKey(threadId)
    const known = this.#cache.peek(threadId)
    const { value, version } = (await this.storage.read<StoredHead>([key])).get(key)
    const head = value ? openHead(value, `Thread ${JSON.stringify(threadId)}`) : emptyHead(this.clock.now())
    const snapshot = snapshotOf(head, value && version)
    if (!known && value && head.life.activeAt > this.#startedAt) this.#sharedUntil = this.clock.now() + SHARED_MS
    // A commit that ended during the read has left a newer head.
    if (this.#cache.peek(threadId) === known) this.#remember(threadId, snapshot)
    return snapshot
  }

  /** Gives false if the stored head is no longer `base`. */
  async replace(threadId: string, base: HeadSnapshot, head: Head): Promise<boolean> {
    const key = headKey(threadId)
    const replacing = { mode: 'replace', expectedVersion: base.version, [UNEXPLAINED]: true } as const
    const results = await this.storage.write(
      { [key]: storedHead(head) },
      base.version === undefined ? { mode: 'createOnly' } : replacing,
    )
    const { status, version } = results.get(key)
    if (status === 'succeeded') this.#remember(threadId, snapshotOf(head, version))
    else this.#sharedUntil = this.clock.now() + SHARED_MS
    return status === 'succeeded'
  }

  #remember(threadId: string, snapshot: HeadSnapshot): void {
    if (snapshot.version === undefined) this.forget(threadId)
    else this.#cache.set(threadId, snapshot)
  }
}

function snapshotOf(head: Head, version: string | undefined): HeadSnapshot {
  return {
    text: JSON.stringify(head),
    version,
    accepted: head.inbox.accepted,
    live: exists(head),
    leasedUntil: head.work.lease?.until ?? 0,
  }
}
