import type { Conversation, User } from '../../engine/door/door'
import { digest, INPUT_KEY_LENGTH, isOfChannel, threadIdFor, threadOfExecution } from '../../engine/door/ids'

const CHANNEL = 'responses'
const TEMPORARY_CHANNEL = 'responses-temporary'

/** A response is the turn of one input in one thread. */
export interface ResponseRef {
  threadId: string
  /** The input's key. */
  input: string
}

const idPattern = new RegExp(`^resp_([0-9a-f]{9,})_([\\w-]{${INPUT_KEY_LENGTH}})$`)
const messagePattern = new RegExp(`^msg_([0-9a-f]+_[\\w-]{${INPUT_KEY_LENGTH}})_(\\d+)(?:_\\d+)?$`)

/** Only these channels' threads are reached, so that the key of this function opens nobody's chat with the bot. */
const isOurs = (threadId: string): boolean => isOfChannel(threadId, CHANNEL) || isOfChannel(threadId, TEMPORARY_CHANNEL)

export function responseId({ threadId, input }: ResponseRef): string {
  return `resp_${threadId}_${input}`
}

export function parseResponseId(id: string): ResponseRef | undefined {
  const [, threadId, input] = (id.length <= 100 && idPattern.exec(id)) || []
  return threadId && input && isOurs(threadId) ? { threadId, input } : undefined
}

export function messageId({ threadId, input }: ResponseRef, ordinal: number): string {
  return `msg_${threadId}_${input}_${ordinal}`
}

/** A stream adds to the id of a message that it had to begin again. `id` is the stored one. */
export function parseMessageId(sent: string): { ref: ResponseRef; id: string } | undefined {
  const [, response, ordinal] = messagePattern.exec(sent) ?? []
  const ref = parseResponseId(`resp_${response}`)
  return ref && { ref, id: messageId(ref, Number(ordinal)) }
}

/** Undefined unless it is a call in one of this front end's threads. */
export function threadOfCall(id: string): string | undefined {
  const threadId = threadOfExecution(id)
  return threadId && isOurs(threadId) ? threadId : undefined
}

/** Told from the id alone, so that continuing a response costs no read. */
export const isTemporary = ({ threadId }: ResponseRef): boolean => isOfChannel(threadId, TEMPORARY_CHANNEL)

/** The thread that a request begins, or branches into. It depends on nothing else, so that a retry finds it. */
export function ownThread(
  inputId: string,
  previous: ResponseRef | undefined,
  { user, temporary }: { user?: User; temporary: boolean },
): { threadId: string; conversation: Conversation } {
  const channelId = temporary ? TEMPORARY_CHANNEL : CHANNEL
  const conversationId = `conv_${digest([previous ? responseId(previous) : null, inputId], 32)}`
  return {
    threadId: threadIdFor(channelId, conversationId),
    conversation: { channelId, conversationId, ...(user && { user }), ...(temporary && { temporary }) },
  }
}
