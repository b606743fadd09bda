// Files as users' code and the model get them.
import type { FilePart, ModelMessage } from 'ai'
import { modelsRead, type Attachment } from '../../agent/attachments'
import { MAX_FILE_BYTES } from '../../agent/model/fit-prompt'
import { asFile, contentOf, nameOnly, partsOf, textPart } from '../../agent/model/parts'
import { activeTurn } from '../../protocol/draft'
import { turnMessages } from '../../protocol/turns/prompt'
import { base64Of, filesOf, isFile } from '../../record/files'
import type { Input, InputBody, StoredFile, StoredMessage } from '../../record/head'
import type { Items } from '../../record/logs/items'
import { readLog } from '../../record/logs/segment-log'
import { unpackMessage } from '../../record/state/codec'
import type { Thread } from '../../record/thread'

function readable(items: Items, file: StoredFile): Attachment {
  const { name, contentType, data } = file
  const bytes = async (): Promise<Uint8Array> => Buffer.from(await base64Of(items, file), 'base64')
  return { contentType, ...(name !== undefined && { name }), ...(data && { bytes }) }
}

/** A person's files in one message: those from a chat, and those that a caller of the API put among its parts. */
function attachmentsIn(items: Items, stored: StoredMessage): Attachment[] {
  const message = unpackMessage(stored) as ModelMessage
  const parts = message.role === 'user' ? partsOf(message).flatMap((part) => asFile(part) ?? []) : []
  const given = parts.map((part): Attachment => {
    const content = contentOf(part)
    const label = { contentType: part.mediaType, ...(part.filename !== undefined && { name: part.filename }) }
    if (content === undefined)
      return { ...label, contentUrl: String((part.data as { url?: unknown }).url ?? part.data) }
    const bytes = (): Promise<Uint8Array> =>
      Promise.resolve(typeof content === 'string' ? Buffer.from(content, 'base64') : Buffer.from(content))
    return { ...label, bytes }
  })
  return [...filesOf(stored).map((file) => readable(items, file)), ...given]
}

/** All that came with an input, cards included, in the order in which it was sent. */
export function attachmentsOf(items: Items, { files = [] }: Pick<Input, 'files'>, body: InputBody): Attachment[] {
  // A caller of the API sends its files within its messages.
  if (body.messages) return body.messages.flatMap((message) => attachmentsIn(items, message))
  const taken = [...files]
  return structuredClone(body.attachments ?? []).map((attachment) => {
    const file = isFile(attachment) ? taken.shift() : undefined
    return file?.data ? { ...attachment, ...readable(items, file) } : attachment
  })
}

/** Only the newest files that fit a prompt are read from storage. */
export async function withFiles(items: Items, messages: StoredMessage[]): Promise<ModelMessage[]> {
  let room = MAX_FILE_BYTES
  const fits = new Set(
    messages
      .flatMap(filesOf)
      .reverse()
      .filter(({ contentType, size = 0 }) => modelsRead(contentType) && (room -= size) >= 0),
  )
  const partOf = async (file: StoredFile): Promise<FilePart | ReturnType<typeof textPart>> => {
    // Providers take every kind of text as plain text, and few take it under its own name.
    const mediaType = /^text\/|json$/.test(file.contentType) ? 'text/plain' : file.contentType
    const part: FilePart = { type: 'file', mediaType, filename: file.name, data: '' }
    return fits.has(file) ? { ...part, data: await base64Of(items, file) } : nameOnly(part)
  }
  return Promise.all(
    messages.map(async (stored) => {
      const message = unpackMessage(stored) as ModelMessage
      const shown = filesOf(stored).filter(({ contentType }) => modelsRead(contentType))
      if (shown.length === 0) return message
      return { ...message, content: [...partsOf(message), ...(await Promise.all(shown.map(partOf)))] } as ModelMessage
    }),
  )
}

/** The files of the whole conversation, those of the newest message first. */
export async function conversationFiles(thread: Thread): Promise<Attachment[]> {
  const { items, head } = thread
  const messages = [...(await readLog(items, head.history.log)), ...(await turnMessages(thread, activeTurn(thread)))]
  return messages.reverse().flatMap(({ data }) => attachmentsIn(items, data))
}
