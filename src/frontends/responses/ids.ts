import type { Conversation } from '../../record/head'
import { conversationPrefix, digest, INPUT_KEY_LENGTH, threadIdFor } from '../../record/names'
import type { User } from '../../record/views'

const CHANNEL = 'responses'

/** A response is the turn of one input in one thread. */
export interface ResponseRef {
  threadId: string
  key: string
}

// Only this channel's threads match, so that the key of this function opens nobody's chat with the bot.
const channelSuffix = threadIdFor(CHANNEL, '').slice(conversationPrefix('').length)
const idPattern = new RegExp(`^resp_([0-9a-f]+${channelSuffix})_([\\w-]{${INPUT_KEY_LENGTH}})$`)

export function responseId({ threadId, key }: ResponseRef): string {
  return `resp_${threadId}_${key}`
}

export function parseResponseId(id: string): ResponseRef | undefined {
  const [, threadId, key] = (id.length <= 100 && idPattern.exec(id)) || []
  return threadId && key ? { threadId, key } : undefined
}

/** The thread that a request begins, or branches into. It depends on nothing else, so that a retry finds it. */
export function ownThread(
  inputId: string,
  previous?: ResponseRef,
  user?: User,
): { threadId: string; conversation: Conversation } {
  const conversationId = `conv_${digest([previous ? responseId(previous) : null, inputId], 32)}`
  return {
    threadId: threadIdFor(CHANNEL, conversationId),
    conversation: { channelId: CHANNEL, conversationId, ...(user && { user }) },
  }
}
