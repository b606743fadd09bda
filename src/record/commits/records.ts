import { hasCode } from '../../errors'
import type { StorageV2 } from '../../storage/contract'
import type { Head } from '../head'
import { ItemShelf, PART_LENGTH } from '../logs/item-shelf'
import { Items } from '../logs/items'
import { escapeThreadId, headKey } from '../names'
import { randomIds, systemClock, type Clock, type Ids } from '../ports'
import type { Change, Thread } from '../thread'
import { Commit, type CommitPorts, type QueuedChange } from './commit'
import { HeadStore, type HeadSnapshot } from './head-store'
import { Watchers } from './watchers'

const PATIENCE_MS = 2000

export type Committed<T> = { value: T; thread: Thread }

/** The one way to read and change thread records. */
export class Records {
  readonly clock: Clock
  readonly ids: Ids
  readonly #ports: CommitPorts
  readonly #queues = new Map<string, QueuedChange[]>()
  readonly #watchers: Watchers

  constructor(
    readonly storage: StorageV2,
    {
      clock = systemClock,
      ids = randomIds,
      onConflict,
    }: Partial<Pick<CommitPorts, 'clock' | 'ids' | 'onConflict'>> = {},
  ) {
    this.clock = clock
    this.ids = ids
    this.#watchers = new Watchers(clock, (threadId) => this.read(threadId))
    this.#ports = { heads: new HeadStore(storage, clock), shelf: new ItemShelf(storage), clock, ids, onConflict }
  }

  async read(threadId: string): Promise<Thread> {
    return this.#threadOf(threadId, await this.#ports.heads.read(threadId))
  }

  /** Gives the thread as this instance last saw it, which may be out of date. */
  cached(threadId: string): Thread | undefined {
    const snapshot = this.#ports.heads.cached(threadId)
    return snapshot && this.#threadOf(threadId, snapshot)
  }

  #threadOf(id: string, { text }: Pick<HeadSnapshot, 'text'>): Thread {
    const head = JSON.parse(text) as Head
    return { id, head, items: new Items(this.#ports.shelf, id, head.life.generation) }
  }

  /** Reads the thread and looks into it, again if cleanup or an erasure removed an item meanwhile. */
  async view<T>(threadId: string, look: (thread: Thread) => T | Promise<T>, known?: Thread): Promise<T> {
    for (let thread = known ?? (await this.read(threadId)); ;) {
      try {
        return await look(thread)
      } catch (error) {
        const stale = thread
        if (hasCode(error, 'item_missing')) thread = await this.read(threadId)
        if (thread.head.version.revision === stale.head.version.revision) throw error
      }
    }
  }

  /**
   * Applies a change to the current head, once. Changes that arrive while a write is under way share the next one, so
   * that an instance never races itself. The thread that it gives is shared with them: do not change it.
   */
  commit<T>(threadId: string, change: Change<T>, patienceMs = PATIENCE_MS): Promise<Committed<T>> {
    return new Promise((resolve, reject) => {
      escapeThreadId(threadId)
      const queued: QueuedChange = {
        change,
        giveUpAt: this.clock.now() + patienceMs,
        resolve: ({ value, thread }) => {
          this.#watchers.tell(thread)
          resolve({ value: value as T, thread })
        },
        reject,
      }
      const queue = this.#queues.get(threadId)
      if (queue) queue.push(queued)
      else void this.#drain(threadId, [queued])
    })
  }

  /** Applies a change to a copy that is never stored. The copy holds new values inline, and refuses very large ones. */
  async rehearse<T>({ id, head }: Thread, change: Change<T>): Promise<Committed<T>> {
    const items = new Items(this.#ports.shelf, id, head.life.generation, undefined, PART_LENGTH)
    const draft = { id, head: structuredClone(head), items, now: this.clock.now(), ids: this.ids }
    const value = await change(draft)
    return { value, thread: this.#threadOf(id, { text: JSON.stringify(draft.head) }) }
  }

  /** Deletes the head itself, if it passes the test and has not changed since. */
  async deleteIf(threadId: string, test: (head: Head) => boolean): Promise<void> {
    const { text, version } = await this.#ports.heads.read(threadId)
    if (version === undefined || !test(JSON.parse(text) as Head)) return
    await this.storage.delete([headKey(threadId)], { expectedVersion: version })
  }

  async #drain(threadId: string, queue: QueuedChange[]): Promise<void> {
    this.#queues.set(threadId, queue)
    while (queue.length > 0) await new Commit(this.#ports, threadId, queue.splice(0)).run()
    this.#queues.delete(threadId)
  }

  /**
   * The thread now, and then whenever it may have changed: at once for commits on this instance, and by polling for
   * those of others. It outlasts a failure of storage, and ends at the signal.
   */
  watch(threadId: string, signal: AbortSignal, first?: Thread): AsyncGenerator<Thread> {
    return this.#watchers.watch(threadId, signal, first, this.cached(threadId))
  }
}
