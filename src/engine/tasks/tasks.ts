// How programs and the model begin, read, signal and cancel tasks.
import { parseInput, storedCall } from '../../agent/tools/input'
import { workflowNamed } from '../../agent/workflow'
import { TurnkeepError } from '../../errors'
import { inOrder, type TurnChange } from '../../protocol/draft'
import { beginTask, cancelTask, type TaskRequest } from '../../protocol/tasks/task'
import { signalTask } from '../../protocol/tasks/workflow-steps'
import type { EncodedState } from '../../record/head'
import { listAsTask } from '../../record/indexes/index-writes'
import { digest, sortedJson } from '../../record/names'
import { encode } from '../../record/state/codec'
import { toJson } from '../../record/state/savable'
import { taskIdFor } from '../../record/tasks'
import type { Task, User } from '../../record/views'
import { listTasks, taskView, type TaskFilter } from '../../threads/tasks'
import type { Services } from '../services'
import { currentTraceparent } from '../telemetry'
import { commitAndWake } from '../wake-ups'

export type { Task, TaskFilter }

export interface StartOptions {
  /** Names the request. A repeat with the same key gives the same task, and begins nothing. */
  key: string
  /** The person on whose behalf it runs. The task is exported and erased with them. */
  user?: User
  /** Keeps callers apart: each owner has keys of its own, and `list` can filter by it. */
  owner?: string
}

/** A method that resolves has stored what it was given, with a wake-up behind it. All are harmless when repeated. */
export interface Tasks {
  /** Throws `workflow_not_found`, `invalid_input`, and `idempotency_key_reused` if the key has begun another task. */
  start(workflow: string, input: unknown, options: StartOptions): Promise<Task>
  /** Has the agent itself work on a text. The task ends when its approvals, operations and sub-agents have. */
  prompt(text: string, options: StartOptions): Promise<Task>
  get(id: string): Promise<Task | undefined>
  list(filter?: TaskFilter): Promise<{ tasks: Task[]; cursor?: string }>
  /** Gives the task an event, which is kept until the workflow waits for it. The first event of a name counts. */
  signal(id: string, name: string, value?: unknown): Promise<Task>
  /** The task is `cancelled` once what was under way has ended, and its steps have been undone. */
  cancel(id: string, options?: { actor?: string }): Promise<Task>
}

function textOf(value: unknown, code: string, message: string): string {
  if (typeof value !== 'string' || value.trim() === '') throw new TurnkeepError(code, message)
  return value.trim()
}

/** Gives the task as the change leaves it. */
async function change(services: Services, id: string, rule: TurnChange<void>): Promise<Task> {
  return (await commitAndWake(services, id, inOrder(rule, taskView))) as Task
}

/** A schema may make values up, such as an id or the time, and every run must get the same ones. */
async function typedInputOf({ agent, types }: Services, request: TaskRequest): Promise<EncodedState | undefined> {
  const workflow = request.workflow?.unparsed ? workflowNamed(agent, request.workflow.name) : undefined
  const parsed = workflow && (await parseInput(workflow, request.input))
  try {
    return parsed && 'value' in parsed ? encode(parsed.value, 'input', types) : undefined
  } catch {
    // It holds an instance of a class that is not in `types`.
    return undefined
  }
}

/** The task is in the lists by the time its caller hears of it. */
export async function startTask(services: Services, id: string, request: TaskRequest): Promise<Task> {
  const whole = { ...request, traceparent: currentTraceparent(), typed: await typedInputOf(services, request) }
  const task = await change(services, id, (draft) => beginTask(draft, whole))
  const { records } = services
  await listAsTask(records.storage, records.cached(id) ?? (await records.read(id)))
  return task
}

export function tasksOf(services: Services): Tasks {
  const { agent, records } = services
  const start = (
    options: StartOptions,
    given: unknown,
    request: Pick<TaskRequest, 'workflow' | 'input'>,
  ): Promise<Task> => {
    const key = textOf(options?.key, 'invalid_key', 'A task needs a "key", so that a repeat cannot begin a second one.')
    const { user, owner } = options
    const requestHash = digest(sortedJson([request.workflow?.name, given]), 16)
    return startTask(services, taskIdFor(key, owner), { ...request, user, owner, requestHash })
  }

  return {
    async start(name, given, options) {
      const workflow = workflowNamed(agent, name)
      if (!workflow) throw new TurnkeepError('workflow_not_found', `There is no workflow ${JSON.stringify(name)}.`)
      const parsed = await parseInput(workflow, given)
      if ('error' in parsed) throw new TurnkeepError('invalid_input', `"${name}" refuses this input: ${parsed.error}`)
      const { input, unparsed } = await storedCall(workflow, given, parsed.value)
      return start(options, toJson(given, 'input'), {
        workflow: { name, version: workflow.version ?? 1, unparsed },
        input,
      })
    },
    async prompt(given, options) {
      const input = textOf(given, 'invalid_input', 'A task\'s "prompt" is a text that says what to do.')
      return start(options, input, { input })
    },
    get: (id) => records.view(id, taskView),
    list: (filter) => listTasks(records, filter),
    async signal(id, name, value) {
      const event = textOf(name, 'invalid_event', 'An event needs a name.')
      const json = toJson(value, 'value')
      return change(services, id, (draft) => signalTask(draft, event, json))
    },
    cancel: (id, { actor } = {}) => change(services, id, (draft) => cancelTask(draft, actor)),
  }
}
