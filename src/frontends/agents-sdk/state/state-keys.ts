// Which of the SDK's storage keys hold a conversation's state.
import { threadIdFor } from '../../../engine/door/ids'
import { channelOf } from '../../bot/activity'

/** Where a key's item lies in a thread's state. */
interface StatePlace {
  threadId: string
  name: string
}

export const threadOf = (channelId: string, conversationId: string): string =>
  threadIdFor(channelOf({ channelId }), conversationId)

/** The conversation of a turn that came through the HTTP API is its thread, and so is its user. */
export const API_CHANNEL = 'turnkeep-api'

/**
 * The places that a key may name: `CHANNEL/conversations/ID/NAMESPACE` is `ConversationState`'s and
 * `CHANNEL/BOT/conversations/ID` is `TurnState`'s. An id may hold slashes, so there can be several.
 */
export function placesOf(key: string): StatePlace[] {
  const scopes = key.startsWith(`${API_CHANNEL}/`) ? 'conversations|users' : 'conversations'
  const [, start = '', channelId = '', rest = ''] =
    new RegExp(`^(([^/]+)/(?:[^/]+/)??(?:${scopes}))/(.+)$`, 's').exec(key) ?? []
  // The SDK's stored references lie under `proactive/conversations/`, for any conversation to read.
  if (!rest || channelId === 'proactive') return []
  const parts = rest.split('/')
  return parts.slice(0, 8).map((_, index) => {
    const id = parts.slice(0, index + 1).join('/')
    // Without the id a name is short, and holds in a branch of the thread too.
    return { threadId: channelId === API_CHANNEL ? id : threadOf(channelId, id), name: start + rest.slice(id.length) }
  })
}
