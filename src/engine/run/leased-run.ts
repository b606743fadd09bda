// One worker's run on one thread, from taking the lease to giving it up.
import { setMaxListeners } from 'node:events'
import { errorCode } from '../../errors'
import { advance, handOver, type Next, type RunDeadline } from '../../protocol/advance'
import { isAsRehearsed, mayBeginAhead, seemsHeldBy, withSameIds, type Advanced } from '../../protocol/ahead'
import { interruptAll } from '../../protocol/calls/ledger'
import { inOrder, type TurnChange, type TurnDraft } from '../../protocol/draft'
import { holdLease, LeaseLostError, OWNER_PATIENCE_MS } from '../../protocol/lease'
import { endTurn, type TurnEnd } from '../../protocol/turns/ending'
import { TurnStoppedError } from '../../protocol/turns/stop'
import { writeIndexEntries } from '../../record/indexes/index-writes'
import type { Draft, Thread } from '../../record/thread'
import { StorageServiceError } from '../../storage/errors'
import { freeOnce } from '../../threads/once-claims'
import { leavesForTypesAbove } from '../children/types-above'
import { currentControls } from '../controls/in-turn'
import { deliver } from '../replies/delivery'
import { LiveText } from '../replies/live-text'
import { retry } from '../retry'
import { commit, rehearse, type Services } from '../services'
import { TurnSpan } from '../telemetry'
import { checkCalls } from '../tools/gate'
import { runTool } from '../tools/tool-run'
import { ensureWakeUps, guardRun, keepWakeUpAhead, logInterruption } from '../wake-ups'
import type { Run } from './run'
import { isStopped } from './stopping'
import { think } from './think'

/** Each call under way listens for a stop, and Node takes more than ten listeners for a leak. */
function turnController(): AbortController {
  const controller = new AbortController()
  setMaxListeners(0, controller.signal)
  return controller
}

export class LeasedRun implements Run {
  readonly services: Services
  readonly live: LiveText
  confirmed: Promise<void> = Promise.resolve()
  readonly #beside: Promise<void>[] = []
  /** Pieces of work that began ahead of their commits, which now stand. */
  readonly #begun: Promise<void>[] = []
  readonly #ended = new AbortController()
  #stored: Thread
  #turn = turnController()
  #stoppedTurn: number | undefined
  #next: Next | undefined
  /** The last rehearsal of the present piece of work, whose calls end one by one. */
  #rehearsal: Promise<Advanced> | undefined
  #rehearsed: Thread | undefined
  #span: TurnSpan | undefined
  #indexing: Promise<void> | undefined
  #indexed: ((draft: Draft) => void) | undefined

  constructor(
    services: Services,
    private readonly token: string,
    readonly deadline: RunDeadline,
    thread: Thread,
    /** Takes the lease in the run's first commit. Until then, `thread` is a rehearsal of that. */
    private taking?: TurnChange<void>,
  ) {
    this.#stored = thread
    this.services = services.of(thread.head)
    const stored = (): Thread => this.#stored
    this.live = new LiveText(this.services, {
      get thread() {
        return stored()
      },
      save: (change) => this.#commit(change),
    })
  }

  get thread(): Thread {
    return this.#rehearsed ?? this.#stored
  }

  /** What a crash would leave, whatever has begun ahead of it. */
  get stored(): Thread {
    return this.#stored
  }

  get signal(): AbortSignal {
    return this.#turn.signal
  }

  /** Aborts once the run has ended or lost the lease, and not when a turn is stopped. */
  get ended(): AbortSignal {
    return this.#ended.signal
  }

