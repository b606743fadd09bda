// One run of a workflow's function over what its task has recorded. It has no effect and needs no lease: it only
// notes what the function asks for, and tells it the stored outcomes one at a time, in their stored order.
import { TurnkeepError } from '../../errors'
import { progressOf } from '../../protocol/tasks/task'
import type { TaskCallPlan, WaitTerms } from '../../protocol/tasks/workflow-steps'
import { isSettled } from '../../record/calls'
import type { Call } from '../../record/head'
import { readRecords } from '../../record/logs/journal'
import { isUndo, parseStepKey, stepKeyFor, stepKeyOf, type StepKind } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import * as forTasks from '../../words/for-tasks'
import { isInsideStep } from '../handlers/attempt-step'
import type { Outcome } from '../handlers/step-values'
import type { Run } from '../run/run'
import type { ThreadScope } from '../run/turn-context'

const MAX_STEPS = 10_000
const MAX_NAME_LENGTH = 200

/** Stores the call as in flight, and gives it. Gives nothing if it is not to run after all. */
type StartCall = (plan: TaskCallPlan) => Promise<Call | undefined>

/** Runs the call, or its next attempt if it is `known`, and stores how that ended. */
export type Effect = (run: Run, start: StartCall, known: Call | undefined) => Promise<unknown>

/** One thing that the function has asked `flow` for. */
export type Request = {
  kind: StepKind
  name: string
  /** What the function gets of the call once that has ended. If this throws, the outcome could not be read. */
  read(call: Call, scope: ThreadScope): Promise<Outcome>
} & ({ effect: Effect; undo?: (result: unknown) => Effect } | { wait(now: number): WaitTerms | Promise<WaitTerms> })

/** A request with the key under which its call is stored. */
export type Asked = Request & { stepKey: string }

/** A request that has had no outcome yet. One that came after the function had ended is `late`, and never begins. */
type OpenRequest = { request: Asked; late: boolean; tell(outcome: Outcome): void }

/** Node runs a tick only once all promises that can settle have done so. */
const functionRests = (): Promise<void> => new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)))

const orderOf = (call: Call | undefined): number | undefined =>
  call && call.kind !== 'tool' && isSettled(call.status) ? call.order : undefined

export const isUndoable = (call: Call): boolean =>
  call.kind === 'step' && call.status === 'completed' && call.undoable === true

function described(key: string): string {
  const { kind, name } = parseStepKey(key)
  return `${kind} "${name}"`
}

export class Replay {
  /** Both maps are keyed by step key. */
  readonly requests = new Map<string, Asked>()
  readonly calls = new Map<string, Call>()
  /** Set once the function has returned or thrown. */
  outcome: Outcome | undefined
  /** The task's `progressOf` when its calls were last read. */
  seen = ''
  #onChange = (): void => undefined
  readonly #open = new Set<OpenRequest>()
  readonly #names = new Set<string>()
  readonly #outside = new Set<Promise<unknown>>()
  #readUpTo = 0
  #revision = 0
  #isEnding = false

  start(run: () => unknown): void {
    const running = (async () => run())()
    void running.then(
      (value) => this.#end({ value }),
      (error: unknown) => this.#end({ error }),
    )
  }

