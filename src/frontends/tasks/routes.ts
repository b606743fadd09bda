// Programs and people begin, follow, signal and cancel tasks here.
import { z } from 'zod'
import { schemaOf } from '../../agent/tools/input'
import { refuseQuery } from '../../http/input'
import { blameCursor, listQuery } from '../../http/pages'
import { route } from '../../http/route'
import { anyUser, assertSpeaksForApp, ownerFilter, ownTask, seenBy, speaksForApp, workflowTask } from './access'

const status = z.enum(['running', 'waiting', 'needsAttention', 'completed', 'failed', 'cancelled'])

const statusQuery = z
  .string()
  .trim()
  .transform((given) => status.options.find((name) => name.toLowerCase() === given.toLowerCase()) ?? given)
  .pipe(status)

const task = z
  .object({
    id: z.string().describe("It is also the id of the task's thread."),
    workflow: z.string().optional().describe('Absent in a task with a prompt.'),
    version: z.int().optional(),
    status,
    waitingFor: z.array(
      z.object({
        kind: z.enum(['time', 'event', 'person', 'signIn', 'thread']),
        name: z.string(),
        until: z.iso.datetime().optional(),
      }),
    ),
    result: z.unknown().optional(),
    error: z.string().optional(),
    ending: z.enum(['failed', 'cancelled']).optional().describe('Its status once its steps have been undone.'),
    user: z.object({ id: z.string(), name: z.string().optional() }).optional(),
    owner: z.string().optional().describe('The signed-in caller who began it.'),
    startedAt: z.iso.datetime(),
    endedAt: z.iso.datetime().optional(),
  })
  .meta({ id: 'Task' })

const workflow = z.object({
  name: z.string(),
  description: z.string().optional(),
  version: z.int(),
  inputSchema: z.unknown().optional().describe('As a JSON Schema, if it can be written as one.'),
})

// Workflow tools send the fields that were left empty.
const text = z
  .string()
  .nullish()
  .transform((value) => value?.trim() || undefined)

const startBody = z
  .strictObject({ workflow: text, input: z.unknown().optional(), prompt: text })
  .refine(({ workflow, prompt }) => !workflow !== !prompt, 'needs either "workflow" or "prompt", and not both')
  .refine(({ prompt, input }) => !prompt || (input ?? '') === '', 'takes no "input" beside a "prompt"')

const KEY_NEEDED = 'is needed, so that a repeat of this request cannot begin a second task.'

export const routes = [
  route({
    id: 'startTask',
    summary: 'Start a workflow, or have the agent work on a prompt',
    method: 'post',
    path: '/tasks',
    access: anyUser,
    middleware: [refuseQuery],
    headers: z.object({ 'Idempotency-Key': z.string(KEY_NEEDED).trim().min(1, KEY_NEEDED) }),
    body: startBody,
    status: 202,
    answer: task,
    async handle({ caller, body: { workflow, input, prompt = '' }, headers, audit }, { engine: { tasks } }) {
      if (workflow) assertSpeaksForApp(caller)
      const options = { key: headers['Idempotency-Key'], user: caller.user, owner: caller.user?.id }
      const started = await (workflow ? tasks.start(workflow, input, options) : tasks.prompt(prompt, options))
      audit('task.start', { threadId: started.id, workflow })
      return seenBy(caller, started)
    },
  }),
  route({
    id: 'listTasks',
    summary: 'List tasks, the newest first',
    method: 'get',
    path: '/tasks',
    access: anyUser,
    query: listQuery.extend({ status: statusQuery.optional(), workflow: z.string().trim().optional() }),
    answer: z.object({ tasks: z.array(task), cursor: z.string().optional() }),
    async handle({ caller, query, audit }, { engine }) {
      const page = await engine.tasks.list({ ...query, owner: ownerFilter(caller) }).catch(blameCursor)
      audit('tasks.list', { threadIds: page.tasks.map(({ id }) => id) })
      return { ...page, tasks: page.tasks.map((each) => seenBy(caller, each)) }
    },
  }),
  route({
    id: 'listWorkflows',
    summary: 'List the workflows that can be started',
    method: 'get',
    path: '/tasks/workflows',
    access: speaksForApp,
    answer: z.object({ workflows: z.array(workflow) }),
    async handle(_call, { agent }) {
      const described = Object.entries(agent.workflows ?? {}).map(
        async ([name, { description, version = 1, ...rest }]) => {
          const inputSchema = await schemaOf(rest)
            .then(({ jsonSchema }) => jsonSchema)
            .catch(() => undefined)
          return { name, description, version, inputSchema }
        },
      )
      return { workflows: await Promise.all(described) }
    },
  }),
  route({
    id: 'getTask',
    summary: 'Read a task',
    method: 'get',
    path: '/tasks/{taskId}',
    access: anyUser,
    answer: task.extend({
      input: z.unknown().optional().describe('Its input or prompt. Only an operator or the holder of a key gets it.'),
    }),
    async handle({ caller, params, audit }, { engine }) {
      const found = await ownTask(caller, engine.tasks, params.taskId)
      audit('task.read', { threadId: found.id })
      const input = ownerFilter(caller) === undefined ? await engine.threads.taskInput(found.id) : undefined
      return { ...seenBy(caller, found), input }
    },
  }),
  route({
    id: 'signalTask',
    summary: "Give an event to a workflow's task",
    method: 'post',
    path: '/tasks/{taskId}/events/{name}',
    access: speaksForApp,
    middleware: [refuseQuery],
    body: z.strictObject({ value: z.unknown().optional() }).optional(),
    answer: task,
    async handle({ caller, params, body, audit }, { engine }) {
      const { id } = await workflowTask(caller, engine.tasks, params.taskId)
      const signalled = await engine.tasks.signal(id, params.name, body?.value)
      audit('task.signal', { threadId: id })
      return seenBy(caller, signalled)
    },
  }),
  route({
    id: 'cancelTask',
    summary: 'Cancel a task, and undo its steps',
    method: 'post',
    path: '/tasks/{taskId}/cancel',
    access: anyUser,
    middleware: [refuseQuery],
    answer: task,
    async handle({ caller, params }, { engine }) {
      const { id } = await ownTask(caller, engine.tasks, params.taskId)
      return seenBy(caller, await engine.tasks.cancel(id, { actor: caller.actor }))
    },
  }),
]
