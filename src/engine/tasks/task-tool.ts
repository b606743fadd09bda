// A workflow as a tool: the call begins a task and stays open, and the task's result is then the call's.
import { nameOfWorkflow, type Workflow } from '../../agent/workflow'
import { messageOf } from '../../errors'
import type { AttemptOutcome } from '../../protocol/calls/outcomes'
import type { TurnChange } from '../../protocol/draft'
import { loseTask, takeCancellation, takeTaskResult, taskOf, type TaskResult } from '../../protocol/tasks/task'
import { keyOf } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { ModelCall } from '../../record/head'
import { taskIdFor } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import type { Task } from '../../record/views'
import { taskView } from '../../threads/tasks'
import * as forTasks from '../../words/for-tasks'
import type { Run } from '../run/run'
import type { Services } from '../services'
import type { Action } from '../tools/attempt'
import { commitAndWake } from '../wake-ups'
import { startTask } from './tasks'

function resultOf({ status, result = null, error }: Task): TaskResult {
  if (status === 'completed') return { result }
  return { error: status === 'cancelled' ? `${forTasks.CANCELLED} ${error ?? ''}`.trim() : (error ?? '') }
}

/** What a message between a task and the thread that began it does where it arrives. */
export async function taskMessage(from: Thread, kind: 'result' | 'cancel'): Promise<TurnChange<void>> {
  if (kind === 'cancel') return takeCancellation
  const outcome = resultOf((await taskView(from)) as Task)
  return (draft) => takeTaskResult(draft, taskOf(from).caller?.executionId ?? '', outcome)
}

/** Comes before a task is erased, since its tombstone could not tell the call that waits for it. */
export async function tellCaller(services: Services, thread: Thread): Promise<void> {
  const { caller, ended } = thread.head.task ?? {}
  if (!caller) return
  const change: TurnChange<void> = ended
    ? await taskMessage(thread, 'result')
    : (draft) => loseTask(draft, caller.executionId)
  await commitAndWake(services, caller.threadId, change)
}

export function callWorkflow({ services, thread }: Run, call: ModelCall, tool: Workflow, input: unknown): Action {
  const { conversation, address } = thread.head.chat
  const name = nameOfWorkflow(services.agent, tool) ?? call.toolName
  const taskId = taskIdFor(keyOf(call), thread.id)
  return async (): Promise<AttemptOutcome> => {
    try {
      const task = await startTask(services, taskId, {
        workflow: { name, version: services.agent.workflows?.[name]?.version ?? 1, unparsed: call.unparsed },
        ...{ input, user: call.requestedBy, requestHash: '' },
        caller: { threadId: thread.id, executionId: call.id },
        chat: { address, isGroup: conversation?.isGroup },
      })
      if (!task.endedAt) return { kind: 'taskBegun', taskId }
      const outcome = resultOf(task)
      return { kind: 'error' in outcome ? 'refused' : 'returned', ...outcome } as AttemptOutcome
    } catch (error) {
      // After an outage the task may exist, so the call is made again under the same key.
      return { kind: error instanceof ThreadError ? 'threw' : 'lost', error: messageOf(error) }
    }
  }
}
