import type { VNode } from 'preact'
import { mayOperate, serves, site } from '../account/site'
import type { Task } from '../api/shapes'
import { change } from '../api/threads'
import { Concerns } from '../attention/concern'
import { personName } from '../format'
import { DialogButton, openDialog } from '../parts/actions'
import { Empty, LateFailure, Loading } from '../parts/states'
import { Facts, Json, LongText, Time } from '../parts/values'
import { threadLink } from '../place'
import { lastTaskList } from './list'
import { taskName, taskPath, TaskStatus, Until, waitText } from './names'
import { Signal } from './signal'
import { Steps } from './steps'
import { useTask, type WholeTask } from './watch'

export function TaskView({ id }: { id: string }): VNode {
  const [{ whole, error }, refresh] = useTask(id)
  return (
    <div class="page">
      <a class="back" href={lastTaskList.value}>
        ← Tasks
      </a>
      {whole ? <Whole {...whole} /> : <h1 class="unseen">Task</h1>}
      {whole === undefined && !error && <Loading />}
      {whole === null && (
        <Empty icon="search" title="There is no such task">
          {mayOperate() ? (
            'It has expired or was erased, or the link is wrong.'
          ) : (
            <>
              You see only your own tasks. <a href={threadLink(id)}>Look for its thread</a>
            </>
          )}
        </Empty>
      )}
      {error ? <LateFailure error={error} retry={refresh} /> : null}
    </div>
  )
}

function Whole({ task, thread, steps }: WholeTask): VNode {
  const { status, error, input, result, waitingFor } = task
  const concerns = thread.concerns.map((concern) => ({ thread, concern }))
  // A concern says the same, and has the buttons.
  const isExplained = status === 'needsAttention' && concerns.length > 0
  return (
    <>
      <Heading task={task} />
      {error && !isExplained && (
        <div class="notice bad">
          <p>
            <LongText text={error} />
          </p>
        </div>
      )}
      {concerns.length > 0 && <Concerns items={concerns} />}
      {waitingFor.length > 0 && <Waits task={task} />}
      <Steps task={task} steps={steps} />
      <div class="side-by-side">
        <Value title="Input" value={input} />
        <Value title="Result" value={result} />
      </div>
    </>
  )
}

function Value({ title, value }: { title: string; value: unknown }): VNode | null {
  if (value === undefined) return null
  return (
    <section class="card" aria-label={title}>
      <header class="card-head">
        <h2>{title}</h2>
      </header>
      <div class="card-body">
        <Json value={value} />
      </div>
    </section>
  )
}

const takesEvents = ({ workflow, endedAt, ending }: Task): boolean => mayOperate() && !!workflow && !endedAt && !ending

function Heading({ task }: { task: Task }): VNode {
  const { id, version, user, startedAt, endedAt, ending } = task
  const cancel = async (): Promise<string> => {
    const now = await change<Task>('POST', taskPath(id, 'cancel'))
    const fate = now.ending ?? now.status
    if (fate === 'completed' || fate === 'failed') return `The task had already ${fate}. Nothing changed.`
    return now.endedAt ? 'The task is cancelled.' : 'The task is being cancelled.'
  }
  const facts = {
    Task: <code>{id}</code>,
    Version: version,
    'Started by': user && personName(user),
    Started: <Time time={startedAt} />,
    Ended: endedAt && <Time time={endedAt} />,
  }
  return (
    <header class="page-head">
      <div class="title">
        <h1>{taskName(task)}</h1>
        <TaskStatus task={task} />
      </div>
      <div class="actions">
        <a href={threadLink(id)}>Inspect thread</a>
        {takesEvents(task) && <button onClick={() => openDialog(<Signal task={task} />)}>Send an event…</button>}
        {mayOperate() && !endedAt && !ending && (
          <DialogButton
            label="Cancel task…"
            title="Cancel this task?"
            confirm="Cancel task"
            dismiss="Keep task"
            danger
            act={cancel}
          >
            <p>
              Its waits are withdrawn, and no further step begins. Once the steps that are under way have ended, each
              completed step that has an undo is undone, the newest first.
            </p>
          </DialogButton>
        )}
      </div>
      <Facts facts={facts} />
    </header>
  )
}

function Waits({ task }: { task: Task }): VNode {
  return (
    <ul class="card waits" aria-label="Waiting for">
      {task.waitingFor.map((wait) => (
        <li key={`${wait.kind} ${wait.name}`} class="actions">
          <p>
            Waits for <b>{waitText(wait)}</b>{' '}
            <span class="quiet">
              <Until time={wait.until} />
            </span>
          </p>
          {wait.kind === 'event' && takesEvents(task) && (
            <button onClick={() => openDialog(<Signal task={task} event={wait.name} />)}>Send it…</button>
          )}
          {wait.kind === 'person' && serves('requests') && !site.value.account && (
            <a href="#/requests">Answer it in Requests</a>
          )}
        </li>
      ))}
    </ul>
  )
}
