// What a caller of the HTTP API says, and how the thread stores it.
import { TurnkeepError } from '../../errors'
import type { InputBody } from '../../record/head'
import { packMessage } from '../../record/state/codec'
import type { Content } from './door'

export { toJson } from '../../record/state/savable'

export const MAX_REQUEST_BYTES = 16 * 1024 * 1024
const MAX_TEXT_BYTES = 1024 * 1024
/** A smaller file stays in its message, so that a thousand icons do not put a thousand links in the head. */
const INLINE_LENGTH = 2048

/** `data` is base64. */
export type FilePart = { type: 'file'; mediaType: string; data: string; filename?: string }
export type Part = { type: 'text'; text: string } | FilePart

export function assertTextFits(texts: string[]): void {
  if (texts.reduce((bytes, text) => bytes + Buffer.byteLength(text), 0) <= MAX_TEXT_BYTES) return
  throw new TurnkeepError('body_too_large', 'The new text is over the limit of 1 MB.')
}

/** Gives undefined for any other URL: fetching one would let a caller reach whatever the app can reach. */
export function fileAt(url: string, filename?: string | null): FilePart | undefined {
  const pattern = /^data:([\w.+-]+\/[\w.+-]+)(?:;[\w-]+=[\w-]+){0,4};base64,([a-z\d+/]+={0,2})?$/i
  const [, mediaType, data] = pattern.exec(url.replace(/\s/g, '')) ?? []
  if (!mediaType) return undefined
  if (!data) throw new TurnkeepError('invalid_request', `${JSON.stringify(filename || 'A file')} is empty.`)
  return { type: 'file', mediaType: mediaType.toLowerCase(), data, ...(filename && { filename }) }
}

export const dataUrlOf = ({ mediaType, data }: FilePart): string => `data:${mediaType};base64,${data}`

/** What commands, `onMessage` and hooks see of a message. */
export function contentOf(parts: Part[]): Content {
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

/** Each large file is taken out, to be stored once, and leaves a part with no data. `bytes` is the size of it all. */
export function packContent({ messages: given, ...content }: Content): {
  body: InputBody
  files: FilePart[]
  bytes: number
} {
  const files: FilePart[] = []
  if (!given) return { body: content, files, bytes: 0 }
  const takeOut = (part: Part): Part => {
    if (part.type !== 'file' || typeof part.data !== 'string' || part.data.length <= INLINE_LENGTH) return part
    files.push(part)
    return { ...part, data: '' }
  }
  const messages = given.map((message) => {
    const hasParts = message.role === 'user' && typeof message.content !== 'string'
    return packMessage(hasParts ? { ...message, content: (message.content as Part[]).map(takeOut) } : message)
  })
  const attachments = content.attachments?.map((attachment) => ({ ...attachment, contentUrl: undefined }))
  const texts = [...messages, ...files.map(({ data }) => data)].filter((text) => typeof text === 'string')
  return {
    body: { ...content, messages, attachments },
    files,
    bytes: texts.reduce((sum, text) => sum + text.length, 0),
  }
}
