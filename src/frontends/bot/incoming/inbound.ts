import type { Engine, Submission } from '../../../engine/engine-api'
import type { Conversation, InputBody } from '../../../record/head'
import { threadIdFor } from '../../../record/names'
import type { User } from '../../../record/views'
import type { Admitted } from '../access/gate'
import { channelOf, isAnsweredInline, tenantsOf, titleOf, type Activity } from '../activity'
import { addressOf, mayCall, type BotAddress } from '../address'
import type { BotChannel } from '../channel'
import { ActivityRefusal } from '../refusal'

/** The HTTP answer to an activity. */
export interface Acknowledgement {
  status: number
  body?: unknown
}

export interface Services {
  engine: Engine
  channel: BotChannel
  /** When the channel should have its answer. */
  deadline: number
}

/** An activity, in the thread's terms. */
export interface Inbound extends Admitted, Services {
  threadId: string
  conversation: Conversation
  user: User | undefined
  address: BotAddress
  /** Whether anything may be sent to `address`. */
  reachable: boolean
  /** The client, not the channel, says who is speaking. */
  selfDeclared: boolean
}

export function inboundOf({ activity, signed }: Admitted, services: Services): Inbound {
  const channelId = channelOf(activity)
  const { id: conversationId, conversationType } = activity.conversation
  const selfDeclared = signed && ['directline', 'webchat'].includes(channelId)
  const user = userOf(activity, selfDeclared)
  const isGroup = activity.conversation.isGroup === true || /^(channel|groupChat)$/i.test(conversationType ?? '')
  const address = addressOf(activity, signed)
  return {
    ...services,
    activity,
    signed,
    threadId: threadIdFor(channelId, conversationId),
    conversation: {
      channelId,
      conversationId,
      ...(isGroup ? { isGroup, title: titleOf(activity) } : user && { user }),
    },
    user,
    address,
    reachable: mayCall(address.serviceUrl, signed),
    selfDeclared,
  }
}

function userOf(activity: Activity, selfDeclared: boolean): User | undefined {
  const { id, name, aadObjectId } = activity.from ?? {}
  if (!id) return undefined
  const [tenantId] = tenantsOf(activity)
  const entra = { ...(aadObjectId && { aadObjectId }), ...(tenantId && { tenantId }) }
  return { id, ...(name && { name }), ...(!selfDeclared && entra) }
}

export const timeLeft = ({ deadline }: Services): number => Math.max(0, deadline - Date.now())

/** Throws if the turn's replies would have nowhere to go. */
export function submissionOf(inbound: Inbound, kind: Submission['kind'], body: InputBody): Submission {
  const { activity, threadId, conversation, user, address, reachable, signed } = inbound
  if (!reachable && !isAnsweredInline(activity)) {
    const rule = signed
      ? 'an https address'
      : 'a loopback address, such as http://127.0.0.1:3979, while BOT_APP_ID is unset'
    const message = `"serviceUrl" must be ${rule}. To get the replies in the response, set "deliveryMode" to "expectReplies".`
    throw new ActivityRefusal(400, 'invalid_service_url', message)
  }
  // A stream names the message that it answers. In a channel the conversation's id already names the thread.
  const names = !address.type || (address.type === 'personal' && !body.replaces)
  const replyTo = activity.id && names && activity.type === 'message' && { replyToId: activity.id }
  return {
    threadId,
    id: inputIdOf(activity),
    kind,
    body: { ...body, ...(replyTo && { replyTo }) },
    user,
    conversation,
    address: reachable ? address : undefined,
  }
}

/** Each edit of a message, and each reaction to it, may come under that message's id. */
function inputIdOf({ type, id, timestamp }: Activity): string | undefined {
  if (id === undefined) return undefined
  return JSON.stringify(/^message(Update|Delete|Reaction)$/.test(type) ? [type, id, timestamp] : [type, id])
}
