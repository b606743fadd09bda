// What a caller of the HTTP API says, as the engine takes it.
import { TurnkeepError } from '../../errors'
import type { InputBody } from '../../record/head'

/** How long a caller is kept waiting. Azure ends any request at 230 seconds. */
export const WAIT_MS = 200_000
export const MAX_REQUEST_BYTES = 16 * 1024 * 1024
const MAX_TEXT_BYTES = 1024 * 1024

/** `data` is base64. */
export type FilePart = { type: 'file'; mediaType: string; data: string; filename?: string }
export type Part = { type: 'text'; text: string } | FilePart

export function assertTextFits(texts: string[]): void {
  if (texts.reduce((bytes, text) => bytes + Buffer.byteLength(text), 0) <= MAX_TEXT_BYTES) return
  throw new TurnkeepError('body_too_large', 'The new text is over the limit of 1 MB.')
}

/** Undefined for any other URL: fetching one would let a caller reach whatever the app can reach. */
export function fileAt(url: string, filename?: string | null): FilePart | undefined {
  const pattern = /^data:([\w.+-]+\/[\w.+-]+)(?:;[\w-]+=[\w-]+){0,4};base64,([a-z\d+/]+={0,2})$/i
  const [, mediaType, data] = pattern.exec(url.replace(/\s/g, '')) ?? []
  if (!mediaType || !data) return undefined
  return { type: 'file', mediaType: mediaType.toLowerCase(), data, ...(filename && { filename }) }
}

export const dataUrlOf = ({ mediaType, data }: FilePart): string => `data:${mediaType};base64,${data}`

/** What commands, `onMessage` and hooks see of a message. */
export function bodyOf(parts: Part[]): InputBody {
  const text = parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n')
  const attachments = parts
    .filter((part) => part.type === 'file')
    .map((file) => ({
      contentType: file.mediaType,
      contentUrl: dataUrlOf(file),
      ...(file.filename && { name: file.filename }),
    }))
  return attachments.length > 0 ? { text, attachments } : { text }
}
