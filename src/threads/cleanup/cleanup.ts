// Walks the time indexes from their old end, so its cost follows what has expired. It keeps no cursor: an entry
// leaves its index only when its thread is done, and so the next run goes on where this one stopped.
import type { Records } from '../../record/commits/records'
import { exists } from '../../record/head'
import { indexPrefix, parseIndexKey, type IndexEntry, type TimeIndex } from '../../record/indexes/index-keys'
import { updateIndex } from '../../record/indexes/index-writes'
import type { Change } from '../../record/thread'
import { hasUnsettledChild } from '../children'
import { eraseThread, finishErasure, keysUnder } from '../erase'
import { releaseClaims } from '../operation-claims'
import { fillIndexes } from './fill-indexes'
import { expireJournal, expireMessages, indexInFull, isIdleSince, type Expired } from './retention'
import { GRACE_MS, sweepThread } from './sweep'

const DAY_MS = 86_400_000
const THREADS_AT_ONCE = 8
/** Each search by name lists all the new threads, so no more stay new than fill one page of keys. */
const MAX_NEW = 1000
/** By then a writer that raced an erasure has finished or given up. */
const SECOND_PASS_MS = 5 * 60_000

interface CleanupOptions {
  journalRetentionDays: number
  threadRetentionDays?: number | undefined
  signal?: AbortSignal | undefined
  dryRun?: boolean | undefined
  onFailure(threadId: string, error: unknown): void
}

/** What was removed or, in a dry run, would be. */
export interface CleanupReport {
  turns: number
  checkpoints: number
  executions: number
  messages: number
  threads: number
  items: number
  /** Threads that could not be cleaned, and are tried again next time. */
  failures: number
  /** False if it stopped at the signal. */
  done: boolean
}

class Cleanup {
  readonly report: CleanupReport = {
    ...{ turns: 0, checkpoints: 0, executions: 0, messages: 0, threads: 0, items: 0, failures: 0 },
    done: true,
  }
  /** A dry run moves no index entry, so it must itself avoid counting a thread twice. */
  readonly #counted = new Set<string>()

  constructor(
    private readonly records: Records,
    private readonly options: CleanupOptions,
  ) {}

  async run(): Promise<CleanupReport> {
    const { journalRetentionDays, threadRetentionDays, dryRun = false } = this.options
    const now = this.records.clock.now()
    const journalCutoff = now - journalRetentionDays * DAY_MS
    if (!dryRun) await this.#eachDue('erased', now - SECOND_PASS_MS, (entry) => finishErasure(this.records, entry))
    await this.#eachDue('sweep', now - GRACE_MS, async ({ threadId, key }) => {
      const removed = await sweepThread(this.records, threadId, dryRun)
      this.report.items += removed
      if (!dryRun) await this.records.storage.delete([key])
    })
    if (threadRetentionDays !== undefined) {
      const cutoff = now - threadRetentionDays * DAY_MS
      for (const index of ['new', 'age'] as const) {
        await this.#eachDue(index, cutoff, async (entry) => {
          if (await this.#eraseIfIdle(entry.threadId, cutoff)) return
          await this.#expire(entry, (draft) => expireMessages(draft, cutoff, Math.max(cutoff, journalCutoff)))
        })
      }
    }
    for (const index of ['new', 'journal'] as const) {
      await this.#eachDue(index, journalCutoff, (entry) =>
        this.#expire(entry, (draft) => expireJournal(draft, journalCutoff)),
      )
    }
    if (!dryRun) await this.#limitNew()
    if (!dryRun) await fillIndexes(this.records, (threadId, error) => this.#fail(threadId, error), this.options.signal)
    return this.report
  }

  async #limitNew(): Promise<void> {
    const keys: string[] = []
    for await (const page of keysUnder(this.records.storage, indexPrefix('new'), MAX_NEW)) keys.push(...page)
    const last = keys.at(-MAX_NEW - 1)
    if (last) await this.#eachDue('new', parseIndexKey(last).time, (entry) => this.#expire(entry, indexInFull))
  }

  #fail(threadId: string, error: unknown): void {
    this.report.failures++
    this.options.onFailure(threadId, error)
  }

  async #eachDue(index: TimeIndex, cutoff: number, visit: (entry: IndexEntry) => Promise<void>): Promise<void> {
    for await (const keys of keysUnder(this.records.storage, indexPrefix(index))) {
      const due = keys.map(parseIndexKey).filter(({ time }) => time <= cutoff)
      for (let start = 0; start < due.length; start += THREADS_AT_ONCE) {
        if (this.options.signal?.aborted) {
          this.report.done = false
          return
        }
        const visits = due
          .slice(start, start + THREADS_AT_ONCE)
          .map((entry) => visit(entry).catch((error: unknown) => this.#fail(entry.threadId, error)))
        await Promise.all(visits)
      }
      if (due.length < keys.length) return
    }
  }

  async #eraseIfIdle(threadId: string, cutoff: number): Promise<boolean> {
    const thread = await this.records.read(threadId)
    if (!exists(thread.head) || !isIdleSince(thread.head, cutoff)) return false
    if (await hasUnsettledChild(this.records, thread)) return false
    if (this.options.dryRun) this.#counted.add(threadId)
    else if (!(await eraseThread(this.records, threadId, (current) => isIdleSince(current, cutoff)))) return false
    this.report.threads++
    return true
  }

  async #expire({ threadId, key, name }: IndexEntry, expire: Change<Expired | undefined>): Promise<void> {
    const { records, report } = this
    const { dryRun } = this.options
    if (this.#counted.has(threadId)) return
    if (dryRun) this.#counted.add(threadId)
    const { value: expired, thread } = await records.commit(threadId, (draft) => {
      if (!exists(draft.head)) return undefined
      return expire(dryRun ? { ...draft, head: structuredClone(draft.head) } : draft)
    })
    report.turns += expired?.turns ?? 0
    report.checkpoints += expired?.checkpoints ?? 0
    report.executions += expired?.executions.length ?? 0
    report.messages += expired?.messages ?? 0
    if (dryRun) return

    // The thread's next entries are written before this one goes, so that a crash here cannot lose the thread.
    await updateIndex(records, thread)
    await releaseClaims(records.storage, expired?.executions ?? [])
    const known = [...thread.head.index.entries, ...(thread.head.index.owed?.remove ?? [])]
    if (!known.includes(name)) await records.storage.delete([key])
  }
}

export function cleanUp(records: Records, options: CleanupOptions): Promise<CleanupReport> {
  return new Cleanup(records, options).run()
}
