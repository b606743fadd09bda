// Reads the HTML copy of a Teams message, which alone has its links' addresses and the older form of a quote.
import { Parser, type Handler } from 'htmlparser2'
import type { Quote } from '../../../engine/door/door'

export interface Mention {
  /** As it stands in the activity's text. */
  markup: string
  name: string | undefined
  isOwn: boolean
}

export interface HtmlMessage {
  text: string
  quotes: Quote[]
  /** Whether it has a link, a quote or an emoji that the activity's plain text would lose. */
  saysMore: boolean
  /** The addresses of its emoji, which Teams also sends as attached images. */
  emoji: string[]
}

interface Element {
  name: string
  attributes: Record<string, string | undefined>
  text: string
  /** The last character of `text`. Reading it there would copy the whole of a string that is still being joined. */
  last?: string
  /** In a numbered list, the number of its next item. */
  next?: number
  /** Set on a quoted message, and filled in by the elements within it. */
  quote?: Partial<Quote>
}

const MAX_DEPTH = 100
const BLOCKS = new Set('p div pre tr ul ol table h1 h2 h3 h4 h5 h6'.split(' '))
const EMOJI = ['emoji', 'customemoji']
const isOfType = ({ attributes }: Element, type: string): boolean =>
  attributes.itemtype?.toLowerCase().endsWith(`schema.skype.com/${type}`) ?? false
const bare = (address: string): string => address.trim().replace(/^(https?:\/\/|mailto:|tel:)|\/$/gi, '')
/** A client that makes a link of a typed address also changes its case and its escapes. */
const normal = (address: string): string => URL.parse(`http://${bare(address)}`)?.href ?? bare(address)

function append(element: Element, text: string): void {
  element.text += text
  element.last = text.at(-1) ?? element.last
}

const markerIn = (list: Element): string => (list.next === undefined ? '-' : `${list.next++}.`)

export function readHtml(html: string, mentions: Mention[]): HtmlMessage {
  const message: HtmlMessage = { text: '', quotes: [], saysMore: false, emoji: [] }
  const root: Element = { name: '', attributes: {}, text: '' }
  const open = [root]
  const current = (): Element => open.at(-1) ?? root

  function mentionOf({ text, attributes: { itemid } }: Element): string {
    const named = mentions.filter(({ name, markup }) => name === text.trim() || markup === `<at>${text}</at>`)
    const [found] = named.length > 1 || named.length === 0 ? [mentions[Number(itemid)] ?? named[0]] : named
    return found?.isOwn ? '' : `@${text.trim()}`
  }

  function linkOf({ text, attributes: { href = '' } }: Element): string {
    if (bare(href) === '' || normal(href) === normal(text)) return text
    message.saysMore = true
    return text.trim() === '' ? href : `${text} (${href})`
  }

  /** An organisation's own emoji has a name and no character. */
  function emojiOf({ name, text, attributes: { alt, title, itemid, src } }: Element): string {
    if (name === 'img') message.emoji.push(src ?? '')
    message.saysMore = true
    // The element may only wrap the image, or hold the character itself.
    if (!alt?.trim() && text.trim() !== '') return text
    const label = [alt, title, itemid].find((one) => one?.trim())?.trim() ?? 'emoji'
    return /^[\p{L}_][\p{L}\d\s_-]*$/u.test(label) ? `:${label}:` : label
  }

  function quoteOf({ text, quote }: Element): string {
    message.saysMore = true
    if (!quote) return `\n${text.trim().replace(/^/gm, '> ')}\n`
    message.quotes.push({ from: quote.from, text: (quote.text ?? text).trim() })
    return '\n'
  }

  /** What stands for an element in its parent's text. */
  function shown(element: Element): string {
    const { name, attributes, text } = element
    const { quote } = open.findLast((outer) => outer.quote) ?? {}
    if (quote && attributes.itemprop === 'mri') quote.from = text.trim()
    if (quote && (attributes.itemprop === 'preview' || attributes.itemprop === 'copy')) quote.text = text
    if (name === 'at' || isOfType(element, 'mention')) return mentionOf(element)
    if (name === 'a') return linkOf(element)
    if (name === 'blockquote') return quoteOf(element)
    if (EMOJI.some((kind) => name === kind || isOfType(element, kind))) return emojiOf(element)
    if (name === 'br') return '\n'
    if (name === 'li') return `${markerIn(current())} ${text.trim().replaceAll('\n', '\n  ')}\n`
    if ((name === 's' || name === 'strike' || name === 'del') && text.trim() !== '') return `~~${text}~~`
    if (name === 'td' || name === 'th') return `${text.trim()}\t`
    if (name === 'script' || name === 'style') return ''
    return BLOCKS.has(name) && !text.endsWith('\n') ? `${text}\n` : text
  }

  const handler: Partial<Handler> = {
    onopentag(name, attributes) {
      const element: Element = { name, attributes, text: '' }
      if (name === 'blockquote' && isOfType(element, 'reply')) element.quote = {}
      if (name === 'ol') element.next = Number(attributes.start) || 1
      if (BLOCKS.has(name) && (current().last ?? '\n') !== '\n') append(current(), '\n')
      if (open.push(element) > MAX_DEPTH) parser.pause()
    },
    ontext(text) {
      // The line ends between tags are only the layout of the HTML, but they do part two words.
      const isLayout = text.includes('\n') && text.trim() === '' && !open.some(({ name }) => name === 'pre')
      if (!isLayout) append(current(), text)
      else if (current().last?.trim()) append(current(), ' ')
    },
    onclosetag() {
      const text = open.length > 1 ? shown(open.pop() ?? root) : ''
      append(current(), text)
    },
  }
  // Otherwise `<emoji/>` would hold the words after it.
  const parser = new Parser(handler, { recognizeSelfClosing: true })
  parser.end(html)
  // Nobody writes so deep a message, and reading on would take long.
  if (open.length > MAX_DEPTH) return { text: '', quotes: [], saysMore: false, emoji: [] }
  return { ...message, text: root.text.replaceAll('\u00a0', ' ').trim() }
}
