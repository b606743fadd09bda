// An activity in the thread's terms, and the ways to answer it.
import { clientNamed } from '../../../agent/time-zone'
import type { Content, Conversation, EndedTurn, Submission, User } from '../../../engine/door/door'
import { threadIdFor } from '../../../engine/door/ids'
import type { Engine } from '../../../engine/engine'
import type { Admitted } from '../access/admission'
import {
  ActivityRefusal,
  channelOf,
  expectsReplies,
  isAnsweredInline,
  isFromCopilot,
  SELF_DECLARED,
  tenantsOf,
  titleOf,
  type Activity,
} from '../activity'
import { canStream, envelopeOf, mayCall, type BotAddress } from '../bot-service'
import type { BotChannel } from '../channel'
import { renderWithFile } from '../outgoing/render'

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
  const selfDeclared = signed && SELF_DECLARED.includes(channelId)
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
      // Copilot calls a person's own chat a group, and nothing in the activity proves that nobody else can read it.
      ...(isGroup && address.copilot === true && { soleMember: user }),
    },
    user,
    address,
    reachable: mayCall(address.serviceUrl, signed),
    selfDeclared,
  }
}

function addressOf(activity: Activity, signed: boolean): BotAddress {
  const { serviceUrl = '', conversation, recipient } = activity
  const [tenantId] = tenantsOf(activity)
  return {
    serviceUrl,
    channelId: channelOf(activity),
    conversationId: conversation.id,
    ...(recipient?.id && { bot: { id: recipient.id, ...(recipient.name && { name: recipient.name }) } }),
    ...(conversation.conversationType && { type: conversation.conversationType }),
    ...(isFromCopilot(activity) && { copilot: true }),
    ...(tenantId && { tenantId }),
    ...(!signed && { unsigned: true }),
  }
}

function userOf(activity: Activity, selfDeclared: boolean): User | undefined {
  const { id, name, aadObjectId } = activity.from ?? {}
  if (!id) return undefined
  const [tenantId] = tenantsOf(activity)
  const entra = { ...(aadObjectId && { aadObjectId }), ...(tenantId && { tenantId }) }
  return { id, ...(name && { name }), ...(!selfDeclared && entra) }
}

/** Some Teams clients name the zone only in the `clientInfo` entity. A zone that is unknown is passed over. */
function clientOf({ localTimezone, locale, entities = [] }: Activity): Content['client'] {
  const all = entities.map((entity) => Object(entity) as Record<string, unknown>)
  const info = all.find(({ type }) => type === 'clientInfo')
  return clientNamed({ timeZone: localTimezone || info?.timezone, locale: locale || info?.locale })
}

export const timeLeft = ({ deadline }: Services): number => Math.max(0, deadline - Date.now())

/** Throws if the turn's replies would have nowhere to go. */
export function submissionOf(inbound: Inbound, kind: Submission['kind'], body: Content): Submission {
  const { activity, threadId, conversation, user, address, reachable, signed } = inbound
  if (!reachable && !isAnsweredInline(activity)) {
    const rule = signed
      ? 'an https address'
      : 'a loopback address, such as http://127.0.0.1:3979, while BOT_APP_ID is unset'
    const message = `"serviceUrl" must be ${rule}. To get the replies in the response, set "deliveryMode" to "expectReplies".`
    throw new ActivityRefusal(400, 'invalid_service_url', message)
  }
  // A stream names the message that it answers. In a channel the conversation's id already names the thread.
  const namesMessage = !address.type || (canStream(address) && !body.replaces)
  const replyTo = activity.id && namesMessage && activity.type === 'message' && { replyToId: activity.id }
  const client = kind === 'message' && clientOf(activity)
  return {
    threadId,
    id: inputIdOf(activity),
    kind,
    body: { ...body, ...(replyTo && { replyTo }), ...(client && { client }) },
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

/** Hands an input to the thread. Its replies go to the connector, or into the answer if the sender expects them. */
export async function runTurn(inbound: Inbound, submission: Submission): Promise<Acknowledgement> {
  if (expectsReplies(inbound.activity))
    return acknowledge(inbound, await repliesOf(inbound, await ask(inbound, submission)))
  await inbound.engine.submit(submission, { runForMs: timeLeft(inbound) })
  return acknowledge(inbound)
}

/** Waits for the turn, whose replies are then not sent to the connector. */
export const ask = (inbound: Inbound, submission: Submission): Promise<EndedTurn> =>
  inbound.engine.ask(submission, { withinMs: timeLeft(inbound) })

async function repliesOf({ address, engine, threadId }: Inbound, { replies }: EndedTurn): Promise<object[]> {
  const rendered = replies.map((reply) => renderWithFile(reply, address, (file) => engine.readFile(threadId, file)))
  return (await Promise.all(rendered)).flat().map(({ body, id }) => ({ id, ...body }))
}

export function acknowledge({ activity, address }: Inbound, replies: object[] = []): Acknowledgement {
  if (!expectsReplies(activity)) return { status: 200 }
  const envelope = { ...envelopeOf({ ...address, replyToId: activity.id }), recipient: activity.from }
  return { status: 200, body: { activities: replies.map((reply) => ({ ...envelope, ...reply })) } }
}

/** Answers an activity that makes no turn. The remark is not stored, so it may be lost: nothing must depend on it. */
export async function remark(inbound: Inbound, said: string | object): Promise<Acknowledgement> {
  const { activity, address, channel, reachable } = inbound
  const message = typeof said === 'string' ? { type: 'message', textFormat: 'plain', text: said } : said
  if (reachable && !expectsReplies(activity)) {
    await channel.send(address, message, { signal: AbortSignal.timeout(timeLeft(inbound)) }).catch(() => undefined)
  }
  return acknowledge(inbound, [message])
}
