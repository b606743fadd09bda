// An answer as the AI SDK's message parts. A stream and a reload both come from here, so they cannot differ.
import type { DataUIPart, FileUIPart, SourceDocumentUIPart, SourceUrlUIPart, TextUIPart } from 'ai'
import { dataUrlOf } from '../../engine/door/content'
import { hasEnded, type ThreadEvent, type ToolExecution, type Turn } from '../../engine/door/door'
import type { ApprovalReply, Citation, FileReply, ReadFile, Reply } from '../../engine/ports'
import { forPeople } from '../../words/files'
import { callParts, earlierCallPart, type CallPart } from './call-parts'
import { approvalsIn } from './transcript'

export type AnswerPart =
  TextUIPart | CallPart | FileUIPart | SourceUrlUIPart | SourceDocumentUIPart | DataUIPart<{ card: unknown }>

/** `threadId` is given for the approval request of a sub-agent, which has a thread of its own. */
export type FindExecution = (
  executionId: string,
  threadId?: string,
  asOf?: number,
) => Promise<ToolExecution | undefined>

export const statusOf = ({ status }: Turn): Exclude<Turn['status'], 'queued'> =>
  status === 'queued' ? 'running' : status

/** A call as it was made, before any decision or result. */
export function unanswered(part: AnswerPart): AnswerPart {
  if (part.type === 'data-request' || part.type === 'data-earlier-call') return { ...part, data: undefined as never }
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

/** A chat has no address to send the notice of a hold to. It stands in the answer until the turn goes on. */
function openParts(turn: Turn, said: string[]): AnswerPart[] {
  if (hasEnded(turn)) return []
  const text = unsaid(turn.liveText ?? '', said)
  if (text !== '') return [{ type: 'text', text, state: 'streaming' }]
  const providerMetadata = { turnkeep: { delayed: true } }
  return turn.delay ? [{ type: 'text', text: turn.delay, state: 'done', providerMetadata }] : []
}

const earlierCallsOf = (event: ThreadEvent): string[] => (event.type === 'input' && event.earlierCalls) || []

/** The calls that an answer shows. A later turn only tells of a call, unless it asks for approval again. */
async function callsOf(turns: Turn[], find: FindExecution): Promise<Map<string, ToolExecution>> {
  const events = turns.flatMap((turn) => turn.events.map(({ event }) => event))
  const wanted = new Set([...events.flatMap(earlierCallsOf), ...turns.flatMap(approvalsIn)])
  const threadIds = new Map(cardsOf(turns).map(({ executionId, threadId }) => [executionId, threadId]))
  const ids = new Set([...wanted, ...events.flatMap((event) => ('executionId' in event ? event.executionId : []))])
  const asOf = turns.at(-1)?.events.at(-1)?.sequence
  const found = await Promise.all([...ids].map((id) => find(id, threadIds.get(id), asOf)))
  const isShown = ({ id, turn }: ToolExecution): boolean => wanted.has(id) || turn >= (turns[0]?.turn ?? 0)
  return new Map(found.flatMap((call) => (call && isShown(call) ? [[call.id, call]] : [])))
}

const cardsOf = (turns: Turn[]): ApprovalReply[] =>
  turns.flatMap(({ replies }) => replies).filter((reply) => reply.kind === 'approval')

/** Each call stands where it was first made, as it is now. */
export async function partsOf(turns: Turn[], find: FindExecution, readFile: ReadFile): Promise<AnswerPart[]> {
  const parts: (AnswerPart | Promise<AnswerPart>)[] = []
  const unshown = await callsOf(turns, find)
  const cards = new Map(cardsOf(turns).map((card) => [card.executionId, card]))
  const completedTools = new Set<string>()
  for (const turn of turns) {
    const addCall = (id: string, isEarlier = false): void => {
      const call = unshown.get(id)
      if (!call) return
      unshown.delete(id)
      const asking = hasEnded(turn) ? { ...cards.get(id), hasCompleted: completedTools.has(call.toolName) } : undefined
      parts.push(...(isEarlier ? [earlierCallPart(call)] : callParts(call, asking)))
      if (call.status === 'completed') completedTools.add(call.toolName)
    }
    const said: string[] = []
    for (const { event } of turn.events) {
      for (const id of earlierCallsOf(event)) addCall(id, true)
      if ('executionId' in event) addCall(event.executionId)
      if (event.type !== 'text') continue
      said.push(event.text)
      parts.push({ type: 'text', text: event.text, state: 'done' })
    }
    parts.push(...openParts(turn, said))
    for (const { event } of hasEnded(turn) && turn.status !== 'failed' ? turn.events : []) {
      if (event.type === 'error' && event.code === 'file_left_out')
        parts.push({ type: 'text', text: event.message, state: 'done' })
    }
    for (const reply of turn.replies) {
      if (reply.kind === 'approval') addCall(reply.executionId)
      if (reply.kind === 'file') parts.push(filePart(reply, readFile))
      parts.push(...extrasOf(reply))
    }
  }
  return Promise.all(parts.map(async (part) => part))
}
