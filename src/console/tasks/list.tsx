import type { VNode } from 'preact'
import { useCallback, useEffect, useLayoutEffect, useState } from 'preact/hooks'
import { mayOperate } from '../account/site'
import type { Task, Workflow } from '../api/shapes'
import { getPage } from '../api/threads'
import { personName } from '../format'
import { ActionButton, openDialog } from '../parts/actions'
import { Paged } from '../parts/paged'
import { Empty } from '../parts/states'
import { SteadyList } from '../parts/steady-list'
import { statusLabel, Time } from '../parts/values'
import { taskLink } from '../place'
import { Store } from '../store'
import { taskName, TaskStatus, waitText } from './names'
import { StartTask } from './start'

const statuses: Task['status'][] = ['running', 'waiting', 'needsAttention', 'completed', 'failed', 'cancelled']

/** The filters and page that a task's link back leads to. */
export const lastTaskList = new Store('#/tasks')

const loadWorkflows = async (): Promise<Workflow[]> => (await getPage<Workflow>('tasks/workflows', {})).items

export function TaskList({ workflow, status }: { workflow?: string; status?: string }): VNode {
  const [names, setNames] = useState<string[]>([])
  // The names are only a help in filtering. The list reports what fails.
  useEffect(() => {
    if (mayOperate())
      loadWorkflows().then(
        (all) => setNames(all.map(({ name }) => name)),
        () => undefined,
      )
  }, [])
  useLayoutEffect(() => lastTaskList.set(location.hash))
  const load = useCallback(
    (cursor?: string) => getPage<Task>('tasks', { workflow, status, limit: 25, cursor }),
    [workflow, status],
  )
  const filter = (name: string) => (event: Event) => {
    const chosen = { workflow, status, [name]: (event.currentTarget as HTMLSelectElement).value }
    const query = new URLSearchParams(Object.entries(chosen).filter((pair): pair is [string, string] => !!pair[1]))
    location.hash = query.size > 0 ? `#/tasks?${query}` : '#/tasks'
  }
  const start = async (): Promise<void> => openDialog(<StartTask workflows={await loadWorkflows()} chosen={workflow} />)
  const empty =
    workflow || status ? (
      <Empty icon="search" title="No task matches">
        <a href="#/tasks">Show all tasks</a>
      </Empty>
    ) : (
      <Empty icon="task" title="No tasks yet">
        A workflow that has been started is a task.
      </Empty>
    )
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>Tasks</h1>
          <p class="quiet">{mayOperate() ? 'Every task' : 'The tasks that you have started'}, the newest first.</p>
        </div>
        <div class="actions">
          <select aria-label="Workflow" value={workflow ?? ''} onChange={filter('workflow')}>
            <option value="">Any workflow</option>
            {[...new Set(workflow ? [...names, workflow] : names)].map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
          <select aria-label="Status" value={status ?? ''} onChange={filter('status')}>
            <option value="">Any status</option>
            {statuses.map((value) => (
              <option value={value}>{statusLabel(value)}</option>
            ))}
          </select>
          {mayOperate() && (
            <ActionButton primary act={start}>
              Start a task…
            </ActionButton>
          )}
        </div>
      </header>
      <Paged load={load} empty={empty}>
        {(tasks) => (
          <div class="card tasks">
            <SteadyList items={tasks} keyOf={({ id }) => id}>
              {(task, gone) => <Row task={task} gone={gone} />}
            </SteadyList>
          </div>
        )}
      </Paged>
    </div>
  )
}

function Row({ task, gone }: { task: Task; gone: boolean }): VNode {
  const { id, user, startedAt, error, waitingFor } = task
  const [wait] = waitingFor
  return (
    <a class="task-row" href={taskLink(id)}>
      <span>
        <b class="clipped">{taskName(task)}</b>
        <small class="clipped quiet">
          <code>{id.slice(0, 6)}</code> started <Time time={startedAt} /> {user && `by ${personName(user)}`}
        </small>
      </span>
      <span class="clipped quiet">
        {error ??
          (wait && (
            <>
              Waits for {waitText(wait)}
              {wait.until && (
                <>
                  , due <Time time={wait.until} />
                </>
              )}
              {waitingFor.length > 1 && `, and ${waitingFor.length - 1} more`}
            </>
          ))}
      </span>
      {gone ? <span class="badge plain">No longer listed</span> : <TaskStatus task={task} />}
    </a>
  )
}
