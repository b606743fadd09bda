import { channelOf, tenantsOf, type Activity } from './activity'

/** The stored form of a conversation reference. It is in every write of the thread's head, so it is kept short. */
export type BotAddress = {
  serviceUrl: string
  channelId: string
  conversationId: string
  bot?: { id: string; name?: string }
  /** Teams' `personal`, `groupChat` or `channel`. */
  type?: string
  tenantId?: string
  /** No token vouched for it, so it never gets one of ours, whatever the settings are by then. */
  unsigned?: true
  /** Only in a turn's `replyTo`. */
  replyToId?: string
}

export function addressOf(activity: Activity, signed: boolean): BotAddress {
  const { serviceUrl = '', conversation, recipient } = activity
  const [tenantId] = tenantsOf(activity)
  return {
    serviceUrl,
    channelId: channelOf(activity),
    conversationId: conversation.id,
    ...(recipient?.id && { bot: { id: recipient.id, ...(recipient.name && { name: recipient.name }) } }),
    ...(conversation.conversationType && { type: conversation.conversationType }),
    ...(tenantId && { tenantId }),
    ...(!signed && { unsigned: true }),
  }
}

/** The fields that place an outgoing activity in its conversation. */
export function envelopeOf(address: BotAddress): Record<string, unknown> {
  const { channelId, conversationId, type, tenantId, bot, replyToId } = address
  return { channelId, conversation: { id: conversationId, conversationType: type, tenantId }, from: bot, replyToId }
}

/** Whether a request may go to this service: to loopback always, and elsewhere only over TLS and with a token. */
export function mayCall(serviceUrl: string, signed: boolean): boolean {
  const url = URL.parse(serviceUrl)
  if (!url || url.username || url.password || !/^https?:$/.test(url.protocol)) return false
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname) || (signed && url.protocol === 'https:')
}

/** An id within a connector's path. Teams' own punctuation is legal there and stays. */
export const pathSegment = (id: string): string => id.replace(/[^\w:@;=.~-]+/g, encodeURIComponent)
