// An answer as the AI SDK's message parts. A stream and a reload both come from here, so they cannot differ.
import type { DataUIPart, FileUIPart, SourceDocumentUIPart, SourceUrlUIPart, TextUIPart, ToolUIPart } from 'ai'
import { dataUrlOf } from '../../engine/door/content'
import { hasEnded, type ToolExecution, type Turn } from '../../engine/door/door'
import type { Citation, FileReply, ReadFile, Reply } from '../../engine/ports'
import { forPeople } from '../../words/files'

export type AnswerPart =
  TextUIPart | ToolUIPart | FileUIPart | SourceUrlUIPart | SourceDocumentUIPart | DataUIPart<{ card: unknown }>

/** `threadId` is given for the approval request of a sub-agent, which has a thread of its own. */
export type FindExecution = (executionId: string, threadId?: string) => Promise<ToolExecution | undefined>

const UNKNOWN = 'The call was interrupted. Whether it took effect is unknown.'
const REPEATS = 'An earlier call may already have taken effect. This would do it again.'

export const statusOf = ({ status }: Turn): Exclude<Turn['status'], 'queued'> =>
  status === 'queued' ? 'running' : status

/** `asking` is absent until the turn that asks has ended, as a card is. */
function toolPart(execution: ToolExecution, asking?: { repeatsUnknown?: boolean }): ToolUIPart {
  const { id, toolName, displayName: title, input, status, result = null, error, approval, waitingFor } = execution
  // The client must not take a call for one that it is to run itself.
  const call = { type: `tool-${toolName}`, toolCallId: id, title, input, providerExecuted: true } as const
  const requestReason = [asking?.repeatsUnknown && REPEATS, approval?.summary].filter(Boolean).join(' ') || undefined
  const isOwn = approval && !approval.approvers && approval.threadId === undefined
  const approved = isOwn &&
    approval.decision === 'approved' && { approval: { id, requestReason, approved: true as const } }
  switch (status) {
    case 'awaitingApproval':
      if (!asking) return { ...call, state: 'input-available' }
      if (isOwn) return { ...call, state: 'approval-requested', approval: { id, requestReason } }
      return { ...call, state: 'output-available', output: { status: 'waiting', waitingFor: 'approval' } }
    case 'pending':
    case 'inFlight':
      return approved ? { ...call, state: 'approval-responded', ...approved } : { ...call, state: 'input-available' }
    case 'waiting':
      return { ...call, state: 'output-available', output: { status, waitingFor }, ...approved }
    case 'completed':
      return { ...call, state: 'output-available', output: result, ...approved }
    case 'denied':
      return { ...call, state: 'output-denied', approval: { id, requestReason, approved: false } }
    default:
      return { ...call, state: 'output-error', errorText: status === 'unknown' ? UNKNOWN : (error ?? ''), ...approved }
  }
}

/** A call as it was made, before any decision or result. */
export function unanswered(part: AnswerPart): AnswerPart {
  if (!('toolCallId' in part)) return part
  const { type, toolCallId, input, approval } = part
  const call = { type, toolCallId, input }
  return approval
    ? { ...call, state: 'approval-requested', approval: { id: approval.id } }
    : { ...call, state: 'input-available' }
}

/** Its id is the number by which the text cites it. */
function sourcePart({ number, title, url }: Citation): AnswerPart {
  const sourceId = String(number)
  return url
    ? { type: 'source-url', sourceId, url, title }
    : { type: 'source-document', sourceId, mediaType: 'text/plain', title }
}

/** A stream's chunk has no field for a file's name, so the name is in the part's metadata. */
async function filePart(file: FileReply, readFile: ReadFile): Promise<AnswerPart> {
  const { name: filename, contentType: mediaType } = file
  const data = await readFile(file)
  if (data === undefined) return { type: 'text', text: forPeople.expired(file), state: 'done' }
  const url = dataUrlOf({ type: 'file', mediaType, data })
  return { type: 'file', mediaType, url, providerMetadata: { turnkeep: { filename } } }
}

/** What a reply holds beside its words, which the turn's events have. */
function extrasOf(reply: Reply): AnswerPart[] {
  if (reply.kind === 'text') return (reply.citations ?? []).map(sourcePart)
  if (reply.kind !== 'activity') return []
  const { attachments } = reply.activity as { attachments?: unknown }
  return (Array.isArray(attachments) ? attachments : []).map((attachment: unknown) => {
    const { contentUrl: url, contentType: mediaType } = (attachment ?? {}) as Record<string, unknown>
    const isFile = typeof url === 'string' && typeof mediaType === 'string' && /^(https?|data):/i.test(url)
    return isFile ? { type: 'file', url, mediaType } : { type: 'data-card', data: attachment }
  })
}

/** The live text is all of the reply so far, and the events have its earlier steps. */
function unsaid(liveText: string, said: string[]): string {
  const before = said
    .filter((text) => text.trim() !== '')
    .map((text) => `${text}\n\n`)
    .join('')
  return liveText.slice(0, before.length) === before ? liveText.slice(before.length) : ''
}

/** Each call stands where it was first made, as it is now. */
export async function partsOf(turns: Turn[], find: FindExecution, readFile: ReadFile): Promise<AnswerPart[]> {
  const parts: (AnswerPart | Promise<AnswerPart | undefined>)[] = []
  const called = new Set<string>()
  const cards = turns.flatMap(({ replies }) => replies).filter((reply) => reply.kind === 'approval')
  for (const turn of turns) {
    const addCall = (id: string, threadId?: string): void => {
      if (called.has(id)) return
      called.add(id)
      const asking = hasEnded(turn) ? (cards.findLast(({ executionId }) => executionId === id) ?? {}) : undefined
      parts.push(find(id, threadId).then((execution) => execution && toolPart(execution, asking)))
    }
    const said: string[] = []
    for (const { event } of turn.events) {
      if ('executionId' in event) addCall(event.executionId)
      if (event.type !== 'text') continue
      said.push(event.text)
      parts.push({ type: 'text', text: event.text, state: 'done' })
    }
    const text = turn.status === 'running' ? unsaid(turn.liveText ?? '', said) : ''
    if (text !== '') parts.push({ type: 'text', text, state: 'streaming' })
    for (const { event } of hasEnded(turn) && turn.status !== 'failed' ? turn.events : []) {
      if (event.type === 'error' && event.code === 'file_left_out')
        parts.push({ type: 'text', text: event.message, state: 'done' })
    }
    for (const reply of turn.replies) {
      if (reply.kind === 'approval') addCall(reply.executionId, reply.threadId)
      if (reply.kind === 'file') parts.push(filePart(reply, readFile))
      parts.push(...extrasOf(reply))
    }
  }
  return (await Promise.all(parts.map(async (part) => part))).filter((part) => part !== undefined)
}
