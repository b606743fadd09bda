// A workflow as a tool: the call begins a task and stays open, and the task's result is then the call's.
import { nameOfWorkflow, type Workflow } from '../../agent/workflow'
import type { TurnChange } from '../../protocol/draft'
import { taskOf } from '../../protocol/tasks/task'
import { loseTask, noteTask, takeTaskResult, type TaskResult } from '../../protocol/tasks/task-call'
import { standingIn } from '../../protocol/tasks/workflow-steps'
import { keyOf } from '../../record/calls'
import type { ModelCall } from '../../record/head'
import { taskIdFor } from '../../record/tasks'
import type { Thread } from '../../record/thread'
import type { Task } from '../../record/views'
import { taskView } from '../../threads/tasks'
import * as forTasks from '../../words/for-tasks'
import { asOutage } from '../retry'
import type { Run } from '../run/run'
import type { Services } from '../services'
import type { Action } from '../tools/attempt'
import { commitAndWake } from '../wake-ups'
import { startTask } from './tasks'

function resultOf({ status, result = null, error }: Task, standing: string | undefined): TaskResult {
  if (status === 'completed') return { result }
  return { error: status === 'cancelled' ? `${forTasks.CANCELLED} ${error ?? ''}`.trim() : (error ?? ''), standing }
}

/** Gives the change by which the call that began this task takes its result. The task has ended. */
export async function resultForCaller(from: Thread): Promise<TurnChange<void>> {
  const outcome = resultOf((await taskView(from)) as Task, taskOf(from).ended?.standing)
  return (draft) => takeTaskResult(draft, taskOf(from).caller?.executionId ?? '', outcome)
}

/** This runs before a task is erased, since its tombstone could not tell the call that waits for it. */
export async function tellCaller(services: Services, thread: Thread): Promise<void> {
  const { caller, ended } = thread.head.task ?? {}
  if (!caller) return
  if (ended) return commitAndWake(services, caller.threadId, await resultForCaller(thread))
  // A task whose journal cannot be read must still be erasable.
  const standing = await standingIn(thread).catch(() => undefined)
  await commitAndWake(services, caller.threadId, (draft) => loseTask(draft, caller.executionId, standing))
}

/** The task exists before the call's time begins, so an outage delays the call and cannot make it unknown. */
export async function callWorkflow(run: Run, call: ModelCall, tool: Workflow, input: unknown): Promise<Action> {
  const { services, thread } = run
  const { conversation, address } = thread.head.chat
  const name = nameOfWorkflow(services.agent, tool) ?? call.toolName
  const taskId = taskIdFor(keyOf(call), thread.id)
  // An outcome that has come already takes the place of this action's.
  const action: Action = () => Promise.resolve({ kind: 'taskBegun' })
  if (!(await run.save((draft) => noteTask(draft, call.id, taskId)))) return action
  const task = await asOutage(
    startTask(services, taskId, {
      workflow: { name, version: services.agent.workflows?.[name]?.version ?? 1, unparsed: call.unparsed },
      ...{ input, user: call.requestedBy, requestHash: '' },
      caller: { threadId: thread.id, executionId: call.id },
      chat: { address, isGroup: conversation?.isGroup },
    }),
  )
  if (task.endedAt) await run.save(await resultForCaller(await services.records.read(taskId)))
  return action
}
