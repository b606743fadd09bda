// The queue worker of one instance, which many threads share. None of them may stop the others.
import type { RunDeadline } from '../protocol/advance'
import type { TurnChange, TurnDraft } from '../protocol/draft'
import { LATE_MS } from '../protocol/inputs/inbox'
import { isSuspect } from '../protocol/lease'
import { mayTakeLate, postponeErasure, takeLate, takeOnWakeUp, type MayTake } from '../protocol/taking'
import { clockMargin, planWake } from '../protocol/wake-ups'
import { callsIn } from '../record/calls'
import type { Head } from '../record/head'
import { erasesAt } from '../record/work'
import { hasUnsettledChild } from '../threads/children'
import { eraseThread } from '../threads/erase'
import { runAfterTurn } from './hooks/after-turn'
import type { WakeUp } from './ports'
import { LeasedRun } from './run/leased-run'
import { commit, rehearse, type Services } from './services'
import { recordTime } from './telemetry'
import { TIMED_OUT, within } from './time-limit'
import { logInterruption, sendWakeUp } from './wake-ups'

/** After this a worker hands a busy thread to the next, well within the function's timeout. */
const WORKER_MS = 5 * 60_000
/** The trigger runs 32 wake-ups at once (host.json). Runs that are not over quickly may hold half of those places. */
const MAX_LONG_RUNS = 16
const QUICK_MS = 5000

export class Worker {
  /** Wake-ups that have been taken and have yet to send their next. */
  readonly #unanswered = new Set<Promise<unknown>>()
  /** Ends when the suspect turn that runs here has. */
  #suspect: Promise<unknown> | undefined
  #longRuns = 0

  constructor(private readonly services: Services) {}

  async wake(message: WakeUp): Promise<void> {
    const { threadId } = message
    const answering = this.#sendNext(message)
    this.#unanswered.add(answering)
    const found = await answering.finally(() => this.#unanswered.delete(answering))
    if (!found) return

    // From here on the next wake-up is the retry. If this one came back as well, each failure would double them.
    await this.#work(threadId, found).catch(logInterruption(this.services, threadId))
  }

  /** The next wake-up is sent before any work, because if this worker dies its own wake-up stays hidden for ten minutes. */
  async #sendNext(message: WakeUp): Promise<Found | undefined> {
    const { services } = this
    const { head } = await services.records.read(message.threadId)
    const now = services.clock.now()
    const plan = planWake(services, head, message, now)
    if (!plan) return undefined
    const waitedMs = now - (waitingSince(head, now) ?? now)
    recordTime('work.oldest_age', waitedMs)
    if (plan.isDue) services.controls.prepare()
    if (waitedMs > LATE_MS) services.log('warn', 'input.late', { threadId: message.threadId, waitedMs })

    if (plan.next === undefined && !plan.isDue) return undefined
    const sent = plan.next === undefined ? undefined : await sendWakeUp(services, message.threadId, plan.next)
    // The queue counts a delay from when it takes the message. So one that was slow to send may come later than we know.
    const wasSlow = services.clock.now() - now > clockMargin(services)
    const wakeUpAt = sent ? (wasSlow ? undefined : sent.at) : message.spareAt
    return { head, isDue: plan.isDue, deadline: { until: now + WORKER_MS, inRequest: false, wakeUpAt } }
  }

