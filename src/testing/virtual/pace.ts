// Runs virtual time beside real work. Time jumps while the engine is idle or only pausing. While it waits for a tool,
// a handler or a model, time passes at its real speed, so that no timeout comes sooner than it would in production.
import { performance } from 'node:perf_hooks'
import { clearTimeout, setTimeout } from 'node:timers'
import { TurnkeepError } from '../../errors'
import type { Clock } from '../../record/ports'
import type { Host } from './host'
import { microtasksDone, type Timeline, type TimelineEvent } from './timeline'

// Taken now, because a test's fake timers would replace them.
const real = { setTimeout, clearTimeout, now: performance.now.bind(performance) }

interface Wait {
  host: Host
  /** Nothing but time is awaited. Otherwise it is work, or a limit on work. */
  isPause: boolean
}

export class Pace {
  readonly #waits = new Set<Wait>()
  #running: Promise<void> | undefined
  #until = 0
  #overtakesUntil = 0
  #waitingSince: number | undefined

  constructor(private readonly time: Timeline) {}

  get isBusy(): boolean {
    return [...this.#waits].some(({ host }) => !host.dead)
  }

  /** Whole seconds, as in the queue, so that what is due at a time has happened by then. */
  clockOf(host: Host): Clock {
    return {
      now: () => host.clock.now(),
      sleep: (ms, signal, options) =>
        this.during(host, host.clock.sleep(Math.ceil(ms / 1000) * 1000, signal), options?.backoff ?? !signal),
    }
  }

  /** There is no rest until this has ended, or its host has died. */
  during<T>(host: Host, work: Promise<T>, isPause = false): Promise<T> {
    const wait = { host, isPause }
    this.#waits.add(wait)
    return work.finally(() => {
      this.#waits.delete(wait)
      this.time.onChange?.()
    })
  }

  /** The next rest comes no sooner than this much later. */
  extend(ms: number): void {
    this.#until = Math.max(this.#until, this.time.now + ms)
  }

  /** Work that is under way gets no real time for this, which is how a test reaches a timeout. */
  skip(ms: number): void {
    if (this.#running) this.#overtakesUntil = this.time.now + ms
    this.extend(ms)
    this.time.onChange?.()
  }

  /** Runs until no host has anything to do, and nothing is due. */
  rest(): Promise<void> {
    return (this.#running ??= this.#run())
  }

  async #run(): Promise<void> {
    if (await this.time.run(() => this.#choose())) return
    this.#running = undefined
    throw new TurnkeepError('test_endless', 'The agent never came to rest. Does a reminder keep setting another?')
  }

  async #choose(): Promise<TimelineEvent | undefined> {
    const { time } = this
    for (; ; await microtasksDone()) {
      const { next } = time
      if (next && next.at <= time.now) return next
      for (const wait of this.#waits) if (wait.host.dead) this.#waits.delete(wait)
      if (!this.isBusy) {
        this.#waitingSince = undefined
        if (next && next.at <= this.#until) return next
        time.now = Math.max(time.now, this.#until)
        return (this.#running = undefined)
      }
      const jumps = next && (next.at <= this.#overtakesUntil || [...this.#waits].some(({ isPause }) => isPause))
      if (!jumps && time.now < this.#overtakesUntil) time.now = this.#overtakesUntil
      if (jumps || (await this.#reallyReaches(next))) {
        this.#waitingSince = undefined
        return next
      }
    }
  }

  /** False if anything changes first. */
  #reallyReaches(next: TimelineEvent | undefined): Promise<boolean> {
    const { time } = this
    const waitedMs = real.now() - (this.#waitingSince ??= real.now())
    return new Promise((resolve) => {
      const end = (reached: boolean): void => {
        real.clearTimeout(timer)
        time.onChange = undefined
        resolve(reached)
      }
      const timer =
        next && real.setTimeout(end, Math.min(Math.max(0, next.at - time.now - waitedMs), 2 ** 31 - 1), true)
      time.onChange = () => end(false)
    })
  }
}
