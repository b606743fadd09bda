import { z } from 'zod'
import type { InputBody } from '../../../record/head'
import type { Activity } from '../activity'

const mention = z.object({
  type: z.string().regex(/^mention$/i),
  text: z.string().nullish(),
  mentioned: z.object({ id: z.string(), name: z.string().nullish() }),
})

/** What a message says, or undefined if it says nothing. */
export function messageBody(activity: Activity): InputBody | undefined {
  const value = activity.value ?? undefined
  const attachments = (activity.attachments ?? [])
    // Teams repeats a message's text as an HTML attachment.
    .filter(({ contentType, name, contentUrl }) => contentType !== 'text/html' || name || contentUrl || !activity.text)
    .map(({ contentType, name, contentUrl, content }) => ({ contentType, name, contentUrl, content }))
  const body = {
    text: textOf(activity),
    ...(value !== undefined && { value }),
    ...(attachments.length > 0 && { attachments }),
  }
  if (body.text || value !== undefined || attachments.length > 0) return body
  // Someone who only calls the bot by name still expects an answer.
  return ownMentions(activity).length > 0 ? { text: `@${activity.recipient?.name ?? 'bot'}` } : undefined
}

/** The text without the bot's own mention, so that a command is the first word in a channel too. */
export function textOf(activity: Activity): string {
  let text = activity.text ?? ''
  for (const markup of ownMentions(activity)) {
    const pieces = text.split(markup)
    if (pieces.length > 1) text = pieces.map(trimSpaces).filter(Boolean).join(' ')
  }
  return text.trim()
}

const trimSpaces = (piece: string): string => piece.replaceAll('&nbsp;', ' ').trim()

function ownMentions({ entities = [], recipient }: Activity): string[] {
  const own = entities.flatMap((entity) => {
    const found = mention.safeParse(entity).data
    if (!found || found.mentioned.id.toLowerCase() !== recipient?.id?.toLowerCase()) return []
    return [found.text || `<at>${found.mentioned.name ?? recipient.name}</at>`]
  })
  // Each costs a pass over the text.
  return [...new Set(own)].slice(0, 10)
}
