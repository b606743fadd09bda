// `turn.step()`: side effects of a handler, found again by name and count when the handler runs again.
import { AsyncLocalStorage } from 'node:async_hooks'
import type { StepContext, StepOptions } from '../../agent/agent'
import { checkEffect, DEFAULT_TIMEOUT_SECONDS } from '../../agent/define-agent'
import { isOutcomeUnknown, leavesUnknown, outcomeUnknown, wordsOf } from '../../agent/tools/outcome'
import { messageOf, TurnkeepError } from '../../errors'
import { mayStart } from '../../protocol/advance'
import type { Ending } from '../../protocol/calls/endings'
import { moveExecution, turnOfSteps } from '../../protocol/calls/ledger'
import { activeTurn } from '../../protocol/draft'
import { mayLeaveToOtherBuild } from '../../protocol/other-builds'
import { assertNotStopped } from '../../protocol/turns/stop'
import { TypeNotRegisteredError } from '../../record/errors'
import {
  addExecution,
  findExecution,
  hasStatus,
  MAX_UNSETTLED,
  openExecution,
  readExecutions,
  roomLeft,
} from '../../record/executions'
import type { Execution, RunPlan, StoredExecution } from '../../record/head'
import { restore } from '../../record/state/checkpoints'
import { encode } from '../../record/state/codec'
import { inspect, toJson } from '../../record/state/savable'
import { currentControls } from '../controls/in-turn'
import { StepUnknownError } from '../errors'
import type { Run } from '../run'
import { attempt } from '../tools/attempt'
import { StepKeys } from './step-keys'
import { StepOrder } from './step-order'

type StepFunction<T> = (context: StepContext) => T | PromiseLike<T>

/** The handler is left waiting and not thrown at, because it could catch the error and carry on. */
const never = (): Promise<never> => new Promise(() => undefined)

const insideStep = new AsyncLocalStorage<Steps>()

export class Steps {
  /** Resolves if the turn must go on in the worker, or this run cannot go on at all. */
  readonly interrupted: Promise<void>
  readonly #keys = new StepKeys()
  readonly #running = new Set<Promise<unknown>>()
  readonly #turn: number
  readonly #order: StepOrder
  #earlier: Promise<Map<string | undefined, StoredExecution>> | undefined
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

  step<T>(name: string, effect: StepFunction<T>, options: StepOptions = {}): Promise<T> {
    const outcome = this.#outcome(String(name), effect, options)
    // The handler may be awaiting another step when this one fails.
    outcome.catch(() => undefined)
    return outcome
  }

