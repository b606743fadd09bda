// What a workflow's turn commits. Each step, wait and sub-agent is a call, and each gets an `order` when it ends.
// The function hears of outcomes in that order in every run, so a race has the same winner in each.
import { TurnkeepError } from '../../errors'
import { addCall, callsIn, hasStatus, openCall, readCalls } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { Call, CallPlan, TaskOutcome } from '../../record/head'
import { isUndo, stepKeyFor, stepKeyOf, TASK_TURN } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import { holdOf, liftHold } from '../../record/work'
import * as forTasks from '../../words/for-tasks'
import { stepsThatStand } from '../calls/effects'
import { moveCall } from '../calls/ledger'
import { recordAttempt } from '../calls/outcomes'
import { startAsPlanned } from '../calls/steps'
import { activeTurn, type TurnDraft } from '../draft'
import { clamp, heldFor, MINUTE, SECOND } from '../hold'
import { endTurn } from '../turns/ending'
import { assertNotStopped } from '../turns/stop'
import { fireTimers, queueRun, settle } from '../waits'
import { noteTimers, type Timer } from '../wake-ups'
import { endTask, holdTask, taskOf, withdrawWaits } from './task'

const MAX_EARLY_EVENTS = 100
/** How long a workflow's function may await something outside `flow`. */
export const ELSEWHERE_MS = MINUTE

/** The task was cancelled after its worker had last looked. */
export class TaskEndingError extends TurnkeepError {
  constructor() {
    super('task_ending', 'The task is ending, so nothing new begins in it.')
  }
}

export type TaskCallPlan = (Omit<CallPlan<'step'>, 'stepKey'> | CallPlan<'child'>) & { input?: unknown }

/** Every call of a workflow is stored here, so none can begin once a cancellation has been committed. */
function addTaskCall(draft: TurnDraft, stepKey: string, { input = null, ...plan }: TaskCallPlan): Call {
  const { head } = draft
  const { ending, user } = taskOf(draft)
  if (ending && !isUndo(stepKey)) throw new TaskEndingError()
  if (plan.kind === 'child') head.children ??= {}
  return addCall(draft, TASK_TURN, { ...plan, stepKey, requestedBy: user }, input)
}

/** `knownId` is the call's id if an earlier attempt has stored it. Gives nothing if its outcome has come since. */
export function startTaskCall(
  draft: TurnDraft,
  stepKey: string,
  plan: TaskCallPlan,
  knownId?: string,
): Call | undefined {
  assertNotStopped(draft)
  const call = knownId === undefined ? addTaskCall(draft, stepKey, plan) : openCall(draft.head, knownId)
  if (call?.status !== 'pending') return undefined
  startAsPlanned(draft, call, plan)
  return hasStatus(call as Call, 'inFlight') ? call : undefined
}

export interface WaitTerms {
  input?: unknown
  /** Moves the new call, which is pending, to the status in which it waits. */
  begin(draft: TurnDraft, call: Call): void | Promise<void>
  /** The event that ends it, and the time at which it ends anyway. */
  event?: string
  deadline?: number
}

export type WaitPlan = WaitTerms & { stepKey: string; name: string }

/** The terms of a sleep, or of the wait for an event. */
export function waitOn(event: string | undefined, deadline: number | undefined): WaitTerms {
  const on = event === undefined ? 'time' : 'event'
  return { event, deadline, begin: (draft, call) => moveCall(draft, call, 'wait', { waiting: { on, deadline } }) }
}

/** Whether the wait would end as soon as it began, so that the turn need not end for it. */
export function isOver({ event, deadline = Infinity }: WaitPlan, thread: Thread, now: number): boolean {
  return deadline <= now || (taskOf(thread).early ?? []).some(({ name }) => name === event)
}

/** A wait is a step that has no effect, and never runs. One whose event or time has come already ends at once. */
export async function beginWaits(draft: TurnDraft, plans: WaitPlan[]): Promise<void> {
  if (taskOf(draft).ending) return
  for (const { stepKey, name, input, begin } of plans) {
    const plan = { kind: 'step', toolName: name, input, replay: 'readOnly', timeoutMs: 0, attempts: 0 } as const
    await begin(draft, addTaskCall(draft, stepKey, plan))
  }
  passOnEvents(draft)
  fireTimers(draft)
}

