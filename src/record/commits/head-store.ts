import { LRUCache } from 'lru-cache'
import type { StorageV2 } from '../../storage/contract'
import { openHead, storedHead, type StoredHead } from '../format/stored-head'
import { emptyHead, exists, type Head } from '../head'
import { headKey } from '../names'
import type { Clock } from '../ports'

const CACHE_LENGTH = 6 * 1024 * 1024

export interface HeadSnapshot {
  text: string
  /** Absent if nothing is stored. */
  version: string | undefined
  accepted: number
  live: boolean
}

/** Reads and conditionally writes heads. It remembers the last one seen, so that a commit can start without a read. */
export class HeadStore {
  readonly #cache = new LRUCache<string, HeadSnapshot>({
    maxSize: CACHE_LENGTH,
    sizeCalculation: ({ text }) => text.length + 200,
  })

  constructor(
    readonly storage: StorageV2,
    private readonly clock: Clock,
  ) {}

  cached(threadId: string): HeadSnapshot | undefined {
    return this.#cache.get(threadId)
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
    // A commit that ended during the read has left a newer head.
    if (this.#cache.peek(threadId) === known) this.#remember(threadId, snapshot)
    return snapshot
  }

  /** False if the stored head is no longer `base`. */
  async replace(threadId: string, base: HeadSnapshot, head: Head): Promise<boolean> {
    const key = headKey(threadId)
    const results = await this.storage.write(
      { [key]: storedHead(head) },
      base.version === undefined ? { mode: 'createOnly' } : { mode: 'replace', expectedVersion: base.version },
    )
    const { status, version } = results.get(key)
    if (status === 'succeeded') this.#remember(threadId, snapshotOf(head, version))
    return status === 'succeeded'
  }

  #remember(threadId: string, snapshot: HeadSnapshot): void {
    if (snapshot.version === undefined) this.forget(threadId)
    else this.#cache.set(threadId, snapshot)
  }
}

function snapshotOf(head: Head, version: string | undefined): HeadSnapshot {
  return { text: JSON.stringify(head), version, accepted: head.inbox.accepted, live: exists(head) }
}
