// The rules for a tool's call that begins a task. They run in the caller's thread, and not in the task's.
import { isSettled, openCall } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { Head } from '../../record/head'
import * as forTasks from '../../words/for-tasks'
import { addDoubts, noteRepeated } from '../calls/doubts'
import { moveCall } from '../calls/ledger'
import type { TurnDraft } from '../draft'
import { assertNotStopped } from '../turns/stop'
import { queueResultTurn, settleWithResult } from '../waits'

/**
 * This comes before a call begins its task. From then on the call counts as made, even if its turn is stopped. It gives
 * false if an outcome from outside has got in first, since a task would then run with no call to stand for it.
 */
export function noteTask(draft: TurnDraft, executionId: string, taskId: string): boolean {
  const call = openCall(draft.head, executionId)
  if (call?.kind !== 'tool' || call.taskId) return true
  if (call.status === 'inFlight' && call.early) return false
  assertNotStopped(draft)
  call.taskId = taskId
  if (call.approval?.repeatsUnknown) noteRepeated(draft.head, call.toolName)
  return true
}

/** This comes before a task that has not ended is erased. Nobody can then say all that it had done. */
export function loseTask(draft: TurnDraft, executionId: string, standing: string | undefined): void {
  const call = openCall(draft.head, executionId)
  if (call?.kind !== 'tool' || !['pending', 'inFlight', 'waiting'].includes(call.status)) return
  if (call.status === 'inFlight' && call.early) return
  const error = forTasks.withStanding(forTasks.ERASED, standing)
  call.taskLeft = 'unknown'
  // The attempt that began the task has yet to be recorded, and must not begin to wait.
  if (call.status === 'inFlight') return void (call.early = { status: 'unknown', error })
  moveCall(draft, call, 'lose', { error })
  queueResultTurn(draft, call)
}

/** Gives the id of the task that has yet to tell this call how it ended. */
export function awaitedTask(head: Head, executionId: string): string | undefined {
  const call = openCall(head, executionId)
  return call?.kind === 'tool' && !isSettled(call.status) && !call.taskLeft ? call.taskId : undefined
}

/** This comes before an outcome from outside, which would free the call's `onceKey` while the task goes on. */
export function assertAwaitsNoTask({ head }: TurnDraft, executionId: string): void {
  const taskId = awaitedTask(head, executionId)
  if (!taskId) return
  const problem = `This call ends when its task does. To end it now, cancel the task ${taskId}. Nothing was done.`
  throw new ThreadError('execution_not_resolvable', problem)
}

/** The outcome of the call that began the task. */
export type TaskResult = { result: unknown } | { error: string; standing?: string }

/** The thread whose call began the task takes its result. A repeat changes nothing, and neither does an erased thread. */
export function takeTaskResult(draft: TurnDraft, executionId: string, outcome: TaskResult): void {
  const call = openCall(draft.head, executionId)
  if (call?.kind !== 'tool' || isSettled(call.status) || call.attempts === 0 || call.status === 'awaitingApproval')
    return
  if ('result' in outcome) return settleWithResult(draft, call, outcome)
  const { error, standing } = outcome
  call.taskLeft = standing ? 'effects' : 'nothing'
  // A task fails between messages, so a doubt that the next one ended would guard nothing. A `onceKey` stays claimed.
  if (standing && !call.once) addDoubts(draft.head, [{ tool: call.toolName, lasting: 'untilRepeated' }])
  settleWithResult(draft, call, { error: forTasks.withStanding(error, standing) })
}
