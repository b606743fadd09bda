// `turn.step()`: side effects of a handler, found again by name when the handler runs again.
import type { StepContext, StepOptions } from '../../agent/agent'
import { checkEffect, planOf } from '../../agent/define-agent'
import { TurnkeepError } from '../../errors'
import { mayStart } from '../../protocol/advance'
import { turnOfSteps } from '../../protocol/calls/ledger'
import { startStep, type StepPlan, type StepRefusal } from '../../protocol/calls/steps'
import { mayLeaveToOtherBuild } from '../../protocol/holds/builds'
import { findCall, hasStatus, MAX_UNSETTLED, readCalls } from '../../record/calls'
import { TypeNotRegisteredError } from '../../record/errors'
import type { Call } from '../../record/head'
import { listInConversation } from '../../record/indexes/index-writes'
import { currentControls } from '../controls/in-turn'
import type { Run } from '../run/run'
import { attemptStep, isInsideStep, type StepFunction } from './attempt-step'
import { StepUnknownError } from './errors'
import { StepOrder } from './step-order'
import { outcomeOfStep } from './step-values'

const REFUSALS: Record<StepRefusal, [code: string, message: string]> = {
  full: ['too_many_executions', `This thread has ${MAX_UNSETTLED} unsettled executions already.`],
  mayRepeat: ['step_may_repeat', 'The request may be a repeat, so its step did not run. Send an Idempotency-Key.'],
}

/** The handler is left waiting and not thrown at, because it could catch the error and carry on. */
const never = (): Promise<never> => new Promise(() => undefined)

export class Steps {
  /** Resolves if the turn must go on in the worker, or this run cannot go on at all. */
  readonly interrupted: Promise<void>
  readonly #uses = new Map<string, number>()
  readonly #running = new Set<Promise<unknown>>()
  readonly #turn: number
  readonly #order: StepOrder
  #earlier: Promise<Map<string, Call>> | undefined
  #interrupt!: () => void
  #failure: { error: unknown } | undefined
  #handsOver = false
  #awaitsBuild = false
  #progressed = false
  #closed = false

