// What marks a message as a model's in Teams and Web Chat: the label, the feedback buttons and the citations.
import type { Citation } from '../../../engine/ports'
import type { Activity } from './stream'
import { clip } from './text'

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

export function labelled(message: Activity, citations: Citation[] = [], { rated }: { rated: boolean }): Activity {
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
