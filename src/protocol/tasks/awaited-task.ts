// Only a task can say how the call that began it has ended. Another's word would free the call's `onceKey` too soon.
import { isSettled, openCall } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { Head } from '../../record/head'
import type { TurnDraft } from '../draft'

/** Gives the id of the task that has yet to tell this call how it ended. */
export function awaitedTask(head: Head, executionId: string): string | undefined {
  const call = openCall(head, executionId)
  return call?.kind === 'tool' && !isSettled(call.status) && !call.taskLeft ? call.taskId : undefined
}

/** This comes before an outcome from an operator or another system. */
export function assertAwaitsNoTask({ head }: TurnDraft, executionId: string): void {
  const taskId = awaitedTask(head, executionId)
  if (!taskId) return
  const problem = `This call ends when its task does. To end it now, cancel the task ${taskId}. Nothing was done.`
  throw new ThreadError('execution_not_resolvable', problem)
}
