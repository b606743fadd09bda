// One worker's hold on one thread, from taking the lease to giving it up.
import { errorCode } from '../errors'
import { advance, handOver, type Budget, type Next } from '../protocol/advance'
import { claimLease, holdLease, OWNER_PATIENCE_MS } from '../protocol/lease'
import { inFlight, interrupt } from '../protocol/ledger'
import { isCovered, sendWakeUp } from '../protocol/wake-ups'
import { payIndex } from '../record/index-writes'
import type { Draft, Thread } from '../record/thread'
import { dueAt } from '../record/work'
import { StorageServiceError } from '../storage/errors'
import { deliver } from './delivery'
import { LeaseLostError } from './errors'
import { LiveText } from './live-text'
import { commit, type Services, type TurnChange, type TurnDraft } from './services'
import { TurnSpan } from './telemetry'
import { think } from './think'
import { runTool } from './tools/tool-run'

/** Within a commit: takes the lease, and gives what to do first. */
export async function takeThread(draft: TurnDraft, token: string, budget: Budget): Promise<Next | undefined> {
  claimLease(draft, token)
  return advance(draft, budget)
}

export class Run {
  readonly live: LiveText
  readonly #ended = new AbortController()
  #next: Next | undefined
  #span: TurnSpan | undefined
  #indexing: Promise<void> | undefined
  #indexed: ((draft: Draft) => void) | undefined

  constructor(
    readonly services: Services,
    private readonly token: string,
    readonly budget: Budget,
    /** As this run last committed it. */
    public thread: Thread,
  ) {
    this.live = new LiveText(services)
  }

  /** Aborts once the run has ended or lost the lease. */
  get signal(): AbortSignal {
    return this.#ended.signal
  }

  /** Commits as the owner, and stays with the present piece of work. */
  async save<T>(change: TurnChange<T>): Promise<T> {
    const indexed = this.#indexed
    const fenced: TurnChange<T> = (draft) => {
      holdLease(draft, this.token)
      indexed?.(draft)
      return change(draft)
    }
    try {
      const { value, thread } = await commit(this.services, this.thread.id, fenced, OWNER_PATIENCE_MS)
      this.thread = thread
      if (indexed && this.#indexed === indexed) this.#indexed = this.#indexing = undefined
      return value
    } catch (error) {
      if (error instanceof LeaseLostError) this.#ended.abort(error)
      throw error
    }
  }

  /** Commits the end of a piece of work, and with it the start of the next. */
  async proceed(change: TurnChange<unknown>): Promise<void> {
    const next = await this.save(async (draft) => {
      await change(draft)
      return advance(draft, this.budget)
    })
    this.#next = next ?? this.#next
  }

  async handOver(): Promise<void> {
    this.#next = await this.save((draft) => handOver(draft, this.budget))
  }

  /** Works until the thread rests or is handed over. If it throws, the lease runs out and a wake-up takes over. */
  async work(first: Next | undefined): Promise<void> {
    const { clock, log } = this.services
    void this.#renewLease()
    try {
      for (let next = first; next?.do !== 'stop'; next = this.#next) {
        this.#next = undefined
        await this.#inTurnSpan(() => this.#perform(next))
      }
    } catch (error) {
      if (!(error instanceof LeaseLostError)) throw error
      return log('warn', 'lease.lost', { threadId: this.thread.id })
    } finally {
      this.#ended.abort(ENDED)
      this.#span?.end()
      void this.live.close()
    }
    const { id, head } = this.thread
    const due = dueAt(head)
    const known = [...(head.wakeUps ?? []), this.budget.wakeUpAt]
    if (due !== undefined && !head.lease && !isCovered(this.services, known, due, clock.now())) {
      await sendWakeUp(this.services, id, due)
    }
  }

  async #perform(next: Next | undefined): Promise<void> {
    // Index writes go on beside the turn, and a later commit records them.
    if (this.thread.head.owed) this.#indexing ??= this.#payIndex()
    switch (next?.do) {
      case 'think':
        return think(this)
      case 'tools':
        return this.#runTools(next.executionIds)
      case 'deliver': {
        const record = await deliver(this, next.parcel)
        await this.#indexing
        return this.proceed(record)
      }
      default:
        await this.#indexing
        // What could not be written stays owed, and a wake-up comes back to it.
        if (this.thread.head.owed && !this.#indexed) {
          throw new StorageServiceError('storage_failed', 'The index could not be written.')
        }
        return this.proceed((draft) => {
          // Nothing runs here now, so whatever is still in flight has lost its result.
          for (const execution of inFlight(draft.head)) interrupt(draft, execution, 'pending')
        })
    }
  }

  async #runTools(executionIds: string[]): Promise<void> {
    const outcomes = await Promise.allSettled(executionIds.map((id) => runTool(this, id)))
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  }

  async #payIndex(): Promise<void> {
    try {
      this.#indexed = await payIndex(this.services.records.storage, this.thread)
    } catch (error) {
      this.#indexing = undefined
      this.services.log('warn', 'index.failed', { threadId: this.thread.id, error: errorCode(error) })
    }
  }

  #inTurnSpan(work: () => Promise<void>): Promise<void> {
    const { active } = this.thread.head
    if (active && active.turn !== this.#span?.turn) {
      this.#span?.end()
      this.#span = new TurnSpan(this.thread.id, active.turn, active.input.traceparent)
    }
    return this.#span ? this.#span.within(work) : work()
  }

  async #renewLease(): Promise<void> {
    const { clock, leaseMs } = this.services
    const renewAt = (): number => (this.thread.head.lease?.until ?? 0) - leaseMs * 0.6
    while (!this.signal.aborted) {
      await clock.sleep(Math.max(renewAt() - clock.now(), leaseMs / 10), this.signal)
      if (this.signal.aborted || this.thread.head.lease?.token !== this.token || renewAt() > clock.now()) continue
      // The turn's own next commit meets whatever is wrong.
      await this.save(() => undefined).catch(() => undefined)
    }
  }
}

/** A reason of our own spares each abort the making of an error with its stack. */
const ENDED = new LeaseLostError()
