import { exists, type Address, type Conversation, type Head } from '../../record/head'
import { markActive } from '../../record/thread'
import type { User } from '../../record/views'
import type { TurnDraft } from '../draft'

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

/** Someone whose data was erased can still be asked in a chat that the bot opens. Nothing of the old thread comes back. */
export function beginChat(draft: TurnDraft, conversation: Conversation, address: Address): void {
  if (exists(draft.head)) return
  markActive(draft)
  noteChat(draft.head, conversation, address)
}

/**
 * A chat keeps its first owner, and a group never gets one. Whoever is named before the first message, such as the
 * service that announces the bot, holds the place only until then.
 */
function ownerOf({ chat, inbox }: Head, { user, isGroup }: Conversation, isMessage: boolean): Partial<Conversation> {
  const known = chat.conversation
  const isOpen = !known?.user || known.unclaimed || inbox.accepted === 0
  if (!user || (known?.isGroup && !isGroup)) return { user: known?.user, unclaimed: isOpen || undefined }
  if (isOpen) return { user, unclaimed: !isMessage || undefined }
  // Not every activity carries all that is known of its sender.
  return { user: known.user?.id === user.id ? { ...known.user, ...user } : known.user }
}

function soleMemberOf({ chat }: Head, given: Conversation, writer: User | undefined): Conversation['soleMember'] {
  const known = !chat.conversation && given.isGroup ? null : chat.conversation?.soleMember
  if (!writer) return known
  const member = known === null ? given.soleMember : known
  return member?.id === writer.id ? member : undefined
}

export function noteChat(
  head: Head,
  conversation?: Conversation,
  address?: Address,
  isMessage = false,
  writer?: User,
): void {
  const { chat } = head
  if (conversation) {
    const { user, unclaimed } = ownerOf(head, conversation, isMessage)
    const { isGroup, title } = chat.conversation ?? {}
    chat.conversation = {
      ...conversation,
      isGroup: isGroup || conversation.isGroup,
      title: conversation.title ?? title,
      user,
      unclaimed: user && unclaimed,
      soleMember: soleMemberOf(head, conversation, writer),
    }
  }
  if (address) Object.assign(chat, { address, uninstalled: undefined })
}

/** Whether their words must be told apart from others': in a group, and in a chat that someone else owns. */
export function isGuest({ chat: { conversation } }: Head, user: User | undefined): boolean {
  return conversation?.isGroup === true || (conversation?.user !== undefined && conversation.user.id !== user?.id)
}
