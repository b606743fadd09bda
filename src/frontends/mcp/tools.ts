// The agent as three MCP tools. Each request gets a server of its own, which keeps nothing.
import { McpServer, type CallToolResult } from '@modelcontextprotocol/server'
import { z } from 'zod'
import type { Agent } from '../../agent/agent'
import { MAX_ID_LENGTH, type Delegation } from '../../engine/delegation/delegation'
import { ENDED_STATES, isOpen, OPEN_STATES, type DelegatedTask, type Product } from '../../engine/delegation/view'
import { introductionOf } from '../../http/json-rpc'
import { toProblem } from '../../http/problems'

/** Clients give a call a minute by default, and some give it half of that. */
const WAIT_MS = 25_000

const askInput = z.object({
  message: z.string().describe('The job or the question, with all that is needed to do it.'),
  key: z
    .string()
    .max(MAX_ID_LENGTH)
    .describe(
      'Names this job. Give each new job a key that no other has had, such as a random UUID. ' +
        'If a call breaks off, repeat it with the same key and message: the job is then done only once.',
    ),
  conversation: z.string().nullish().describe('That of an earlier result, to go on from it.'),
})

const idInput = z.object({ id: z.string().describe("The task's id, from an earlier result.") })

const outputSchema = z.object({
  id: z.string(),
  conversation: z.string(),
  status: z.enum([...OPEN_STATES, ...ENDED_STATES]),
  answer: z.string().optional().describe('The answer of a completed task.'),
  output: z.unknown().optional().describe('The answer as data, from an agent that answers in JSON.'),
  said: z.string().optional().describe('What the agent last said in a task that is not completed.'),
  note: z.string().optional().describe('What the status means, and what to do next.'),
})

function contentOf({ id }: DelegatedTask, product: Product): CallToolResult['content'] {
  if (product.kind !== 'file')
    return product.kind === 'card' ? [{ type: 'text', text: JSON.stringify(product.data) }] : []
  const uri = `turnkeep://tasks/${id}/${encodeURIComponent(product.name)}`
  return [{ type: 'resource', resource: { uri, mimeType: product.contentType, blob: product.base64 } }]
}

async function resultOf(tasks: Delegation, task: DelegatedTask): Promise<CallToolResult> {
  const { id, conversation, state: status, reply, note } = task
  const products = isOpen(task) ? [] : await tasks.products(task)
  const [output] = products.flatMap((product) => (product.kind === 'output' ? [product.data] : []))
  const words = status === 'completed' ? { answer: reply, output } : { said: reply || undefined, note }
  const text = JSON.stringify({ id, conversation, status, ...words } satisfies z.infer<typeof outputSchema>)
  return {
    content: [{ type: 'text', text }, ...products.flatMap((product) => contentOf(task, product))],
    structuredContent: JSON.parse(text) as Record<string, unknown>,
    // A caller takes an error to mean that nothing has happened.
    isError: status === 'failed',
  }
}

export interface Visit {
  tasks: Delegation
  /** Takes an error that is not the caller's doing. The SDK would report it as a call that has failed. */
  onFault(error: unknown): void
  audit(action: string, fields: Record<string, unknown>): void
}

export function serverOf(agent: Agent, { tasks, onFault, audit }: Visit): McpServer {
  const { name, description, version } = introductionOf(agent)
  const capabilities = { tools: { listChanged: false } }
  const server = new McpServer({ name, version }, { instructions: description, capabilities })

  /** `begin` gives the id of the task to report. */
  const report = async (action: string | undefined, begin: () => Promise<string>): Promise<CallToolResult> => {
    try {
      const task = await tasks.until(await begin(), ({ state }) => state !== 'working', WAIT_MS)
      if (action) audit(action, { threadId: task.id })
      return await resultOf(tasks, task)
    } catch (error) {
      const { status, code, message } = toProblem(error)
      if (status >= 500 || code === 'type_not_registered') onFault(error)
      return { content: [{ type: 'text', text: message }], isError: true }
    }
  }

  server.registerTool(
    'ask',
    {
      title: `Ask ${name}`,
      description: `${description}\n\nHands this agent a job or a question, and waits a while for its answer. If the task is still open by then, fetch it with get_task, and do not ask again under a new key.`,
      ...{ inputSchema: askInput, outputSchema },
      annotations: { idempotentHint: true },
    },
    ({ message: text, key, conversation }) =>
      report('task.start', async () => {
        const receipt = await tasks.send({ key, text, conversation: conversation ?? undefined }, WAIT_MS)
        return receipt.threadId
      }),
  )
  server.registerTool(
    'get_task',
    {
      title: 'Get a task',
      description:
        'Gives the status of a task that ask has begun, and its answer once it has one. It waits a while if the agent is at work.',
      ...{ inputSchema: idInput, outputSchema },
      annotations: { readOnlyHint: true },
    },
    ({ id }) => report('task.read', async () => id),
  )
  server.registerTool(
    'cancel_task',
    {
      title: 'Cancel a task',
      description: 'Cancels a task that ask has begun. What it has done already stands.',
      ...{ inputSchema: idInput, outputSchema },
      annotations: { idempotentHint: true },
    },
    ({ id }) => report(undefined, () => tasks.cancel(id).then(() => id)),
  )
  return server
}