function passOnEvents(draft: TurnDraft): void {
  const task = taskOf(draft)
  const kept = task.early?.filter(({ name, value }) => {
    const call = callsIn(draft.head, 'waiting').find((one) => stepKeyOf(one) === stepKeyFor('waitFor', name))
    if (call) settle(draft, call.id, { kind: 'result', result: { status: 'completed', result: value } })
    return !call
  })
  task.early = kept?.length ? kept : undefined
}

/** The first event of a name counts, so a repeat is harmless. So is one that comes after its wait or its task has ended. */
export async function signalTask(draft: TurnDraft, name: string, value: unknown): Promise<void> {
  const { head, items } = draft
  const task = taskOf(draft)
  if (!task.workflow) throw new ThreadError('invalid_event', 'Only the task of a workflow takes events.')
  if (task.ended ?? task.ending) return
  // A wait whose time is up has ended, even if no worker has come yet.
  fireTimers(draft)
  const { early = [] } = task
  if (early.some((event) => event.name === name)) return
  const isItsWait = (call: Call): boolean => stepKeyOf(call) === stepKeyFor('waitFor', name)
  if (!callsIn(head, 'waiting').some(isItsWait)) {
    if ((await readCalls(draft, TASK_TURN, TASK_TURN)).some(isItsWait)) return
    if (early.length >= MAX_EARLY_EVENTS) {
      throw new ThreadError('inbox_full', `This task has ${MAX_EARLY_EVENTS} events that it has not waited for yet.`)
    }
  }
  task.early = [...early, { name, value: items.keep(value) }]
  passOnEvents(draft)
}

/** The sub-agent has been begun. It is dismissed at once if the task has been cancelled meanwhile. */
export function awaitChild(draft: TurnDraft, callId: string): void {
  recordAttempt(draft, callId, { kind: 'childGoesOn' })
  if (taskOf(draft).ending) withdrawWaits(draft)
}

/** The function can do no more until something ends. `seen` is the task's `progressOf` as the function knows it.
 * `timers` have been sent for its waits. */
export async function suspend(draft: TurnDraft, plans: WaitPlan[], seen: string, timers: Timer[]): Promise<void> {
  await beginWaits(draft, plans)
  noteTimers(draft, taskOf(draft), timers)
  await endTurn(draft, { kind: 'waiting', seen })
}

export const standingIn = async (task: Thread): Promise<string | undefined> =>
  forTasks.stepNames(stepsThatStand(await readCalls(task)))

/** Ends the task, which has nothing left to finish or to undo. */
export async function finish(draft: TurnDraft, outcome: TaskOutcome): Promise<void> {
  const hasCallerToWarn = outcome.status !== 'completed' && taskOf(draft).caller
  endTask(draft, outcome, hasCallerToWarn ? await standingIn(draft) : undefined)
  await endTurn(draft, { kind: 'silent' })
}

/** A cancellation that got in before the function's result wins, and the next turn undoes the steps. */
export function complete(draft: TurnDraft, result: unknown): Promise<void> {
  if (taskOf(draft).ending ?? activeTurn(draft).input.stop) return endTurn(draft, { kind: 'silent' })
  return finish(draft, { status: 'completed', result: result === undefined ? undefined : draft.items.keep(result) })
}

/** This build does not fit the task. It looks again soon at first, since a rolling update may bring one that does. */
export function awaitFittingBuild(draft: TurnDraft, problem: string): void {
  holdTask(draft, problem, clamp(heldFor(draft, 'stuckTask') / 4, 2 * SECOND, 10 * MINUTE))
}

/** The function has gone on, although its worker took it to be waiting `since` then. The next worker gives it more time. */
export function lingerLonger(draft: TurnDraft, since: number): void {
  const { head, now } = draft
  const { lingerMs = 0 } = head.task ?? {}
  if (!head.task || head.task.ended || lingerMs >= ELSEWHERE_MS) return
  head.task.lingerMs = clamp(2 * (lingerMs + now - since), SECOND, ELSEWHERE_MS)
  const stuck = holdOf(head, 'stuckTask')
  if (stuck) stuck.retryAt = now
  queueRun(draft, 'News')
}

export const noteFit = ({ head }: TurnDraft): void => liftHold(head, 'stuckTask')
