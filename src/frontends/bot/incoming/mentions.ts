import { z } from 'zod'
import type { Activity } from '../activity'

const mention = z.object({
  type: z.string().regex(/^mention$/i),
  text: z.string().nullish(),
  mentioned: z.object({ id: z.string(), name: z.string().nullish() }),
})

export interface Mention {
  /** As it stands in the activity's text. */
  markup: string
  name: string | undefined
  isOwn: boolean
}

export function mentionsIn({ entities = [], recipient }: Activity): Mention[] {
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
export function without(text: string, markup: string | RegExp): string {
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