  #end(outcome: Outcome): void {
    this.outcome ??= outcome
    this.#changed()
  }

  #changed(): void {
    this.#revision = 0
    this.#onChange()
  }

  /** Resolves when the function next asks for something, or ends. */
  changes(): Promise<void> {
    return new Promise((resolve) => (this.#onChange = resolve))
  }

  /** A mistake in the use of `flow` fails the task, even if the function catches the error. */
  ask<T>(request: () => Request): Promise<T> {
    let outcome: Promise<unknown>
    try {
      outcome = this.#note(request())
    } catch (error) {
      this.#end({ error })
      outcome = Promise.reject(error as Error)
    }
    // The function may be awaiting something else when this fails.
    outcome.catch(() => undefined)
    return outcome as Promise<T>
  }

  #note(given: Request): Promise<unknown> {
    const { kind, name } = given
    const mistake = (problem: string): Error => new TurnkeepError('invalid_agent', `The name "${name}" ${problem}`)
    if (typeof name !== 'string' || name.trim() === '' || name.length > MAX_NAME_LENGTH) {
      throw mistake(`of a ${kind} must be a text of 1 to ${MAX_NAME_LENGTH} characters.`)
    }
    if (isInsideStep(this)) {
      throw mistake('is used inside a step, which is skipped when the workflow runs again. Move it out.')
    }
    if (this.#names.has(name)) {
      throw mistake('is used twice in one task. Put an id in the name of each, as in `charge ${order.id}`.')
    }
    if (this.#names.size >= MAX_STEPS) {
      throw new TurnkeepError(
        'too_many_steps',
        `A task may have ${MAX_STEPS} steps and waits. Begin another for the rest.`,
      )
    }
    const request = { ...given, stepKey: stepKeyFor(kind, name) }
    this.#names.add(name)
    this.requests.set(request.stepKey, request)
    this.#changed()
    return new Promise((resolve, reject) => {
      const tell = (got: Outcome): void => ('value' in got ? resolve(got.value) : reject(got.error))
      this.#open.add({ request, late: this.outcome !== undefined, tell })
    })
  }

  /** The function does not count as resting while this work is under way. */
  awaits<T>(work: Promise<T>): Promise<T> {
    const ended: Promise<unknown> = Promise.allSettled([work]).then(() => this.#outside.delete(ended))
    this.#outside.add(ended)
    return work
  }

  /** Lets the function go as far as the thread's record takes it. */
  async catchUp({ thread, services }: ThreadScope): Promise<void> {
    const { ledger, journal } = thread.head
    const records = await readRecords(thread, 'execution', ({ lastPosition }) => lastPosition >= this.#readUpTo)
    for (const call of [...records.map(({ data }) => data.execution), ...ledger.open]) {
      if (call.kind !== 'external') this.calls.set(stepKeyOf(call), call)
    }
    this.#readUpTo = journal.sequence
    this.seen = progressOf(thread.head)
    this.#isEnding = thread.head.task?.ending !== undefined
    for (;;) {
      await functionRests()
      if (this.#outside.size > 0) await Promise.all(this.#outside)
      else if (!(await this.#tellNext({ thread, services }))) break
    }
    this.#revision = thread.head.version.revision
  }

  /** Gives false if the thread or the function has moved on since `catchUp`. */
  isUpWith({ head }: Thread): boolean {
    return head.version.revision === this.#revision
  }

  async #tellNext(scope: ThreadScope): Promise<boolean> {
    let next: { open: OpenRequest; call: Call; order: number } | undefined
    for (const open of this.#open) {
      const call = this.calls.get(open.request.stepKey)
      const order = orderOf(call) ?? Infinity
      if (call && order < (next?.order ?? Infinity)) next = { open, call, order }
    }
    if (!next) return false
    next.open.tell(await next.open.request.read(next.call, scope))
    this.#open.delete(next.open)
    return true
  }

  /** The function has not ended and has had all that it asked for, so it must be awaiting something else. */
  get isElsewhere(): boolean {
    return !this.outcome && this.#open.size === 0
  }

  /** What the function has asked for and the task has yet to begin, in the order of asking. */
  get wanted(): Asked[] {
    return [...this.#open].flatMap(({ request, late }) => (late || this.calls.has(request.stepKey) ? [] : request))
  }

  /** Says how this build departs from the task's record, if the function has not met all of that. */
  get difference(): string | undefined {
    const calls = [...this.calls].filter(([key]) => !isUndo(key)).sort(([, a], [, b]) => a.ordinal - b.ordinal)
    const unmet = calls.find(([key]) => !this.requests.has(key))
    const [asked] = this.wanted
    if (unmet) return forTasks.stepNotMet(described(unmet[0]), asked && described(asked.stepKey))
    const lacking = calls.find(([key, call]) => this.#lacksUndo(key, call))
    return lacking && forTasks.undoRemoved(parseStepKey(lacking[0]).name)
  }

  /** The step is still to be undone, and this build does not say how. */
  #lacksUndo(key: string, call: Call): boolean {
    const request = this.requests.get(key)
    if (!this.#isEnding || (request && 'effect' in request && request.undo)) return false
    const undo = this.calls.get(stepKeyFor('undo', parseStepKey(key).name))
    return undo ? !isSettled(undo.status) : isUndoable(call)
  }

  /** The undos of the steps that have completed, that of the one which ended last first. */
  toUndo(): { stepKey: string; call: Call<'completed'>; undo: (result: unknown) => Effect }[] {
    return [...this.requests.values()]
      .flatMap((request) => {
        const call = this.calls.get(request.stepKey)
        if (call?.status !== 'completed' || !('effect' in request) || !request.undo) return []
        return { stepKey: stepKeyFor('undo', request.name), call, undo: request.undo }
      })
      .sort((a, b) => (orderOf(b.call) ?? 0) - (orderOf(a.call) ?? 0))
  }
}
