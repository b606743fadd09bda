// Numbers the sources that the running turn may cite. `keepSources` stores the list.
import { TurnkeepError } from '../../errors'
import { activeTurn } from '../../protocol/draft'
import type { Citation, Source } from '../../record/head'
import { digest } from '../../record/names'
import { perTurn } from '../run/turn-context'

/** The model gets a source's text whole. What is kept to show the user is an excerpt. */
const EXCERPT_LENGTH = 500
export const CITED = /\[(\d+(?:\s*[,;]\s*\d+)*)\]/g
/** Code and links are matched too, so that the brackets in them are passed over. */
const CODE_OR_CITED = new RegExp(`${/```[^]*?(?:```|$)|`[^`\n]*`?/.source}|${CITED.source}(?!\\()`, 'g')
/** An end that may yet turn out to be a citation. */
const UNFINISHED = /\[[\d\s,;]*\]?$/

/** An address that is not a web page's is left out, since clients make a link of it. */
export function checkSource(source: Source): Source {
  const [title, url, text] = [source?.title, source?.url, source?.text].map((part) => String(part ?? '').trim())
  if (!title && !url) throw new TurnkeepError('invalid_source', 'A source needs a "title".')
  const isWeb = url && /^https?:\/\//i.test(url) && URL.canParse(url)
  return { title: title || (url as string), ...(isWeb && { url }), ...(text && { text }) }
}

class Sources {
  readonly #numbers = new Map<string, number>()
  readonly list: Source[] = []

  constructor(stored: Source[]) {
    for (const source of stored) this.#numbers.set(digest(source, 16), this.list.push(source))
  }

  /** The same source always gets the same number. */
  add({ title, url, text }: Source): number {
    const excerpt = (part?: string): string | undefined => part?.slice(0, EXCERPT_LENGTH).toWellFormed()
    const source = { title: excerpt(title) ?? '', url, text: excerpt(text) }
    const key = digest(source, 16)
    const number = this.#numbers.get(key) ?? this.list.push(source)
    this.#numbers.set(key, number)
    return number
  }

  /** Among real citations, a number in square brackets would pass for one. If it is no source, it gets round ones. */
  withTrueCitations(text: string): string {
    if (this.list.length === 0) return text
    const isSource = (number: string): boolean => this.list[Number(number) - 1] !== undefined
    return text.replace(CODE_OR_CITED, (whole, list?: string) => {
      const numbers = list?.split(/\s*[,;]\s*/) ?? []
      const [real, others] = [numbers.filter(isSource), numbers.filter((number) => !isSource(number))]
      if (others.length === 0) return whole
      return real.length > 0 ? `[${real.join(', ')}] (${others.join(', ')})` : `(${list})`
    })
  }

  /** What can be shown of an answer that is still being written. A stream cannot take back what it has shown. */
  soFar(text: string): string {
    return this.list.length === 0 ? text : this.withTrueCitations(text.replace(UNFINISHED, ''))
  }

  citedIn(text: string): Citation[] {
    if (this.list.length === 0) return []
    const cited = new Set([...text.matchAll(CITED)].flatMap(([, numbers = '']) => numbers.split(/[,;]/).map(Number)))
    return this.list.flatMap((source, index) => (cited.has(index + 1) ? { number: index + 1, ...source } : []))
  }
}

export const sourcesOf = perTurn(async ({ thread }) => {
  const { sources } = activeTurn(thread)
  return new Sources(sources ? await thread.items.load(sources.list) : [])
})
