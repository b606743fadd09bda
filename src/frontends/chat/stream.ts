// One answer as the AI SDK's UI message stream.
import type { FinishReason, UIMessageChunk } from 'ai'
import { hasEnded, type Turn } from '../../engine/door/door'
import type { Log, ReadFile } from '../../engine/ports'
import { describeError, errorCode } from '../../errors'
import { eventStream, type ServerEvent } from '../../http/event-stream'
import { problemFor } from '../../http/problems'
import type { Chat } from './chat'
import { chunksBetween } from './chunks'
import { partsOf, type AnswerPart, type FindExecution } from './parts'

export interface Following {
  /** The key of the input, or the number of a turn that has none. */
  input: string | number
  messageId: string
  /** The message's turns before this one. */
  earlier?: Turn[]
  /** What the client has of the message. */
  shown?: AnswerPart[]
}

const FINISH_REASONS: Partial<Record<Turn['status'], FinishReason>> = {
  completed: 'stop',
  incomplete: 'length',
  failed: 'error',
}

const WHY_NO_ANSWER: Record<string, string> = {
  turn_still_running: 'The answer is not finished yet. Resume the stream to get the rest.',
  answer_expired: 'The answer to this message has been erased, or has expired.',
}

/** Reads a call again only after an event of its own, and not for each piece of text. */
function findingAnew(chat: Chat): (turn: Turn) => FindExecution {
  const known = new Map<string, { sequence?: number; execution: ReturnType<FindExecution> }>()
  return (turn) => (id, threadId, asOf) => {
    const { sequence } =
      turn.events.findLast(
        ({ event }) => event.type === 'turnEnd' || ('executionId' in event && event.executionId === id),
      ) ?? {}
    const before = known.get(id)
    const found =
      before && before.sequence === sequence ? before : { sequence, execution: chat.findExecution(id, threadId, asOf) }
    known.set(id, found)
    return found.execution
  }
}

async function* chunksOf(chat: Chat, following: Following, signal: AbortSignal): AsyncGenerator<UIMessageChunk> {
  const { input, messageId, earlier = [] } = following
  let { shown = [] } = following
  const finder = findingAnew(chat)
  // The parts are made again for each piece of text, and a file of an earlier turn is read only once.
  const files = new Map<string, ReturnType<ReadFile>>()
  const readFile: ReadFile = (file) => files.get(file.id) ?? files.set(file.id, chat.readFile(file)).get(file.id)!
  yield { type: 'start', messageId, messageMetadata: { status: 'running' } }
  for await (const turn of chat.engine.watch({ threadId: chat.threadId, input }, signal)) {
    const parts = await partsOf([...earlier, turn], finder(turn), readFile)
    yield* chunksBetween(shown, parts)
    shown = parts
    if (!hasEnded(turn)) continue
    const { status } = turn
    yield { type: 'finish', finishReason: FINISH_REASONS[status] ?? 'other', messageMetadata: { status } }
    // These are the words for the user. The cause is for the operator.
    const apology = parts.findLast((part) => part.type === 'text')
    if (status === 'failed') yield { type: 'error', errorText: apology?.text ?? 'The turn failed.' }
  }
}

export function answerStream(chat: Chat, following: Following, log: Log): Response {
  const response = eventStream(log, async function* (signal): AsyncGenerator<ServerEvent> {
    try {
      for await (const data of chunksOf(chat, following, signal)) yield { data }
    } catch (error) {
      const { message, fields } = problemFor(chat.caller, error)
      log('error', 'response.interrupted', { threadId: chat.threadId, ...fields, ...describeError(error) })
      yield { data: { type: 'error', errorText: WHY_NO_ANSWER[errorCode(error)] ?? message } }
    }
    yield { word: '[DONE]' }
  })
  response.headers.set('x-vercel-ai-ui-message-stream', 'v1')
  return response
}
