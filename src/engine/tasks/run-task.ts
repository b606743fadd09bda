// One turn of a workflow's task: it replays the function, runs what that asks for, and ends at a wait or at the end.
import { wordsOf } from '../../agent/tools/outcome'
import { errorCode, messageOf, TurnkeepError } from '../../errors'
import { beginEnding, taskOf } from '../../protocol/tasks/task'
import {
  awaitFittingBuild,
  beginWaits,
  complete,
  finish,
  isOver,
  lingerLonger,
  noteFit,
  startTaskCall,
  suspend,
  TaskEndingError,
  type WaitPlan,
} from '../../protocol/tasks/workflow-steps'
import { fireTimers } from '../../protocol/waits'
import { wakeUpsAhead } from '../../protocol/wake-ups'
import { callsIn, isSettled, MAX_UNSETTLED, readCalls } from '../../record/calls'
import type { Call } from '../../record/head'
import { toJson } from '../../record/state/savable'
import { isUndo, parseStepKey, stepKeyOf } from '../../record/tasks'
import { holdOf, timersOf, waitsOf } from '../../record/work'
import * as forTasks from '../../words/for-tasks'
import { currentControls } from '../controls/in-turn'
import { resultOfStep } from '../handlers/step-values'
import type { Run } from '../run/run'
import { TIMED_OUT, within } from '../time-limit'
import { commitWithGuardWakeUp, sendWakeUp } from '../wake-ups'
import { catchUp, goesOn, isMisfit, MisfitError, replayed } from './check-task'
import { isUndoable, type Asked, type Effect, type Replay } from './replay'

const STEPS_AT_ONCE = 32
/** While steps run beside a wait, the worker looks this often for an event that another instance has stored. */
const LOOK_MS = 5000

interface Start {
  stepKey: string
  effect: Effect
}

const hasEffectOpen = ({ status }: Call): boolean => ['pending', 'inFlight', 'unknown'].includes(status)

/** A function that awaits something outside `flow` while a wait is open looks as if it waited, until it goes on. */
function watchForMore({ services, thread }: Run, replay: Replay): void {
  const since = services.clock.now()
  void replay
    .changes()
    .then(() => commitWithGuardWakeUp(services, thread.id, (draft) => lingerLonger(draft, since)))
    .catch((error: unknown) =>
      services.log('error', 'run.interrupted', { threadId: thread.id, error: errorCode(error) }),
    )
}

class TaskRun {
  readonly #running = new Map<string, Promise<unknown>>()
  #failure: { error: unknown } | undefined
  #hasProgressed = false

  constructor(
    private readonly run: Run,
    private readonly replay: Replay,
  ) {}