  async #work(threadId: string, { head, isDue, deadline }: Found): Promise<void> {
    const { clock, leaseMs } = this.services
    if (this.#hasExpired(head)) return this.#eraseTemporary(threadId)
    // If the controls do not come in time, the run waits for them itself.
    if (isDue) await within(clock, leaseMs / 10, this.services.controls.current()).catch(() => undefined)
    if (isDue && head.work.lease) {
      // What ended the last worker may end this one, and the threads that died with it are being woken just now.
      await clock.sleep(leaseMs / 30)
      await Promise.allSettled(this.#unanswered)
    }
    if (!isDue || !isSuspect(head, clock.now()))
      return this.#attend(await this.#start(threadId, deadline, isDue ? 'unlessSuspect' : 'no'))

    // A suspect turn takes the lease only when its time has come, so that it is not blamed for another's crash.
    for (const giveUpAt = clock.now() + leaseMs / 2; this.#suspect;) {
      if ((await within(clock, giveUpAt - clock.now(), this.#suspect)) === TIMED_OUT) {
        return this.#attend(await this.#start(threadId, deadline, 'no'))
      }
    }
    const starting = this.#start(threadId, deadline, 'yes')
    this.#suspect = starting
      .then((started) => started?.run && this.#whileSuspect(started.run))
      .catch(() => undefined)
      .finally(() => (this.#suspect = undefined))
    return this.#attend(await starting)
  }

  readonly #hasExpired = (head: Head): boolean => (erasesAt(head) ?? Infinity) <= this.services.clock.now()

  /** While a sub-agent has something unsettled, the thread's time begins anew. */
  async #eraseTemporary(threadId: string): Promise<void> {
    const { records } = this.services
    if (await hasUnsettledChild(records, await records.read(threadId)))
      await commit(this.services, threadId, postponeErasure)
    else await eraseThread(records, threadId, this.#hasExpired)
  }

  /** Takes the thread if it may, and starts the run. A due `afterTurn` runs beside it. */
  async #start(threadId: string, deadline: RunDeadline, may: MayTake): Promise<Started | undefined> {
    const { services } = this
    const token = services.ids.next(12)
    const take = (draft: TurnDraft): ReturnType<typeof takeOnWakeUp> => takeOnWakeUp(draft, token, deadline, may)
    const seen = services.records.cached(threadId)
    const mayWait = seen && mayTakeLate(seen.head, services.clock.now(), services)
    const rehearsed = mayWait ? await rehearse(services.of(seen.head), seen, take) : undefined
    const turn = rehearsed?.value.first?.do === 'think' && rehearsed.thread.head.active?.turn
    const { value, thread } = turn ? rehearsed : await commit(services, threadId, take)
    if (!value.taken && !value.claim) return undefined
    const taking: TurnChange<void> | undefined = turn ? (draft) => takeLate(draft, token, deadline, turn) : undefined
    const run = value.taken ? new LeasedRun(services, token, deadline, thread, taking) : undefined
    const running = run?.work(value.first)
    const hook = value.claim && runAfterTurn(services.of(thread.head), thread, value.claim, deadline)
    return { run, deadline, working: Promise.all([running, hook?.catch(logInterruption(services, threadId))]) }
  }

  /** A suspect turn that merely hangs must not keep the other suspects waiting for ever. */
  async #whileSuspect(run: LeasedRun): Promise<void> {
    const { clock, leaseMs } = this.services
    const until = clock.now() + 4 * leaseMs
    while (!run.ended.aborted && isSuspect(run.stored.head, clock.now()) && clock.now() < until) {
      await clock.sleep(leaseMs / 30, run.ended)
    }
  }

  /**
   * Waits for a run, unless too many long ones hold a place already. Then it goes on unattended to its next commit, as
   * in a request that has returned. The platform may cut that off, so it is never done with a side effect under way.
   */
  async #attend(started: Started | undefined): Promise<void> {
    if (!started) return
    const { clock } = this.services
    const { run, deadline, working } = started
    do {
      if ((await within(clock, QUICK_MS, working)) !== TIMED_OUT) return
    } while (this.#longRuns >= MAX_LONG_RUNS && run && hasEffectUnderWay(run.stored.head))

    if (this.#longRuns >= MAX_LONG_RUNS) return void (deadline.until = clock.now())
    this.#longRuns++
    await working
    this.#longRuns--
  }
}

interface Found {
  head: Head
  isDue: boolean
  deadline: RunDeadline
}

interface Started {
  /** Absent if only `afterTurn` runs. */
  run: LeasedRun | undefined
  deadline: RunDeadline
  /** Never rejects. */
  working: Promise<unknown>
}

function hasEffectUnderWay(head: Head): boolean {
  return callsIn(head, 'inFlight').some(({ replay }) => replay === 'never')
}

/** A tool that is running is within its timeout, and a hold has an alert of its own, so neither is late. */
function waitingSince(head: Head, now: number): number | undefined {
  if (head.work.hold && head.work.hold.retryAt > now - LATE_MS) return undefined
  const stuck = callsIn(head, 'inFlight').length === 0 ? head.active : undefined
  return (stuck?.input ?? head.inbox.waiting[0])?.at
}
