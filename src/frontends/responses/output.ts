import { dataUrlOf } from '../../engine/door/content'
import type { Door, Envelope, ExecutionStatus, ThreadEvent, ToolExecution, Turn } from '../../engine/door/door'
import type { Citation, FileReply, Reply } from '../../engine/ports'
import { forPeople } from '../../words/files'
import { UNKNOWN_OUTCOME } from '../../words/for-people'
import { annotationsOf, type Annotation } from './annotations'
import { messageId, type ResponseRef } from './ids'
import { SERVER_LABEL } from './parameters'

export interface MessageItem {
  type: 'message'
  id: string
  role: 'assistant'
  status: 'in_progress' | 'completed' | 'incomplete'
  content: ReturnType<typeof textPart>[]
  /** Ours: the cards and files of a reply. */
  attachments?: unknown[]
}

interface ToolItem {
  id: string
  name: string
  arguments: string
  server_label: string
}

/** Never a `function_call`, which a client would take as a request to run the tool itself. */
interface CallItem extends ToolItem {
  type: 'mcp_call'
  status: 'in_progress' | 'completed' | 'incomplete' | 'failed'
  output: string | null
  error: { type: 'mcp_tool_execution_error'; content: string } | null
  approval_request_id: string | null
}

export type OutputItem = MessageItem | CallItem | (ToolItem & { type: 'mcp_approval_request' })

export type ToolEvent = Extract<ThreadEvent, { type: 'toolStart' | 'toolEnd' }>

export function textPart(
  text: string,
  citations: Citation[] = [],
): { type: 'output_text'; text: string; annotations: Annotation[]; logprobs: [] } {
  return { type: 'output_text', text, annotations: annotationsOf(text, citations), logprobs: [] }
}

/** A call that only awaits approval has not been made. It is shown once the turn has ended. */
export function isCall(event: ThreadEvent): event is ToolEvent {
  return event.type === 'toolStart' || (event.type === 'toolEnd' && event.status !== 'awaitingApproval')
}

const callStatus: Partial<Record<ExecutionStatus, CallItem['status']>> = {
  completed: 'completed',
  failed: 'failed',
  denied: 'failed',
}

/** The call as it stood at that event, so that a finished response reads the same whatever happens later. */
export function callItem(event: ToolEvent, execution: ToolExecution | undefined): CallItem {
  const ended = event.type === 'toolEnd' ? event.status : undefined
  const status = ended ? (callStatus[ended] ?? 'incomplete') : 'in_progress'
  const result = execution?.result ?? null
  const problem =
    ended === 'unknown'
      ? UNKNOWN_OUTCOME
      : status === 'failed' && (execution?.error ?? `The call ${ended === 'denied' ? 'was not approved' : 'failed'}.`)
  return {
    type: 'mcp_call',
    ...toolItem(event.executionId, event.toolName, execution?.input),
    status,
    output: status !== 'completed' ? null : typeof result === 'string' ? result : JSON.stringify(result),
    error: problem ? { type: 'mcp_tool_execution_error', content: problem } : null,
    approval_request_id: execution?.approval ? event.executionId : null,
  }
}

function toolItem(id: string, name: string, input: unknown): ToolItem {
  return { id, name, arguments: JSON.stringify(input ?? {}), server_label: SERVER_LABEL }
}

/** A turn's items so far, in the order in which a stream begins them. Each call is as of its last event. */
export async function outputItems({ threads, readFile }: Door, ref: ResponseRef, turn: Turn): Promise<OutputItem[]> {
  const calls = turn.events.map(({ event }) => event).filter(isCall)
  const asOf = turn.events.at(-1)?.sequence
  const latest = new Map(calls.map((event) => [event.executionId, event]))
  const items: OutputItem[] = await Promise.all(
    [...latest].map(async ([id, event]) => callItem(event, await threads.execution(ref.threadId, id, asOf))),
  )
  let messages = 0
  for (const reply of turn.replies) {
    if (reply.kind === 'approval') {
      items.push({ type: 'mcp_approval_request', ...toolItem(reply.executionId, reply.toolName, reply.input) })
      continue
    }
    // A failed turn's apology is in `error`, where it cannot pass for the agent's answer. Its files are given.
    const shown = reply.kind === 'file' ? withContent(reply, await readFile(ref.threadId, reply)) : reply
    const message = (turn.status !== 'failed' || reply.kind === 'file') && messageItem(messageId(ref, messages), shown)
    if (!message) continue
    const position = messages++ === 0 ? callsBeforeText(turn.events) : items.length
    items.splice(position, 0, turn.status === 'incomplete' ? { ...message, status: 'incomplete' } : message)
  }
  // A call whose card has gone to other people is open too, although the caller is asked nothing.
  for (const { event } of turn.events) {
    if (event.type !== 'approval' || event.decision !== 'requested' || items.some(({ id }) => id === event.executionId))
      continue
    const execution = await threads.execution(ref.threadId, event.executionId, asOf)
    items.push(callItem({ ...event, type: 'toolEnd', status: 'awaitingApproval' }, execution))
  }
  return items
}

function callsBeforeText(envelopes: Envelope[]): number {
  const events = envelopes.map(({ event }) => event)
  const firstText = events.findIndex(({ type }) => type === 'text')
  const before = firstText < 0 ? events : events.slice(0, firstText)
  return new Set(before.filter(isCall).map(({ executionId }) => executionId)).size
}

type Said = Extract<Reply, { kind: 'text' | 'activity' }>

function withContent(file: FileReply, data: string | undefined): Said {
  if (data === undefined) return { kind: 'text', text: forPeople.expired(file) }
  const { name, contentType } = file
  const contentUrl = dataUrlOf({ type: 'file', mediaType: contentType, data })
  return { kind: 'activity', activity: { attachments: [{ name, contentType, contentUrl }] } }
}

function messageItem(id: string, reply: Said): MessageItem | undefined {
  const { text, attachments }: { text?: unknown; attachments?: unknown } =
    reply.kind === 'text' ? reply : reply.activity
  const words = typeof text === 'string' ? text : ''
  const extra = Array.isArray(attachments) && attachments.length > 0 ? { attachments } : undefined
  if (!words && !extra) return undefined
  const content = [textPart(words, reply.kind === 'text' ? reply.citations : [])]
  return { type: 'message', id, role: 'assistant', status: 'completed', content, ...extra }
}
