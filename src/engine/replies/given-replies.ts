// From what users' code gives as a reply to what is stored.
import type { Replies } from '../../agent/agent'
import { TurnkeepError } from '../../errors'
import type { Reply } from '../../record/head'
import { toJson } from '../../record/state/savable'

function suggestionsIn(given: unknown): Pick<Reply, 'suggestions'> {
  const list = given ?? []
  if (!Array.isArray(list) || !list.every((text) => typeof text === 'string')) {
    throw new TurnkeepError('invalid_reply', '"suggestions" is a list of texts.')
  }
  const suggestions = [...new Set(list.map((text) => text.trim()).filter(Boolean))]
  return suggestions.length > 0 ? { suggestions } : {}
}

export function replyOf(reply: string | object): Reply {
  if (typeof reply !== 'object' || reply === null) return { kind: 'text', text: String(reply) }
  const { suggestions: given, ...json } = toJson(reply, 'the reply') as {
    type?: string
    text?: unknown
    suggestions?: unknown
  }
  const offer = suggestionsIn(given)
  if (given !== undefined && typeof json.text === 'string' && Object.keys(json).length === 1) {
    return { kind: 'text', text: json.text, ...offer }
  }
  const card = { contentType: 'application/vnd.microsoft.card.adaptive', content: json }
  return {
    kind: 'activity',
    activity: { type: 'message', ...(json.type === 'AdaptiveCard' ? { attachments: [card] } : json) },
    ...offer,
  }
}

/** A hook's replies. An empty one is left out. */
export function repliesOf(replies: Replies): Reply[] {
  return [replies].flat().flatMap((reply: unknown) => {
    if (reply === undefined || reply === null || (typeof reply === 'string' && reply.trim() === '')) return []
    if (typeof reply === 'string' || typeof reply === 'object') return replyOf(reply)
    throw new TurnkeepError('invalid_reply', `A reply is a text, a card or an activity, and not a ${typeof reply}.`)
  })
}

export const joined = (texts: (string | undefined)[]): string => texts.filter((text) => text?.trim()).join('\n\n')

function wordsIn(reply: Reply): string | undefined {
  if (reply.kind !== 'activity') return (reply as { text?: string }).text
  const { text, attachments } = reply.activity as { text?: unknown; attachments?: unknown[] }
  return attachments?.length || String(text ?? '').trim() ? JSON.stringify(reply.activity) : undefined
}

/** Gives replies as a text for a model to read. A card is included, since its words have passed the same check. */
export const asText = (replies: Reply[]): string => joined(replies.map(wordsIn))

/** Adds a text at one end, as part of the reply there if that is a text too. */
export function withText(replies: Reply[], where: 'before' | 'after', text: string): Reply[] {
  if (text === '') return replies
  const end = replies.at(where === 'before' ? 0 : -1)
  const other = end?.kind === 'text' ? end : undefined
  const rest = replies.filter((reply) => reply !== other)
  return where === 'before'
    ? [{ ...other, kind: 'text', text: joined([text, other?.text]) }, ...rest]
    : [...rest, { ...other, kind: 'text', text: joined([other?.text, text]) }]
}
