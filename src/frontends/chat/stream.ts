// One answer as the AI SDK's UI message stream.
import type { FinishReason, UIMessageChunk } from 'ai'
import type { LiveProgress } from '../../engine/engine-api'
import { WAIT_MS } from '../../engine/intake/api-input'
import { eventsOf } from '../../engine/intake/progress'
import type { Log } from '../../engine/ports'
import { describeError, TurnkeepError } from '../../errors'
import { eventStream, type ServerEvent } from '../../http/event-stream'
import { problemFor } from '../../http/problems'
import type { Chat } from './chat'
import { chunksBetween } from './chunks'
import { partsOf, statusOf, type AnswerPart, type AnswerStatus, type FindExecution } from './parts'

export interface Following {
  /** The key of the input, or the number of a turn that has none. */
  input: string | number
  messageId: string
  /** The message's turns before this one. */
  earlier?: LiveProgress[]
  /** What the client has of the message. */
  shown?: AnswerPart[]
}

const FINISH_REASONS: Partial<Record<AnswerStatus, FinishReason>> = {
  completed: 'stop',
  incomplete: 'length',
  failed: 'error',
}

/** Reads a call again only after an event of its own, and not for each piece of text. */
function findingAnew(chat: Chat): (progress: LiveProgress) => FindExecution {
  const known = new Map<string, { sequence?: number; execution: ReturnType<FindExecution> }>()
  return (progress) => (id, threadId) => {
    const { sequence } =
      eventsOf(progress).findLast(
        ({ event }) => event.type === 'turnEnd' || ('executionId' in event && event.executionId === id),
      ) ?? {}
    const before = known.get(id)
    const found =
      before && before.sequence === sequence ? before : { sequence, execution: chat.findExecution(id, threadId) }
    known.set(id, found)
    return found.execution
  }
}

async function* chunksOf(chat: Chat, following: Following, signal: AbortSignal): AsyncGenerator<UIMessageChunk> {
  const { input, messageId, earlier = [] } = following
  let { shown = [] } = following
  const finder = findingAnew(chat)
  const late = AbortSignal.timeout(WAIT_MS)
  yield { type: 'start', messageId, messageMetadata: { status: 'running' } }
  for await (const progress of chat.engine.followProgress(chat.threadId, input, AbortSignal.any([signal, late]))) {
    if (!progress) break
    const parts = await partsOf([...earlier, progress], finder(progress))
    // A chat has no address to send the notice to. It is taken back once the turn goes on.
    if (progress.delay && !parts.some((part) => part.type === 'text' && part.state === 'streaming')) {
      parts.push({ type: 'text', text: progress.delay, state: 'done' })
    }
    yield* chunksBetween(shown, parts)
    shown = parts
    if (progress.status !== 'finished') continue
    const status = statusOf(progress)
    yield { type: 'finish', finishReason: FINISH_REASONS[status] ?? 'other', messageMetadata: { status } }
    // These are the words for the user. The cause is for the operator.
    const apology = parts.findLast((part) => part.type === 'text')
    if (status === 'failed') yield { type: 'error', errorText: apology?.text ?? 'The turn failed.' }
    return
  }
  if (signal.aborted) return
  throw late.aborted
    ? new TurnkeepError('turn_still_running', 'The answer is not finished yet. Resume the stream to get the rest.')
    : new TurnkeepError('answer_expired', 'The answer to this message has been erased, or has expired.')
}

export function answerStream(chat: Chat, following: Following, log: Log): Response {
  const response = eventStream(log, async function* (signal): AsyncGenerator<ServerEvent> {
    try {
      for await (const data of chunksOf(chat, following, signal)) yield { data }
    } catch (error) {
      const { message, fields } = problemFor(chat.caller, error)
      log('error', 'response.interrupted', { threadId: chat.threadId, ...fields, ...describeError(error) })
      yield { data: { type: 'error', errorText: message } }
    }
    yield { word: '[DONE]' }
  })
  response.headers.set('x-vercel-ai-ui-message-stream', 'v1')
  return response
}
