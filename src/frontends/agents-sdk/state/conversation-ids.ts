import { randomBytes } from 'node:crypto'
import type { ConversationReference } from '@microsoft/agents-activity'
import { digest } from '../../../engine/door/ids'
import { TurnkeepError } from '../../../errors'
import type { StorageV2 } from '../../../storage/contract'
import { threadOf } from './state-keys'

export interface DelegatedConversation {
  /** The user's own conversation. */
  conversationReference: ConversationReference
  oAuthScope?: string
}

export interface ResolvedConversation extends DelegatedConversation {
  /** The thread of the user's conversation, for `POST /api/proactive`. */
  threadId: string
}

/**
 * The ids under which a conversation that was delegated to another agent maps back to the user's. An id is 192
 * random bits followed by the user's id, and only its hash is stored. So one item is enough, and it can lie under
 * `users/<id>/conversation-ids/`, to be exported and erased with that user. One with no user belongs to nobody.
 */
export class ConversationIdFactory {
  readonly #storage: StorageV2
  readonly #ttl: number | undefined

  /** `ttl` is the seconds after which an id expires. Without it, ids last until they are deleted. */
  constructor(storage: StorageV2, { ttl }: { ttl?: number } = {}) {
    this.#storage = storage
    this.#ttl = ttl
  }

  async create({ conversationReference, oAuthScope }: DelegatedConversation): Promise<string> {
    const id =
      randomBytes(24).toString('base64url') + Buffer.from(conversationReference?.user?.id ?? '').toString('base64url')
    const key = keyOf(id)
    if (!key || !conversationReference?.channelId || !conversationReference.conversation?.id) {
      const message = 'The reference needs a channelId and a conversation id, and its user id may have up to 384 bytes.'
      throw new TurnkeepError('invalid_conversation_reference', message)
    }
    const entry = { conversationReference, oAuthScope }
    const results = await this.#storage.write({ [key]: entry }, { mode: 'createOnly', ttl: this.#ttl })
    results.assertSucceeded()
    return id
  }

  /** Undefined for an id that is unknown, deleted or expired, or whose user was erased. */
  async resolve(id: string): Promise<ResolvedConversation | undefined> {
    const key = keyOf(id)
    const entry = key && (await this.#storage.read<DelegatedConversation>([key])).value(key)
    if (!entry) return undefined
    const { channelId, conversation } = entry.conversationReference
    return { ...entry, threadId: threadOf(channelId, conversation.id) }
  }

  /** Harmless for an id that is already gone. */
  async delete(id: string): Promise<void> {
    const key = keyOf(id)
    if (key) await this.#storage.delete([key])
  }
}

/** Ids come back from other agents, so anything may stand here. */
function keyOf(id: string): string | undefined {
  const owner = /^[\w-]{32}([\w-]{0,512})$/.exec(id)?.[1]
  if (owner === undefined) return undefined
  const folder = owner && `users/${encodeURIComponent(Buffer.from(owner, 'base64url').toString())}/`
  return `${folder}conversation-ids/${digest(id, 64)}`
}
