// What a message says: its words without the bot's own mention, its quotes, its card's value and its files.
import { z } from 'zod'
import type { Content, Quote } from '../../../engine/door/door'
import type { Activity } from '../activity'
import type { HtmlMessage, Mention } from './html-message'

type Attached = NonNullable<Activity['attachments']>[number]

const quotedReply = z.object({
  type: z.string().regex(/^quotedReply$/i),
  quotedReply: z.object({
    senderName: z.string().nullish(),
    preview: z.string().nullish(),
    isReplyDeleted: z.boolean().nullish(),
  }),
})

const QUOTE_MARK = /<quoted\b[^<>]{0,300}>(?:<\/quoted>)?/i
const MENTION = /<at\b[^<>]{0,100}>[^<>]{0,300}<\/at>/gi
/** Most messages have none of this, and then the parser is not even loaded. */
const NEEDS_PARSER = /<(a|at|blockquote|img|emoji|customemoji)[\s>]|schema\.skype\.com\/emoji/i

const mention = z.object({
  type: z.string().regex(/^mention$/i),
  text: z.string().nullish(),
  mentioned: z.object({ id: z.string(), name: z.string().nullish() }),
})

function mentionsIn({ entities = [], recipient }: Activity): Mention[] {
  return entities.flatMap((entity) => {
    const { text, mentioned } = mention.safeParse(entity).data ?? {}
    if (!mentioned) return []
    const isOwn = mentioned.id.toLowerCase() === recipient?.id?.toLowerCase()
    const name = mentioned.name ?? (isOwn ? recipient?.name : undefined)
    return { markup: text || `<at>${name}</at>`, name, isOwn }
  })
}

const trimSpaces = (piece: string): string => piece.replaceAll('&nbsp;', ' ').trim()

/** Takes a piece of markup out of a text, and leaves one space where it stood between words. */
function without(text: string, markup: string | RegExp): string {
  const pieces = text.split(markup)
  return pieces.length > 1 ? pieces.map(trimSpaces).filter(Boolean).join(' ') : text
}

/** The text without the bot's own mention, so that a command is the first word in a channel too. */
export function textOf(activity: Activity): string {
  const own = mentionsIn(activity).flatMap(({ markup, isOwn }) => (isOwn ? markup : []))
  // Each costs a pass over the text.
  return [...new Set(own)]
    .slice(0, 10)
    .reduce<string>(without, activity.text ?? '')
    .trim()
}

function quotesIn({ entities = [] }: Activity): Quote[] {
  return entities.flatMap((entity) => {
    const quoted = quotedReply.safeParse(entity).data?.quotedReply
    if (!quoted) return []
    return { from: quoted.senderName || undefined, text: (!quoted.isReplyDeleted && quoted.preview) || '' }
  })
}

/** Teams repeats a message's text as an HTML attachment. */
const isHtmlCopy = ({ contentType, name, contentUrl, content }: Attached): boolean =>
  /^text\/html/i.test(contentType) && !name && !contentUrl && typeof content === 'string'

async function wordsOf(activity: Activity): Promise<Omit<HtmlMessage, 'saysMore'>> {
  const plain = without(textOf(activity), QUOTE_MARK)
  const copy = activity.attachments?.find(isHtmlCopy)?.content as string | undefined
  const html = copy ?? (/<blockquote\s[^<>]{0,300}schema\.skype\.com/i.test(plain) ? plain : '')
  const quotes = quotesIn(activity)
  const isOnlyHtml = !activity.text && html !== ''
  if (!isOnlyHtml && !NEEDS_PARSER.test(html) && plain.search(MENTION) < 0) return { text: plain, quotes, emoji: [] }

  const { readHtml } = await import('./html-message')
  const read = readHtml(html, mentionsIn(activity))
  const text = read.saysMore || isOnlyHtml ? read.text : plain.replace(MENTION, (markup) => readHtml(markup, []).text)
  // A client may send one quote in both forms.
  return { text, quotes: quotes.length > 0 ? quotes : read.quotes, emoji: read.emoji }
}

/** What a message says, or undefined if it says nothing. */
export async function messageBody(activity: Activity): Promise<Content | undefined> {
  const value = activity.value ?? undefined
  const { text, quotes, emoji } = await wordsOf(activity)
  const attachments = (activity.attachments ?? [])
    .filter((attached) => !isHtmlCopy(attached) && !(attached.contentUrl && emoji.includes(attached.contentUrl)))
    .map(({ contentType, name, contentUrl, content }) => ({ contentType, name, contentUrl, content }))
  const more = {
    ...(quotes.length > 0 && { quotes }),
    ...(value !== undefined && { value }),
    ...(attachments.length > 0 && { attachments }),
  }
  if (text || Object.keys(more).length > 0) return { text, ...more }
  // Someone who only calls the bot by name still expects an answer.
  return mentionsIn(activity).some(({ isOwn }) => isOwn) ? { text: `@${activity.recipient?.name ?? 'bot'}` } : undefined
}
