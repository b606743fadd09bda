import { exists, type Address, type Conversation, type Head } from '../record/head'
import { markActive } from '../record/thread'
import type { TurnDraft } from './draft'

/** Records where replies go, or that the bot was removed, without a turn. */
export function updateAddress(draft: TurnDraft, conversation: Conversation, address: Address | 'uninstalled'): void {
  const { head } = draft
  if (address === 'uninstalled') {
    if (exists(head)) head.chat.uninstalled = true
    return
  }
  // Only a new input brings an erased thread back.
  if (head.life.erasedAt !== undefined) return
  if (!exists(head)) markActive(draft)
  noteChat(head, conversation, address)
}

export function noteChat({ chat }: Head, conversation?: Conversation, address?: Address): void {
  if (conversation) chat.conversation = { ...conversation, user: conversation.user ?? chat.conversation?.user }
  if (address) Object.assign(chat, { address, uninstalled: undefined })
}
