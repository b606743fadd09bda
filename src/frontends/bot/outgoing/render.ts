// Turns a reply into the activities that carry it.
import type { User } from '../../../engine/door/door'
import type { Citation, OutboundMessage, ReadFile, Reply } from '../../../engine/ports'
import { TEAMS } from '../activity'
import { ADAPTIVE_CARD, approvalCards } from '../approvals/approval-card'
import type { BotAddress } from '../bot-service'
import { fileMessages, needsContent, type Upload } from './file-messages'
import { clip, splitText } from './split-text'
import type { Activity, OpenStream } from './stream'

/**
 * An activity without its envelope. `$stream` is the stream that it ends and `$replaces` a card; neither is sent.
 * With `$upload` it is no message, but a file to put.
 */
export type Outgoing = Activity & { $stream?: OpenStream; $replaces?: string; $upload?: Upload }

type Rendered = OutboundMessage & { body: Outgoing }

const MAX_TEAMS_SUGGESTIONS = 3

export const holding = (card: object): Outgoing => ({
  type: 'message',
  attachments: [{ contentType: ADAPTIVE_CARD, content: card }],
})

function activityMessages({ activity, id, target, replaces }: Extract<Reply, { kind: 'activity' }>): Rendered[] {
  const given = activity as Outgoing
  const whole = given.type === 'AdaptiveCard' ? holding(given) : { ...given, type: given.type ?? 'message' }
  const body: Outgoing = { ...whole, ...(replaces && { $replaces: replaces }) }
  const splits = body.type === 'message' && typeof given.text === 'string' && !target
  const parts = splits ? splitText(given.text as string) : []
  if (parts.length < 2) return [{ body, id, target }]
  // Cards and buttons follow the text that introduces them.
  const leading = parts.slice(0, -1).map((text) => ({ body: { type: 'message', textFormat: given.textFormat, text } }))
  return [...leading, { body: { ...body, text: parts.at(-1) }, id }]
}

function messagesOf(reply: Exclude<Reply, { kind: 'file' }>, isTeams: boolean, canEdit: boolean): Rendered[] {
  if (reply.kind === 'activity') return activityMessages(reply)
  if (reply.kind === 'text') return splitText(reply.text).map((text) => ({ body: { type: 'message', text } }))
  // The last has the buttons.
  return approvalCards(reply, isTeams).map((card, index, { length }) => ({
    body: holding(card),
    keepsId: canEdit && index === length - 1,
  }))
}

function mentioning(body: Outgoing, { id, name }: User, isTeams: boolean): Outgoing {
  const label = name?.replace(/[<>\s]+/g, ' ').trim() || 'you'
  const text = isTeams ? `<at>${label.replaceAll('&', '&amp;')}</at>` : `@${label}`
  const entities = [...(body.entities ?? []), { type: 'mention', text, mentioned: { id, name: label } }]
  // Markdown that opens a block must stay at the start of its line.
  const gap = /^\s*([#>|*+-]|```|~~~|\d+\.)/.test(String(body.text)) ? '\n\n' : ' '
  return { ...body, text: typeof body.text === 'string' ? text + gap + body.text : text, entities }
}

/** Teams shows three at most, and none beside an attachment. */
function suggesting(body: Outgoing, { suggestions, to }: Reply, isTeams: boolean): Outgoing {
  if (!suggestions || body.type !== 'message' || (isTeams && (body.attachments as unknown[])?.length)) return body
  const offered = isTeams ? suggestions.slice(0, MAX_TEAMS_SUGGESTIONS) : suggestions
  const actions = offered.map((value) => ({ type: 'imBack', title: value, value }))
  return { ...body, suggestedActions: { ...(to && { to: [to.id] }), actions } }
}

function renderReply(reply: Reply, address: BotAddress, base64?: string): Rendered[] {
  const isTeams = address.channelId === TEAMS
  // Neither Web Chat nor Copilot edits a message, or passes on its rating.
  const keepsId = isTeams && !address.copilot
  const messages =
    reply.kind === 'file'
      ? fileMessages(reply, address, base64).map((body): Rendered => ({ body }))
      : messagesOf(reply, isTeams, keepsId)
  const [first, last] = [messages[0], messages.at(-1)]
  if (first && reply.stream) first.body.$stream = reply.stream as OpenStream
  if (first && reply.mentions && reply.to && !address.copilot) first.body = mentioning(first.body, reply.to, isTeams)
  if (last) last.body = suggesting(last.body, reply, isTeams)
  if (reply.kind !== 'text' || !reply.ai) return messages
  return messages.map(({ body }) => ({ body: labelled(body, reply.citations, { rated: keepsId }), keepsId }))
}

export async function renderWithFile(reply: Reply, address: BotAddress, readFile: ReadFile): Promise<Rendered[]> {
  const base64 = reply.kind === 'file' && needsContent(reply, address) ? await readFile(reply) : undefined
  return renderReply(reply, address, base64)
}

const MAX_CITATIONS = 20
/** What citations may take of the room that `splitText` leaves in a message. */
const CITATIONS_LENGTH = 14_000
const MESSAGE = 'https://schema.org/Message'
const CITED = /\[(\d+(?:\s*[,;]\s*\d+)*)\]/g

function claimOf({ number, title, url, text }: Citation): object {
  const appearance = {
    '@type': 'DigitalDocument',
    name: clip(title, 80),
    ...(url && url.length <= 2000 && { url }),
    ...(text && { abstract: clip(text, 160) }),
  }
  return { '@type': 'Claim', position: number, appearance }
}

/** Teams links `[1][2]`, and not `[1, 2]`. Only what a message itself cites goes with it. */
function cite(text: string, citations: Citation[]): { text: string; claims: object[] } {
  const byNumber = new Map(citations.map((citation) => [citation.number, citation]))
  const cited = new Set<Citation>()
  const marked = text.replace(CITED, (whole, list: string) => {
    const found = list.split(/[,;]/).map((number) => byNumber.get(Number(number)))
    for (const citation of found) if (citation) cited.add(citation)
    return found.every(Boolean) ? found.map((citation) => `[${citation?.number}]`).join('') : whole
  })
  let room = CITATIONS_LENGTH
  const claims = [...cited].slice(0, MAX_CITATIONS).map(claimOf)
  return { text: marked, claims: claims.filter((claim) => (room -= JSON.stringify(claim).length) >= 0) }
}

/** Marks a message as a model's in Teams and Web Chat, with the label, the feedback buttons and the citations. */
function labelled(message: Activity, citations: Citation[] = [], { rated }: { rated: boolean }): Activity {
  const { entities = [], channelData } = message
  const { text, claims } = typeof message.text === 'string' ? cite(message.text, citations) : { claims: [] }
  const label = {
    ...{ type: MESSAGE, '@type': 'Message', '@context': 'https://schema.org', '@id': '' },
    additionalType: ['AIGeneratedContent'],
    ...(claims.length > 0 && { citation: claims }),
  }
  return {
    ...message,
    // A stream's last message must begin with what the stream has shown.
    ...(text !== undefined && !message.$stream && { text }),
    entities: [...entities, label],
    ...(rated && { channelData: { feedbackLoop: { type: 'default' }, ...channelData } }),
  }
}
