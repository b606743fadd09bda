// Files as users' code and the model get them.
import type { FilePart, ModelMessage, TextPart } from 'ai'
import { hasText, modelsRead, type Attachment } from '../../agent/attachments'
import { textIn } from '../../agent/files/read-file'
import { MAX_FILE_BYTES } from '../../agent/model/fit-prompt'
import { contentOf, filesIn, nameOnly, partsOf } from '../../agent/model/parts'
import { activeTurn } from '../../protocol/draft'
import { turnMessages } from '../../protocol/turns/prompt'
import { base64Of, filesOf, fillPlaces, hasPlaces, isFile, linkFiles } from '../../record/files'
import type { Input, InputBody, StoredFile, StoredMessage } from '../../record/head'
import type { Items } from '../../record/logs/items'
import { readLog } from '../../record/logs/segment-log'
import { unpackMessage } from '../../record/state/codec'
import type { Thread } from '../../record/thread'
import { SMALL_BYTES } from '../../room'

function readers(contentType: string, bytes: () => Promise<Uint8Array>): Pick<Attachment, 'bytes' | 'text'> {
  return { bytes, ...(hasText(contentType) && { text: async () => textIn(await bytes(), contentType) }) }
}

function readable(items: Items, file: StoredFile): Attachment {
  const { name, contentType, data, sharedAt } = file
  const bytes = async (): Promise<Uint8Array> => {
    const base64 = await base64Of(items, file)
    if (sharedAt && !base64) throw new Error('This file has been erased, with the task that brought it.')
    return Buffer.from(base64, 'base64')
  }
  return { contentType, ...(name !== undefined && { name }), ...((data ?? sharedAt) && readers(contentType, bytes)) }
}

/** A person's files in one message: those from a chat, and those that a caller of the API put among its parts. */
export function attachmentsIn(items: Items, stored: StoredMessage): Attachment[] {
  const message = unpackMessage(stored) as ModelMessage
  const parts = message.role === 'user' ? filesIn(message) : []
  const files = [...filesOf(stored)]
  const given = parts.map((part): Attachment => {
    const content = contentOf(part)
    const label = { contentType: part.mediaType, ...(part.filename !== undefined && { name: part.filename }) }
    if (content === '') return { ...readable(items, files.shift() ?? label), ...label }
    if (content === undefined)
      return { ...label, contentUrl: String((part.data as { url?: unknown }).url ?? part.data) }
    const bytes = (): Promise<Uint8Array> =>
      Promise.resolve(typeof content === 'string' ? Buffer.from(content, 'base64') : Buffer.from(content))
    return { ...label, ...readers(label.contentType, bytes) }
  })
  return [...files.map((file) => readable(items, file)), ...given]
}

/** All that came with an input, cards included, in the order in which it was sent. */
export function attachmentsOf(items: Items, { files = [] }: Pick<Input, 'files'>, body: InputBody): Attachment[] {
  // A caller of the API sends its files within its messages.
  if (body.messages) return linkFiles(body.messages, files).flatMap((message) => attachmentsIn(items, message))
  const taken = [...files]
  return structuredClone(body.attachments ?? []).map((attachment) => {
    const file = isFile(attachment) ? taken.shift() : undefined
    return file?.data ? { ...attachment, ...readable(items, file) } : attachment
  })
}

/** A chat's message names its other files in its text. */
const shownFiles = (stored: StoredMessage): StoredFile[] =>
  filesOf(stored).filter(({ contentType }) => hasPlaces(stored) || modelsRead(contentType))

function newestThatFit(messages: StoredMessage[]): StoredFile[] {
  let room = MAX_FILE_BYTES
  return messages
    .flatMap(shownFiles)
    .reverse()
    .filter(({ size = 0 }) => (room -= size) >= 0)
}

/** Only the newest files that fit a prompt are read from storage. */
export async function withFiles(items: Items, messages: StoredMessage[]): Promise<ModelMessage[]> {
  const fits = new Set(newestThatFit(messages))
  const filled = async (part: FilePart, file: StoredFile): Promise<FilePart | TextPart> => {
    const data = fits.has(file) ? await base64Of(items, file) : undefined
    return data === undefined || (file.sharedAt && !data) ? nameOnly(part) : { ...part, data }
  }
  const partOf = (file: StoredFile): Promise<FilePart | TextPart> =>
    filled({ type: 'file', mediaType: file.contentType, filename: file.name, data: '' }, file)
  return Promise.all(
    messages.map(async (stored) => {
      if (hasPlaces(stored)) return fillPlaces(stored, filled) as Promise<ModelMessage>
      const message = unpackMessage(stored) as ModelMessage
      const shown = shownFiles(stored)
      if (shown.length === 0) return message
      return { ...message, content: [...partsOf(message), ...(await Promise.all(shown.map(partOf)))] } as ModelMessage
    }),
  )
}

/** The history, and with `hasTurn` the running turn's messages. */
export async function storedConversation(thread: Thread, hasTurn = true): Promise<StoredMessage[]> {
  const logs = [readLog(thread.items, thread.head.history.log), hasTurn ? turnMessages(thread, activeTurn(thread)) : []]
  return (await Promise.all(logs)).flat().map(({ data }) => data)
}

/** The files of the whole conversation, those of the newest message first. */
export async function conversationFiles(thread: Thread): Promise<Attachment[]> {
  return (await storedConversation(thread)).reverse().flatMap((stored) => attachmentsIn(thread.items, stored))
}

/** What the files of the next prompt take in memory, as base64. A tool's file stands within its message. */
export async function promptFileBytes(thread: Thread): Promise<number> {
  const messages = await storedConversation(thread)
  const within = messages.map((stored) => (typeof stored === 'string' ? stored.length : 0))
  const apart = newestThatFit(messages).map(({ size = 0 }) => Math.ceil((size * 4) / 3))
  return [...within.filter((length) => length > SMALL_BYTES), ...apart].reduce((sum, bytes) => sum + bytes, 0)
}
