// A caller of the API sends files within its messages, each under whatever type the browser took it for.
import { typeOf } from '../../agent/files/read-file'
import { dataUrlOf, type FilePart, type Part } from '../door/content'
import type { Content } from '../door/door'

/** The content with each file under the type that it really has. */
export async function withTrueTypes(content: Content): Promise<Content> {
  const typed = new Map<Part, FilePart>()
  const parts = content.messages?.flatMap(({ role, content }) =>
    role === 'user' && Array.isArray(content) ? (content as Part[]) : [],
  )
  for (const part of parts ?? []) {
    if (part.type !== 'file' || typeof part.data !== 'string') continue
    const { data, filename: name, mediaType: label } = part
    const mediaType = await typeOf({ bytes: Buffer.from(data, 'base64'), name, label })
    if (mediaType !== label) typed.set(part, { ...part, mediaType })
  }
  if (typed.size === 0) return content
  const messages = content.messages?.map((message) =>
    Array.isArray(message.content)
      ? { ...message, content: (message.content as Part[]).map((part) => typed.get(part) ?? part) }
      : message,
  )
  const attachments = content.attachments?.map((attachment) => {
    const [, file] = [...typed].find(([given]) => dataUrlOf(given as FilePart) === attachment.contentUrl) ?? []
    return file ? { ...attachment, contentType: file.mediaType } : attachment
  })
  return { ...content, messages, attachments }
}