  /** However it ends, it waits for the steps under way. */
  async toItsEnd(): Promise<void> {
    try {
      while (await this.#goOn()) await catchUp(this.replay, this.run)
    } finally {
      await Promise.all(this.#running.values())
    }
  }

  /** Does the next thing. Gives false once the turn has ended or been handed over. */
  async #goOn(): Promise<boolean> {
    const { run, replay } = this
    const { head } = run.thread
    const { outcome } = replay
    if (this.#failure) throw this.#failure.error
    if (!replay.isUpWith(run.thread)) return true
    const { ending } = taskOf(run.thread)
    if (!ending && outcome && 'error' in outcome) return this.#fail(outcome.error)

    const waits = ending || outcome ? [] : replay.wanted.filter((request) => 'wait' in request)
    if (waitsOf(head).filter(({ on }) => on !== 'thread').length + waits.length > MAX_UNSETTLED) {
      return this.#fail(new TurnkeepError('too_many_executions', forTasks.tooManyWaits(MAX_UNSETTLED)))
    }
    const { clock } = run.services
    const plans = await Promise.all(
      waits.map(async ({ stepKey, name, wait }) => ({ stepKey, name, ...(await wait(clock.now())) })),
    )
    // A step may have ended since the function was last told.
    if (this.#failure || !replay.isUpWith(run.thread)) return true
    const starts = this.#starts()
    const isIdle = starts.length === 0 && this.#running.size === 0
    if (isIdle && !head.ledger.open.some(hasEffectOpen) && (ending ?? outcome)) return this.#finish()
    if (isIdle && !plans.some((plan) => isOver(plan, run.thread, clock.now()))) return this.#suspend(plans)
    if (plans.length > 0) return run.save((draft) => beginWaits(draft, plans)).then(() => true)
    if (starts.length > 0 && (await this.#mayStart())) for (const start of starts) this.#start(start)
    else if (this.#running.size === 0) return run.handOver().then(() => false)
    await this.#nextChange()
    return true
  }

  /** A step that has begun goes on to its outcome even if the task is ending, since only then can it be undone. */
  #starts(): Start[] {
    const { run, replay } = this
    const { head } = run.thread
    const { ending } = taskOf(run.thread)
    const unfinished = head.ledger.open.filter(hasEffectOpen)
    if (ending && unfinished.every((call) => isUndo(stepKeyOf(call)))) return this.#nextUndo()
    // A sub-agent keeps its place in the head until it has answered.
    const room = Math.min(STEPS_AT_ONCE - unfinished.length, MAX_UNSETTLED + STEPS_AT_ONCE - head.ledger.open.length)
    const starting = [...this.#running.keys()].filter((key) => !replay.calls.has(key)).length
    const canStart = (requests: Asked[]): Start[] =>
      requests.filter((request) => 'effect' in request).filter(({ stepKey }) => !this.#running.has(stepKey))
    const again = callsIn(head, 'pending').flatMap((call) => replay.requests.get(stepKeyOf(call)) ?? [])
    const fresh = ending ? [] : canStart(replay.wanted).slice(0, Math.max(0, room - starting))
    return [...canStart(again), ...fresh]
  }

  /** Undos run one at a time. One whose outcome is unknown holds up those of the steps before it. */
  #nextUndo(): Start[] {
    const { run, replay } = this
    const statusOf = (stepKey: string): Call['status'] => replay.calls.get(stepKey)?.status ?? 'pending'
    const next = replay.toUndo().find(({ stepKey }) => !isSettled(statusOf(stepKey)))
    if (!next || this.#running.size > 0 || statusOf(next.stepKey) === 'unknown') return []
    const effect: Effect = async (...args) => next.undo(await resultOfStep(next.call, run))(...args)
    return [{ stepKey: next.stepKey, effect }]
  }

  /** A worker always runs one step before it hands over. Otherwise hand-overs could loop. */
  async #mayStart(): Promise<boolean> {
    const { deadline, services } = this.run
    const hasTime = !deadline.inRequest && (!this.#hasProgressed || services.clock.now() < deadline.until)
    return hasTime && !(await currentControls(this.run)).paused
  }

  #start({ stepKey, effect }: Start): void {
    const { run } = this
    const known = this.replay.calls.get(stepKey)
    const running = effect(run, (plan) => run.save((draft) => startTaskCall(draft, stepKey, plan, known?.id)), known)
      // The refused commit has not shown this worker the cancellation, so another must.
      .catch((error: Error) => (error instanceof TaskEndingError ? run.save(fireTimers) : Promise.reject(error)))
      .catch((error: unknown) => void (this.#failure ??= { error }))
      .then(() => {
        this.#hasProgressed = true
        this.#running.delete(stepKey)
      })
    this.#running.set(stepKey, running)
  }

  /** Waits until a step has ended, the function has asked for more, or one of its waits may be over. */
  async #nextChange(): Promise<void> {
    const { run, replay } = this
    const { clock } = run.services
    const changed = Promise.race([...this.#running.values(), replay.changes()])
    const { head } = run.thread
    if (waitsOf(head).length === 0) return void (await changed)
    const lookInMs = Math.max(0, Math.min(LOOK_MS, Math.min(...timersOf(head)) - clock.now()))
    if ((await within(clock, lookInMs, changed)) === TIMED_OUT) await run.save(fireTimers)
  }

  /** Ends the turn at these waits, unless the function goes on within the time that it is given. */
  async #suspend(plans: WaitPlan[]): Promise<boolean> {
    const { run, replay } = this
    if (await goesOn(replay, run, taskOf(run.thread).lingerMs)) return true
    watchForMore(run, replay)
    const { services, thread } = run
    const at = Math.min(...timersOf(thread.head), ...plans.map(({ deadline = Infinity }) => deadline))
    const times = wakeUpsAhead(services, thread.head, at, services.clock.now())
    // The end of the run sends any wake-ups that the queue refuses now.
    const sent = await Promise.allSettled(times.map((time) => sendWakeUp(services, thread.id, time)))
    const timers = sent.flatMap((one) => (one.status === 'fulfilled' ? one.value : []))
    await run.proceed((draft) => suspend(draft, plans, replay.seen, timers))
    return false
  }

  async #fail(error: unknown): Promise<true> {
    await this.run.save((draft) => beginEnding(draft, { status: 'failed', error: messageOf(wordsOf(error)) }))
    return true
  }

  async #finish(): Promise<boolean> {
    const { run, replay } = this
    const { ending } = taskOf(run.thread)
    if (ending) {
      const failedUndos = [...replay.calls].flatMap(([key, call]) =>
        isUndo(key) && call.status === 'failed' ? forTasks.undoFailed(parseStepKey(key).name, call.error) : [],
      )
      const error = messageOf([ending.error ?? [], failedUndos].flat().join(' ')) || undefined
      await run.proceed((draft) => finish(draft, { ...ending, error }))
      return false
    }
    const result = savable((replay.outcome as { value: unknown }).value)
    await run.proceed((draft) => complete(draft, result))
    return false
  }
}

/** The work has been done, so a result that cannot be saved is no reason to undo it. */
function savable(result: unknown): unknown {
  try {
    return result === undefined ? undefined : toJson(result, 'the result')
  } catch (error) {
    return forTasks.resultNotSaved(messageOf(error))
  }
}

/** A task that is ending needs no build that fits it, if it has nothing to finish or to undo. */
async function endsWithoutCode({ thread }: Run): Promise<boolean> {
  if (!taskOf(thread).ending) return false
  return !(await readCalls(thread)).some((call) => hasEffectOpen(call) || isUndoable(call))
}

export async function runTask(run: Run): Promise<void> {
  try {
    const replay = await replayed(run)
    if (holdOf(run.thread.head, 'stuckTask')) await run.save(noteFit)
    await new TaskRun(run, replay).toItsEnd()
  } catch (error) {
    if (!isMisfit(error)) throw error
    const { ending } = taskOf(run.thread)
    if (ending && (await endsWithoutCode(run))) return run.proceed((draft) => finish(draft, ending))
    if (error instanceof MisfitError && error.replay) watchForMore(run, error.replay)
    await run.proceed((draft) => awaitFittingBuild(draft, error.message))
  }
}
