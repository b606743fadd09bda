// An agent may reply with a channel's activity or card. The rules treat those as opaque, and ask here what one holds.
import type { InputBody, Reply } from '../record/head'
import type { JournalAttachment, JournalTurn } from '../record/views'

type Sent = Partial<Record<'contentType' | 'name' | 'contentUrl' | 'content', unknown>>

const ADAPTIVE_CARD = 'application/vnd.microsoft.card.adaptive'
/** A sign-in card's link signs in whoever opens it. */
const CARD = /^application\/vnd\.microsoft\.card\.(?!oauth|signin)/

const activityOf = (reply: Reply): Partial<Record<'type' | 'text' | 'attachments', unknown>> =>
  reply.kind === 'activity' ? reply.activity : {}

function attachmentsOf(reply: Reply): Sent[] {
  if (reply.kind === 'file') return [reply]
  const { attachments } = activityOf(reply)
  return Array.isArray(attachments) ? attachments.map((attachment: unknown) => Object(attachment) as Sent) : []
}

export const cardActivity = (card: object): object => ({
  type: 'message',
  attachments: [{ contentType: ADAPTIVE_CARD, content: card }],
})

export function textsOf(replies: Reply[]): string[] {
  const texts = replies.map((reply) => (reply.kind === 'text' ? reply.text : activityOf(reply).text))
  return texts.filter((text): text is string => typeof text === 'string' && text !== '')
}

/** The Adaptive Card that a reply carries, if it does. */
export const cardIn = (reply: Reply): object | undefined =>
  attachmentsOf(reply).find(({ contentType }) => contentType === ADAPTIVE_CARD)?.content as object | undefined

/** Whether a hosted bot's activity holds what its sender has typed, although it is no message. */
export const isTyped = ({ activity }: InputBody): boolean =>
  activity?.type === 'invoke' || activity?.type === 'messageUpdate'

export const isMessage = (reply: Reply): boolean =>
  reply.kind !== 'activity' || (activityOf(reply).type === 'message' && !reply.target)

/** Nobody misses a hosted bot's typing indicator, or its edit of a message. */
export const wouldBeMissed = (reply: Reply): boolean =>
  reply.kind !== 'activity' ||
  (!reply.target && /^(message|AdaptiveCard|undefined)$/.test(String(activityOf(reply).type)))

function described({ contentType, name }: Sent): JournalAttachment {
  return {
    contentType: String(contentType).slice(0, 100),
    ...(typeof name === 'string' && { name: name.slice(0, 200) }),
  }
}

/** What the journal keeps of a user's files, which is neither their content nor their address. */
export function filesIn({ attachments = [] }: InputBody): JournalAttachment[] | undefined {
  // Teams attaches each message's own HTML.
  const files = attachments.filter(({ contentType, name }) => name ?? contentType !== 'text/html')
  return files.length > 0 ? files.slice(0, 20).map(described) : undefined
}

function describeSent(sent: Sent): JournalAttachment {
  const { contentType, contentUrl: url, content: card } = sent
  return {
    ...described(sent),
    ...(typeof url === 'string' && /^https?:/i.test(url) && { url }),
    ...(CARD.test(String(contentType)) && { card }),
  }
}

/** What the journal keeps of a turn's cards, files and sources. It keeps nothing for replies of text alone. */
export function shownIn(replies: Reply[]): Pick<JournalTurn, 'attachments' | 'sources'> | undefined {
  const attachments = replies.flatMap(attachmentsOf).map(describeSent)
  const cited = replies.flatMap((reply) => (reply.kind === 'text' ? (reply.citations ?? []) : []))
  const sources = [...new Map(cited.map((source) => [source.number, source])).values()]
  if (attachments.length + sources.length === 0) return undefined
  return { ...(attachments.length > 0 && { attachments }), ...(sources.length > 0 && { sources }) }
}