  save<T>(change: TurnChange<T>): Promise<T> {
    return this.confirmed.then(() => this.#commit(change))
  }

  /** Commits as the owner without waiting for `confirmed`, so the change must owe nothing to work that began ahead. */
  async #commit<T>(change: TurnChange<T>): Promise<T> {
    const indexed = this.#indexed
    const fenced = inOrder<T>(this.taking, (draft) => holdLease(draft, this.token), indexed, change)
    try {
      const { value, thread } = await commit(this.services, this.thread.id, fenced, OWNER_PATIENCE_MS)
      this.#stored = thread
      this.taking = undefined
      this.#renewSignal()
      if (indexed && this.#indexed === indexed) this.#indexed = this.#indexing = undefined
      return value
    } catch (error) {
      if (error instanceof LeaseLostError) this.#end(error)
      throw error
    }
  }

  /** Commits the change together with `advance`, and remembers what that says to do next. */
  async proceed(change: TurnChange<unknown>): Promise<void> {
    await this.confirmed
    // The commit may end the turn, so it goes through `live`, which stores any open stream with it.
    const next = await this.live.save(inOrder(change, (draft) => advance(draft, this.deadline)))
    this.#next = next ?? this.#next
  }

  async proceedAhead(given: TurnChange<unknown>): Promise<void> {
    const change = withSameIds(given)
    const earlier = this.confirmed
    const committing = this.proceed(change)
    const rehearsed = await Promise.race([this.#rehearse(change), committing])
    if (!rehearsed) return committing

    const confirmed = (this.confirmed = this.#confirm(committing, rehearsed))
    this.#rehearsed = rehearsed.thread
    const working = this.#perform(rehearsed.value)
    const ended = working.catch(() => undefined)
    try {
      await confirmed
      this.#begun.push(working)
    } catch {
      // The work is broken off as a stop would break it off, and the run goes on from what is stored.
      this.#turn.abort(new TurnStoppedError())
      await ended
      this.confirmed = earlier
      this.#renewSignal()
    }
    if (this.#rehearsed === rehearsed.thread) this.#rehearsed = undefined
    return committing
  }

  /** Gives what the commit is expected to lead to, if that may begin ahead of it. */
  async #rehearse(change: TurnChange<unknown>): Promise<Advanced | undefined> {
    const { services, token, deadline } = this
    const step = inOrder(change, (draft) => advance(draft, deadline))
    const before = this.#rehearsal ?? Promise.resolve({ thread: this.thread })
    this.#rehearsal = before.then(({ thread }) => rehearse(services, thread, step))
    const rehearsed = await this.#rehearsal.catch(() => undefined)
    if (!rehearsed || this.signal.aborted || !mayBeginAhead(rehearsed)) return undefined
    return seemsHeldBy(services.records.cached(this.#stored.id)?.head, token, services.clock.now())
      ? rehearsed
      : undefined
  }

  /**
   * Rejects unless the commit turns out as rehearsed. The error is always that of a lost lease, because after any other
   * a call would store its outcome without the lease, under an id that another call may have by then.
   */
  async #confirm(committing: Promise<void>, rehearsed: Advanced): Promise<void> {
    const comparing = committing.then(() => isAsRehearsed(rehearsed, { thread: this.#stored, value: this.#next }))
    if (!(await comparing.catch(() => false))) throw new LeaseLostError()
    this.#next = undefined
    this.#beginIndexing()
  }

  endTurn(outcome: TurnEnd): Promise<void> {
    return this.proceed((draft) => endTurn(draft, outcome))
  }

  async handOver(change?: (draft: TurnDraft) => void): Promise<void> {
    // Index writes that stay owed are due at once, which would cut short a wait for another build.
    await Promise.all([this.confirmed, this.#indexing])
    this.#next = await this.live.save(inOrder(change, (draft) => handOver(draft, this.deadline)))
  }

  workBeside(thread: Thread, token: string, deadline: RunDeadline, first: Next | undefined): Promise<void> {
    const run = new LeasedRun(this.services, token, deadline, thread)
    const working = run.work(first)
    this.#beside.push(working)
    return guardRun(run, working)
  }

  /** Works until the thread rests or is handed over. After an error, the lease runs out and a wake-up takes over. */
  async work(first: Next | undefined): Promise<void> {
    await this.#work(first).catch(logInterruption(this.services, this.thread.id))
    // The instance may be stopped once a worker returns. In a request, a child starts only what ends in time.
    if (!this.deadline.inRequest) await Promise.all(this.#beside)
  }

  async #work(first: Next | undefined): Promise<void> {
    const { log, liveTurns } = this.services
    const stopListening = liveTurns.listen(
      this.thread.id,
      (event) => event.type === 'stopped' && this.#onStop(event.turn),
    )
    const { active } = this.thread.head
    if (active?.input.stop) this.#onStop(active.turn)
    void this.#renewLease()
    void keepWakeUpAhead(this, this.ended)
    try {
      for (let next = first; next?.do !== 'release'; next = this.#next) {
        this.#next = undefined
        await this.#inTurnSpan(() => this.#perform(next))
        while (this.#begun.length > 0) await this.#begun.shift()
      }
    } catch (error) {
      if (!(error instanceof LeaseLostError)) throw error
      return this.taking ? undefined : log('warn', 'lease.lost', { threadId: this.thread.id })
    } finally {
      stopListening()
      this.#end(ENDED)
      this.#span?.end()
      this.live.close()
    }
    const { lease, wakeUps = [] } = this.thread.head.work
    if (!lease) await ensureWakeUps(this.services, this.thread, { known: [...wakeUps, this.deadline.wakeUpAt ?? 0] })
  }

  readonly #onStop = (turn: number): void => {
    this.#stoppedTurn = turn
    this.#turn.abort(new TurnStoppedError())
  }

  #renewSignal(): void {
    const goesOn = this.#stored.head.active?.turn !== this.#stoppedTurn && !this.#ended.signal.aborted
    if (goesOn && isStopped(this)) this.#turn = turnController()
  }

  #end(reason: LeaseLostError): void {
    this.#ended.abort(reason)
    this.#turn.abort(reason)
  }

  async #perform(next: Next | undefined): Promise<void> {
    this.#rehearsal = undefined
    this.#beginIndexing()
    switch (next?.do) {
      case 'controls':
        await currentControls(this)
        return this.proceed(() => undefined)
      case 'think':
        return think(this)
      case 'check':
        if (await leavesForTypesAbove(this)) return
        return checkCalls(this, next.calls)
      case 'free': {
        const { clock, records } = this.services
        return this.proceed(await retry({ clock }, () => freeOnce(records.storage, next.claims)))
      }
      case 'tools':
        return this.#runTools(next.executionIds)
      case 'deliver': {
        const record = await deliver(this, next.entry)
        await this.#indexing
        return this.proceed(record)
      }
      // Only the index is left to write, or no commit has named further work because a call is still in flight.
      default:
        await this.#indexing
        // What could not be written stays owed, and a wake-up comes back to it.
        if (this.thread.head.index.owed && !this.#indexed) {
          throw new StorageServiceError('storage_failed', 'The index could not be written.')
        }
        return this.proceed(interruptAll)
    }
  }

  async #runTools(executionIds: string[]): Promise<void> {
    const outcomes = await Promise.allSettled(executionIds.map((id) => runTool(this, id)))
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
  }

  /** Index writes go on beside the turn, and a later commit records them. */
  #beginIndexing(): void {
    if (this.#stored.head.index.owed) this.#indexing ??= this.#writeIndexEntries()
  }

  async #writeIndexEntries(): Promise<void> {
    try {
      this.#indexed = await writeIndexEntries(this.services.records.storage, this.#stored)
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
    const renewAt = (): number => (this.#stored.head.work.lease?.until ?? 0) - leaseMs * 0.6
    const { signal } = this.#ended
    while (!signal.aborted) {
      await clock.sleep(Math.max(renewAt() - clock.now(), leaseMs / 10), signal)
      if (signal.aborted || this.#stored.head.work.lease?.token !== this.token || renewAt() > clock.now()) continue
      // The turn's own next commit meets whatever is wrong.
      await this.#commit(() => undefined).catch(() => undefined)
    }
  }
}

/** A reason of our own spares each abort the making of an error with its stack. */
const ENDED = new LeaseLostError()