  /** A step of the engine's own, which keeps its own record under this key. If it throws, the next worker goes on. */
  async own<T extends object>(key: string, work: (known: Execution | undefined) => Promise<T>): Promise<T> {
    if (this.#closed) return never()
    if (insideStep.getStore() === this) {
      throw this.#refusal('send', 'is inside another step, which is skipped when the handler runs again. Move it out.')
    }
    const { budget, services } = this.run
    const running = (async () => {
      const known = (await this.#known(key)) as Execution | undefined
      if (known && known.status !== 'pending') return work(known)
      if (this.#progressed && services.clock.now() >= budget.until) return this.#stop()
      return work(known).finally(() => (this.#progressed = true))
    })().catch((error: unknown) => this.#stop({ error }))
    this.#running.add(running)
    return (await running.finally(() => this.#running.delete(running))) ?? never()
  }

  async #known(key: string): Promise<StoredExecution | undefined> {
    this.#earlier ??= readExecutions(this.run.thread, this.#turn, this.#turn).then(
      (executions) => new Map(executions.map((execution) => [execution.run?.step?.key, execution])),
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

  async #outcome<T>(name: string, effect: StepFunction<T>, options: StepOptions): Promise<T> {
    checkEffect(`Step "${name}"`, options)
    if (insideStep.getStore() === this) {
      throw this.#refusal(name, 'is inside another step, which is skipped when the handler runs again. Move it out.')
    }
    if (this.#closed) return never()
    const key = this.#keys.open(name)
    if (!key) throw this.#refusal(name, 'is used twice in parallel branches. Put an id in the name of each.')

    const thrown: unknown[] = []
    const running = this.#execute(name, key, options, async (context, { interrupted }) => {
      try {
        const value = await insideStep.run(this, effect, context)
        if (isOutcomeUnknown(value)) throw value
        return this.#endingOf(value)
      } catch (error) {
        thrown.push(error)
        const kind = leavesUnknown(error, options.replay, interrupted) ? 'unknown' : 'threw'
        return { kind, error: messageOf(wordsOf(error)) }
      }
    }).catch((error: unknown) => this.#stop({ error }))
    this.#running.add(running)
    const execution = await running.finally(() => this.#running.delete(running))
    if (!execution) return never()

    const { order } = (execution !== 'full' && execution.run?.step) || {}
    const tell = (): Promise<T> => this.#told<T>(name, execution, thrown).finally(() => this.#keys.close(key))
    return this.#order.settle(tell, order)
  }

  /** It fails the turn, even if the handler catches it or is not awaiting this step. */
  #refusal(name: string, problem: string): TurnkeepError {
    const error = new TurnkeepError('invalid_agent', `Step "${name}" ${problem}`)
    this.#stop({ error })
    return error
  }

  /** What the handler gets of a step that has ended. */
  async #told<T>(name: string, execution: StoredExecution | 'full', thrown: unknown[]): Promise<T> {
    if (execution === 'full') {
      throw new TurnkeepError('too_many_executions', `This thread has ${MAX_UNSETTLED} unsettled executions already.`)
    }
    if (execution.status === 'unknown') throw new StepUnknownError(name, execution.id)
    if (execution.status === 'failed' && thrown.length > 0) throw thrown[0]
    if (!hasStatus(execution, 'completed') || execution.error !== undefined) {
      throw new TurnkeepError('step_failed', ('error' in execution && execution.error) || `It is ${execution.status}.`)
    }
    // The step has had its effect. A handler must not take a result that cannot be read for its failure.
    return this.#resultOf<T>(name, execution).catch((error: unknown) => {
      const { thread, services } = this.run
      this.#awaitsBuild ||=
        error instanceof TypeNotRegisteredError && mayLeaveToOtherBuild(thread.head, services.clock.now())
      this.#stop(this.#awaitsBuild ? undefined : { error })
      return never()
    })
  }

  async #resultOf<T>(name: string, { typed, result }: Execution<'completed'>): Promise<T> {
    const { thread, services } = this.run
    if (typed) return restore<T>(thread, typed, `Step "${name}"`, services.types)
    return (result && (await thread.items.load(result))) as T
  }

  /** Without a failure, it is a hand-over. */
  #stop(failure?: { error: unknown }): undefined {
    this.#closed = true
    this.#handsOver ||= !failure
    this.#failure ??= failure
    this.#interrupt()
    return undefined
  }

  #endingOf(value: unknown): Ending {
    if (value === undefined) return { kind: 'returned' }
    const { types } = this.run.services
    let typed
    try {
      typed = inspect(value, 'the result', types).isJson ? undefined : encode(value, 'the result', types)
    } catch {
      // What state could not hold, such as an SDK's response object, is kept as its JSON.
    }
    try {
      return { kind: 'returned', result: toJson(value, 'the result'), typed }
    } catch (error) {
      return { kind: 'returned', note: `The step ran. ${messageOf(error)}` }
    }
  }

  async #execute(
    toolName: string,
    key: string,
    { replay = 'never', timeoutSeconds = DEFAULT_TIMEOUT_SECONDS }: StepOptions,
    effect: (context: StepContext, plan: RunPlan) => Promise<Ending>,
  ): Promise<StoredExecution | 'full' | undefined> {
    const { run } = this
    const turn = this.#turn
    const known = await this.#known(key)
    if (known && known.status !== 'pending') return known

    const plan = { replay, timeoutMs: timeoutSeconds * 1000, attempts: 0, step: { key } }
    // The next worker would reach this step no sooner, unless this one has finished a step for it.
    const nextIsNoBetter = !run.budget.inRequest && !this.#progressed
    if (!nextIsNoBetter && !mayStart(run.budget, run.services.clock.now(), plan)) return this.#stop()
    if ((await currentControls(run)).paused) return this.#stop()
    const started = await run.save(async (draft) => {
      assertNotStopped(draft)
      // A sub-agent that was dismissed gets here when an operator has settled a step that it had begun.
      if (!known && draft.head.parent?.ended === 'dismissed') return void (activeTurn(draft).input.stop = 'user')
      if (!known && roomLeft(draft.head) <= 0) return 'full'
      const { user: requestedBy } = activeTurn(draft).input
      const fields = { turn, toolName, requestedBy, input: draft.items.keep(null) }
      const execution = known
        ? await findExecution(draft, known.id)
        : addExecution(draft, { ...fields, run: { ...plan } })
      if (hasStatus(execution, 'pending')) moveExecution(draft, execution, { status: 'inFlight' })
      return execution
    })
    if (started === 'full' || !hasStatus(started, 'inFlight')) return started

    const call = (abortSignal: AbortSignal): Promise<Ending> =>
      effect({ idempotencyKey: started.id, abortSignal, outcomeUnknown }, started.run)
    // Taken from the commit, since finding it in the journal reads all of the turn's steps.
    let ended: StoredExecution | undefined
    await attempt(run, started, call, (change) =>
      run.save(async (draft) => {
        await change(draft)
        ended = openExecution(draft.head, started.id)
      }),
    )
    this.#progressed = true
    return ended ?? findExecution(run.thread, started.id)
  }
}
