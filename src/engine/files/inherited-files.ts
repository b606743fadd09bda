// A sub-agent reads the conversation's files where they are stored, in the threads above it.
import type { ModelMessage } from 'ai'
import type { Attachment } from '../../agent/attachments'
import { filesIn, textPart } from '../../agent/model/parts'
import { openCall } from '../../record/calls'
import type { StoredMessage } from '../../record/head'
import type { Items } from '../../record/logs/items'
import { forModel } from '../../words/files'
import type { ThreadScope } from '../run/turn-context'
import { attachmentsIn, storedConversation, withFiles } from './attachments'

/** The people's messages with files, oldest first. Only the topmost thread has people in it. */
async function messagesAbove({ services, thread }: ThreadScope): Promise<{ items: Items; messages: StoredMessage[] }> {
  const { records } = services
  const link = thread.head.parent
  if (!link) return { items: thread.items, messages: [] }
  const cached = records.cached(link.threadId)
  const parent = cached && openCall(cached.head, link.executionId) ? cached : await records.read(link.threadId)
  const { head, items } = parent
  if (head.life.generation !== link.generation) return { items, messages: [] }
  if (head.parent) return messagesAbove({ services, thread: parent })

  // A later turn's message may not have passed `beforeTurn` yet.
  const isCallersTurn = head.active !== undefined && head.active.turn === openCall(head, link.executionId)?.turn
  const messages = await storedConversation(parent, isCallersTurn)
  return { items, messages: messages.filter((stored) => attachmentsIn(items, stored).length > 0) }
}

/** The files of the newest message come first. */
export async function inheritedFiles(scope: ThreadScope): Promise<Attachment[]> {
  const { items, messages } = await messagesAbove(scope)
  return messages.reverse().flatMap((stored) => attachmentsIn(items, stored))
}

/** The message that goes before a sub-agent's task. It holds the files, and nothing that people said. */
export async function inheritedMessages(scope: ThreadScope): Promise<ModelMessage[]> {
  const { items, messages } = await messagesAbove(scope)
  const names = messages.flatMap((stored) => attachmentsIn(items, stored))
  if (names.length === 0) return []
  const files = (await withFiles(items, messages)).flatMap(filesIn)
  return [{ role: 'user', content: [textPart(forModel.inherited(names)), ...files] }]
}