  constructor(private readonly run: Run) {
    this.#turn = turnOfSteps(run.thread.head) ?? 0
    this.#order = new StepOrder(run.services.clock)
    this.interrupted = new Promise((resolve) => (this.#interrupt = resolve))
  }

  step<T>(name: string, work: (context: StepContext) => T | PromiseLike<T>, options: StepOptions = {}): Promise<T> {
    const outcome = this.#outcome(String(name), work, options) as Promise<T>
    // The handler may be awaiting another step when this one fails.
    outcome.catch(() => undefined)
    return outcome
  }

  /** A step of the engine's own, which keeps its own record under this key. If it throws, the next worker goes on. */
  async own<T extends object>(key: string, work: (known: Call | undefined) => Promise<T>): Promise<T> {
    if (this.#closed) return never()
    this.#refuseIfNested('send')
    const { deadline, services } = this.run
    const running = async (): Promise<T | undefined> => {
      const known = await this.#known(key)
      if (known && known.status !== 'pending') return work(known)
      if (this.#progressed && services.clock.now() >= deadline.until) return this.#stop()
      return work(known).finally(() => (this.#progressed = true))
    }
    return this.#track(running())
  }

  async #known(key: string): Promise<Call | undefined> {
    this.#earlier ??= readCalls(this.run.thread, this.#turn, this.#turn).then(
      (calls) => new Map(calls.filter((call) => call.kind === 'step').map((step) => [step.stepKey, step])),
    )
    return (await this.#earlier).get(key)
  }

  /**
   * Waits for the steps under way, which the handler may not have awaited, and lets no other begin.
   * Throws if one of them was refused or could not be stored.
   */
  async close(): Promise<{ handsOver: boolean; awaitsBuild: boolean }> {
    this.#closed = true
    await Promise.all(this.#running)
    if (this.#failure) throw this.#failure.error
    return { handsOver: this.#handsOver, awaitsBuild: this.#awaitsBuild }
  }

  async #outcome(name: string, work: StepFunction, options: StepOptions): Promise<unknown> {
    checkEffect(`Step "${name}"`, options)
    this.#refuseIfNested(name)
    if (this.#closed) return never()
    const use = (this.#uses.get(name) ?? 0) + 1
    this.#uses.set(name, use)
    const key = `${use} ${name}`
    // Releases 1 and 2 counted a name's uses, and the steps that they stored are still found.
    if (use > 1 && !(await this.#known(key))) {
      throw this.#refusal(name, 'is used twice in one turn. Put an id in the name of each, as in `charge ${order.id}`.')
    }

    const plan: StepPlan = { kind: 'step', stepKey: key, toolName: name, ...planOf(options) }
    const step = await this.#track(this.#execute(plan, work))
    if (typeof step === 'string') throw new TurnkeepError(...REFUSALS[step])
    return this.#order.settle(() => this.#told(step), step.kind === 'step' ? step.order : undefined)
  }

  /** `close` waits for this work. If the work gives nothing or throws, the run stops and the handler never hears of it. */
  async #track<T>(work: Promise<T | undefined>): Promise<T> {
    const running = work.catch((error: unknown) => this.#stop({ error }))
    this.#running.add(running)
    return (await running.finally(() => this.#running.delete(running))) ?? never()
  }

  #refuseIfNested(name: string): void {
    if (!isInsideStep(this)) return
    throw this.#refusal(name, 'is inside another step, which is skipped when the handler runs again. Move it out.')
  }

  /** A refusal fails the turn, even if the handler catches it or is not awaiting this step. */
  #refusal(name: string, problem: string): TurnkeepError {
    const error = new TurnkeepError('invalid_agent', `Step "${name}" ${problem}`)
    this.#stop({ error })
    return error
  }

  /** What the handler gets of a step that has ended. */
  async #told(step: Call): Promise<unknown> {
    if (step.status === 'unknown') throw new StepUnknownError(step.toolName, step.id)
    const outcome = await outcomeOfStep(step, this.run).catch((error: unknown) => this.#unreadable(error))
    if ('error' in outcome) throw outcome.error
    return outcome.value
  }

  /** A handler must not take an outcome that cannot be read for the step's failure. */
  #unreadable(error: unknown): Promise<never> {
    const { thread, services } = this.run
    this.#awaitsBuild ||=
      error instanceof TypeNotRegisteredError && mayLeaveToOtherBuild(thread.head, services.clock.now())
    this.#stop(this.#awaitsBuild ? undefined : { error })
    return never()
  }

  /** Stops the run. Without a failure, the turn is handed over. */
  #stop(failure?: { error: unknown }): undefined {
    this.#closed = true
    this.#handsOver ||= !failure
    this.#failure ??= failure
    this.#interrupt()
    return undefined
  }

  /** Runs the step until it has an outcome. A safe one whose answer was lost is pending again. */
  async #execute(plan: StepPlan, work: StepFunction): Promise<Call | StepRefusal | undefined> {
    const { run } = this
    let step = await this.#known(plan.stepKey)
    if (step && step.status !== 'pending') return step
    do {
      // A worker always runs one step before it hands over. Otherwise hand-overs could loop.
      const mustRun = !run.deadline.inRequest && !this.#progressed
      if (!mustRun && !mayStart(run.deadline, run.services.clock.now(), plan)) return this.#stop()
      if ((await currentControls(run)).paused) return this.#stop()
      const started = await run.save((draft) => startStep(draft, plan, step?.id))
      if (typeof started === 'string' || !hasStatus(started, 'inFlight')) return started
      await listInConversation(run.services.records.storage, run.thread)

      // The commit gives the step, since finding it in the journal reads all of the turn's steps.
      const ended = await attemptStep(run, this, started, work)
      this.#progressed = true
      step = ended ?? (await findCall(run.thread, started.id))
    } while (step?.status === 'pending')
    return step
  }
}
