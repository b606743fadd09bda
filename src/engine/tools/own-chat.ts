// Finds a person's own chat with the bot, or has the channel open one.
import { idsOf } from '../../protocol/calls/approvals'
import { beginChat } from '../../protocol/inputs/address'
import type { Head } from '../../record/head'
import { normalUserId, threadIdFor } from '../../record/names'
import type { Thread } from '../../record/thread'
import type { User } from '../../record/views'
import { findThreads } from '../../threads/directory'
import type { ThreadScope } from '../run/turn-context'
import { commitAndWake } from '../wake-ups'

export const isReachable = ({ chat }: Head): boolean => chat.address !== undefined && !chat.uninstalled

/** The new chat is a thread like any other, so it is found next time, and is erased with its owner. */
async function openChat({ services, thread }: ThreadScope, user: User): Promise<Thread | undefined> {
  const { address } = thread.head.chat
  const opened = address && (await services.channel.openChat?.(address, user))
  if (!opened) return undefined
  const id = threadIdFor(opened.conversation.channelId, opened.conversation.conversationId)
  await commitAndWake(services, id, (draft) => beginChat(draft, opened.conversation, opened.address))
  const chat = await services.records.read(id)
  return isReachable(chat.head) ? chat : undefined
}

/** User ids mean something only within this thread's channel. */
export async function ownChatOf(scope: ThreadScope, user: User): Promise<Thread | undefined> {
  const { services, thread } = scope
  const userId = normalUserId(user.id)
  const channelId = thread.head.chat.address && thread.head.chat.conversation?.channelId
  const known = (await findThreads(services.records, { userId, botChats: true })).items.find(({ head }) => {
    const { user: owner, channelId: theirs } = head.chat.conversation ?? {}
    return isReachable(head) && idsOf(owner).includes(userId) && (!channelId || theirs === channelId)
  })
  return known ?? openChat(scope, user)
}
