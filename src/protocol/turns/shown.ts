// What the journal keeps of a turn's cards, files and sources. A file's content stays out, and so does the address of a user's file.
import type { InputBody, Reply } from '../../record/head'
import type { JournalAttachment, JournalTurn } from '../../record/views'

type Sent = Partial<Record<'contentType' | 'name' | 'contentUrl' | 'content', unknown>>

/** A sign-in card's link signs in whoever opens it. */
const CARD = /^application\/vnd\.microsoft\.card\.(?!oauth|signin)/

function described({ contentType, name }: Sent): JournalAttachment {
  return {
    contentType: String(contentType).slice(0, 100),
    ...(typeof name === 'string' && { name: name.slice(0, 200) }),
  }
}

export function filesIn({ attachments = [] }: InputBody): JournalAttachment[] | undefined {
  // Teams attaches each message's own HTML.
  const files = attachments.filter(({ contentType, name }) => name ?? contentType !== 'text/html')
  return files.length > 0 ? files.slice(0, 20).map(described) : undefined
}

function attachmentsOf(reply: Reply): JournalAttachment[] {
  const { attachments } = reply.kind === 'activity' ? (reply.activity as { attachments?: unknown }) : {}
  if (!Array.isArray(attachments)) return []
  return attachments.map((attachment: unknown) => {
    const sent = Object(attachment) as Sent
    const { contentType, contentUrl: url, content: card } = sent
    return {
      ...described(sent),
      ...(typeof url === 'string' && /^https?:/i.test(url) && { url }),
      ...(CARD.test(String(contentType)) && { card }),
    }
  })
}

/** Undefined for replies of text alone, which cost nothing more. */
export function shownIn(replies: Reply[]): Pick<JournalTurn, 'attachments' | 'sources'> | undefined {
  const attachments = replies.flatMap(attachmentsOf)
  const cited = replies.flatMap((reply) => (reply.kind === 'text' ? (reply.citations ?? []) : []))
  const sources = [...new Map(cited.map((source) => [source.number, source])).values()]
  if (attachments.length + sources.length === 0) return undefined
  return { ...(attachments.length > 0 && { attachments }), ...(sources.length > 0 && { sources }) }
}
