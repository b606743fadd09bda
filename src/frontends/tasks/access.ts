// Who may do what with a task, and what they see of it.
import { turnReference } from '../../engine/door/ids'
import type { Task, Tasks } from '../../engine/tasks/tasks'
import { access, type Access, type Caller } from '../../http/access/rules'
import type { App } from '../../http/app'
import { HttpProblem } from '../../http/problems'

/** The door has no tasks, so these routes get the whole engine. Every task leaves them through `seenBy`. */
export const anyUser: Access<Caller, App> = { name: 'user', admit: (arrival, app) => access.user.admit(arrival, app) }

export function assertSpeaksForApp({ isEndUser }: Caller): void {
  if (!isEndUser) return
  const detail = 'Only an app or an operator can start or signal a workflow. A person can start a task with a "prompt".'
  throw new HttpProblem(403, 'forbidden', detail)
}

export const speaksForApp: Access<Caller, App> = {
  name: 'app',
  async admit(arrival, app) {
    const caller = await anyUser.admit(arrival, app)
    assertSpeaksForApp(caller)
    return caller
  },
}

/** Key holders and operators reach every task. Anyone else reaches those that they have begun. */
export const ownerFilter = ({ user, role }: Caller): string | undefined => (role === 'operator' ? undefined : user?.id)

const reaches = (caller: Caller, { owner }: Task): boolean => (ownerFilter(caller) ?? owner) === owner

/** A task that the caller may not have is answered as if it did not exist. */
async function find(tasks: Tasks, given: string, isAllowed: (task: Task) => boolean): Promise<Task> {
  const id = given.trim().toLowerCase()
  const task = /^[\da-f]{32}$/.test(id) ? await tasks.get(id) : undefined
  if (task && isAllowed(task)) return task
  throw new HttpProblem(404, 'task_not_found', 'There is no such task. It may have expired or been erased.')
}

export const ownTask = (caller: Caller, tasks: Tasks, id: string): Promise<Task> =>
  find(tasks, id, (task) => reaches(caller, task))

/** The system that sends an event is seldom the one that began the task. */
export const workflowTask = (caller: Caller, tasks: Tasks, id: string): Promise<Task> =>
  find(tasks, id, (task) => task.workflow !== undefined || reaches(caller, task))

/** An end user gets an error's code and reference. An app that signals another's task learns only how it stands. */
export function seenBy(caller: Caller, task: Task): Task {
  const { id, workflow, status, waitingFor, startedAt, error } = task
  if (!reaches(caller, task)) return { id, workflow, status, waitingFor, startedAt }
  if (!caller.isEndUser || error === undefined) return task
  const what = status === 'needsAttention' ? 'needs an operator (task_needs_attention)' : 'failed (task_failed)'
  return { ...task, error: `The task ${what}. Reference: ${turnReference(id, 1)}` }
}
