// One run of a workflow's function over what its task has recorded. It has no effect and needs no lease: it only
// notes what the function asks for, and tells it the stored outcomes one at a time, in their stored order.
import { AsyncLocalStorage } from 'node:async_hooks'
import { TurnkeepError } from '../../errors'
import { progressOf } from '../../protocol/tasks/task'
import type { WaitPlan } from '../../protocol/tasks/workflow-steps'
import { isSettled } from '../../record/calls'
import type { Call } from '../../record/head'
import { readRecords } from '../../record/logs/journal'
import { isUndo, parseStepKey, stepKeyFor, stepKeyOf, type StepKind } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import * as forTasks from '../../words/for-tasks'
import type { Run } from '../run/run'

const MAX_STEPS = 10_000
const MAX_NAME_LENGTH = 200

export type Outcome<T = unknown> = { value: T } | { error: unknown }

/** Runs the call, or its next attempt if it is `known`, and stores how that ended. */
export type Effect = (run: Run, stepKey: string, known: Call | undefined) => Promise<unknown>

/** One thing that the function has asked `flow` for. */
export type Request<T = unknown> = {
  kind: StepKind
  name: string
  /** What the function gets of the call once that has ended. If this throws, the outcome could not be read. */
  read(call: Call, thread: Thread): Outcome<T> | Promise<Outcome<T>>
} & (
  | { effect: Effect; undo?: (result: T) => Effect }
  | { wait(run: Run): Omit<WaitPlan, 'stepKey' | 'name'> | Promise<Omit<WaitPlan, 'stepKey' | 'name'>> }
)

/** This is set while the function of a step runs. */
export const insideStep = new AsyncLocalStorage<string>()

/** Node runs a tick only once all promises that can settle have done so. */
const functionRests = (): Promise<void> => new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)))

const orderOf = (call: Call | undefined): number | undefined =>
  call && call.kind !== 'tool' && isSettled(call.status) ? call.order : undefined

function described(key: string): string {
  const { kind, name } = parseStepKey(key)
  return `${kind} "${name}"`
}

export class Replay {
  /** Both maps are keyed by step key. */
  readonly requests = new Map<string, Request>()
  readonly calls = new Map<string, Call>()
  /** Set once the function has returned or thrown. */
  outcome: Outcome | undefined
  /** The task's `progressOf` when its calls were last read. */
  seen = ''
  #onChange = (): void => undefined
  /** The requests that have had no outcome yet. One that came after the function had ended is `late`, and never begins. */
  readonly #open = new Map<string, { late: boolean; tell(outcome: Outcome): void }>()
  readonly #names = new Set<string>()
  readonly #outside = new Set<Promise<unknown>>()
  #readUpTo = 0
  #revision = 0
  #isEnding = false

  constructor(private readonly taskId: string) {}

  start(run: () => unknown): void {
    // The worker may have been woken by something that one of the task's steps set going.
    void insideStep
      .run('', async () => run())
      .then(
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
  refuse(error: unknown): Promise<never> {
    this.#end({ error })
    return handled(Promise.reject(error as Error))
  }

  ask<T>(request: Request<T>): Promise<T> {
    const { kind, name } = request
    const mistake = (problem: string): Error => new TurnkeepError('invalid_agent', `The name "${name}" ${problem}`)
    if (typeof name !== 'string' || name.trim() === '' || name.length > MAX_NAME_LENGTH) {
      throw mistake(`of a ${kind} must be a text of 1 to ${MAX_NAME_LENGTH} characters.`)
    }
    if (insideStep.getStore() === this.taskId) {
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
    const key = stepKeyFor(kind, name)
    this.#names.add(name)
    this.requests.set(key, request as Request)
    this.#changed()
    return handled(
      new Promise((resolve, reject) => {
        const tell = (got: Outcome): void => ('value' in got ? resolve(got.value as T) : reject(got.error))
        this.#open.set(key, { late: this.outcome !== undefined, tell })
      }),
    )
  }

  /** The function does not count as resting while this work is under way. */
  awaits<T>(work: Promise<T>): Promise<T> {
    const ended: Promise<unknown> = Promise.allSettled([work]).then(() => this.#outside.delete(ended))
    this.#outside.add(ended)
    return work
  }

  /** Lets the function go as far as the thread's record takes it. */
  async catchUp(thread: Thread): Promise<void> {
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
      else if (!(await this.#tellNext(thread))) break
    }
    this.#revision = thread.head.version.revision
  }

  /** Gives false if the thread or the function has moved on since `catchUp`. */
  isUpWith({ head }: Thread): boolean {
    return head.version.revision === this.#revision
  }

  async #tellNext(thread: Thread): Promise<boolean> {
    let next: { key: string; call: Call; order: number } | undefined
    for (const key of this.#open.keys()) {
      const call = this.calls.get(key)
      const order = orderOf(call) ?? Infinity
      if (call && order < (next?.order ?? Infinity)) next = { key, call, order }
    }
    const outcome = next && (await this.requests.get(next.key)?.read(next.call, thread))
    if (!next || !outcome) return false
    this.#open.get(next.key)?.tell(outcome)
    this.#open.delete(next.key)
    return true
  }

  /** The function has not ended and has had all that it asked for, so it must be awaiting something else. */
  get isElsewhere(): boolean {
    return !this.outcome && this.#open.size === 0
  }

  /** The keys of what the function has asked for and the task has yet to begin, in the order of asking. */
  get wanted(): string[] {
    return [...this.#open].flatMap(([key, { late }]) => (late || this.calls.has(key) ? [] : key))
  }

  /** Says how this build departs from the task's record, if the function has not met all of that. */
  get difference(): string | undefined {
    const calls = [...this.calls].filter(([key]) => !isUndo(key)).sort(([, a], [, b]) => a.ordinal - b.ordinal)
    const unmet = calls.find(([key]) => !this.requests.has(key))
    const [asked] = this.wanted
    if (unmet) return forTasks.stepNotMet(described(unmet[0]), asked && described(asked))
    const lacking = calls.find(([key, call]) => this.#lacksUndo(key, call))
    return lacking && forTasks.undoRemoved(parseStepKey(lacking[0]).name)
  }

  /** The step is still to be undone, and this build does not say how. */
  #lacksUndo(key: string, call: Call): boolean {
    const request = this.requests.get(key)
    if (!this.#isEnding || (request && 'effect' in request && request.undo)) return false
    const undo = this.calls.get(stepKeyFor('undo', parseStepKey(key).name))
    return undo
      ? !isSettled(undo.status)
      : call.kind === 'step' && call.status === 'completed' && call.undoable === true
  }

  /** The steps that have completed and can be undone, the one that ended last first. */
  toUndo(): { key: string; request: Request; call: Call; undo: (result: unknown) => Effect }[] {
    return [...this.requests]
      .flatMap(([key, request]) => {
        const call = this.calls.get(key)
        if (call?.status !== 'completed' || !('effect' in request) || !request.undo) return []
        return { key: stepKeyFor('undo', request.name), request, call, undo: request.undo }
      })
      .sort((a, b) => (orderOf(b.call) ?? 0) - (orderOf(a.call) ?? 0))
  }
}

/** The function may be awaiting something else when this fails. */
function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined)
  return promise
}
