// A caller of the API sends files within its messages. Each is taken out and stored once, as a file from a chat is.
import type { ModelMessage } from 'ai'
import type { TurnDraft } from '../../protocol/draft'
import type { InputBody, StoredFile } from '../../record/head'
import { findRecord } from '../../record/logs/journal'
import { digest } from '../../record/names'
import { packMessage, unpackMessage } from '../../record/state/codec'
import { noteUnlinked } from '../../record/thread'
import { requestRoom } from '../../room'
import type { FilePart } from '../intake/api-input'

/** A smaller file stays in its message, so that a thousand icons do not put a thousand links in the head. */
const INLINE_LENGTH = 2048

/** A streamed answer outlasts its request's handler, and its input stays in memory for as long. */
export function whileHeld<T>({ messages = [] }: InputBody, work: () => Promise<T>): Promise<T> {
  const bytes = messages.reduce((sum, message) => sum + (typeof message === 'string' ? message.length : 0), 0)
  if (bytes === 0) return work()
  requestRoom.take(bytes)
  return work().finally(() => requestRoom.giveBack(bytes))
}

/** In the body that it gives, each of those files has left a part with no data. */
export function takeOutFiles(body: InputBody): { body: InputBody; parts: FilePart[] } {
  const parts: FilePart[] = []
  if (!body.messages) return { body, parts }
  const messages = body.messages.map((stored) => {
    const message = unpackMessage(stored) as ModelMessage
    if (message.role !== 'user' || typeof message.content === 'string') return stored
    const content = message.content.map((part) => {
      if (part.type !== 'file' || typeof part.data !== 'string' || part.data.length <= INLINE_LENGTH) return part
      parts.push(part as FilePart)
      return { ...part, data: '' }
    })
    return packMessage({ ...message, content })
  })
  const attachments = body.attachments?.map((attachment) => ({ ...attachment, contentUrl: undefined }))
  return { body: { ...body, messages, attachments }, parts }
}

/** A message that is regenerated or edited brings its files again, and links those that are stored already. */
export async function keepFiles(draft: TurnDraft, parts: FilePart[], replaces?: string): Promise<StoredFile[]> {
  const { active } = draft.head
  const isFinished = replaces !== undefined && replaces !== active?.input.key
  const replaced = isFinished
    ? (await findRecord(draft, 'turn', ({ input }) => input === replaces))?.data
    : active?.input
  // An input that is withdrawn leaves its files unlinked.
  noteUnlinked(draft)
  return parts.map(({ mediaType: contentType, filename, data }) => {
    const hash = digest(data, 22, 'base64url')
    const kept = replaced?.files?.find((file) => file.hash === hash)?.data ?? draft.items.keep(data)
    return { name: filename?.slice(0, 200), contentType, size: Buffer.byteLength(data, 'base64'), hash, data: kept }
  })
}
