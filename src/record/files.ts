// Files are items of their own, which messages only link. So a long history loads without them.
import type { FilePart, ModelMessage } from 'ai'
import type { StoredAttachment, StoredFile, StoredMessage } from './head'
import type { Items } from './logs/items'
import { unpackMessage } from './state/codec'
import type { Message } from './views'

export const TEAMS_FILE = 'application/vnd.microsoft.teams.file.download.info'

/** Any other attachment is a card. */
export const isFile = ({ contentType, contentUrl }: StoredAttachment): boolean =>
  contentType === TEAMS_FILE || Boolean(contentUrl)

export const filesOf = (message: StoredMessage): StoredFile[] =>
  typeof message === 'string' ? [] : (message.files ?? [])

export async function base64Of(items: Items, { data, sharedAt }: StoredFile): Promise<string> {
  return data ? items.load(data) : ((sharedAt && (await items.loadShared<string>(sharedAt))) ?? '')
}

/** A caller of the API puts files among a message's parts. One that is stored apart leaves a place: a part with no data. */
const isPlace = (part: { type: string; data?: unknown }): boolean => part.type === 'file' && part.data === ''

/** Whether the message's files have places among its parts. Those from a chat have none, and follow its text. */
export const hasPlaces = (message: StoredMessage): boolean =>
  filesOf(message).length > 0 && Array.isArray((message as Message).content)

/** An input's messages, each with those of its files that have their places in it. */
export function linkFiles(messages: StoredMessage[], files: StoredFile[] = []): StoredMessage[] {
  const left = [...files]
  return messages.map((stored) => {
    if (left.length === 0) return stored
    const { role, content } = unpackMessage(stored) as ModelMessage
    const places = Array.isArray(content) ? content.filter(isPlace).length : 0
    return places > 0 ? { role, content, files: left.splice(0, places) } : stored
  })
}

/** The message with whatever `fill` makes of each place and its file. */
export async function fillPlaces(
  stored: StoredMessage,
  fill: (place: FilePart, file: StoredFile) => Promise<unknown>,
): Promise<Message> {
  const message = unpackMessage(stored)
  if (!hasPlaces(stored)) return message
  const files = [...filesOf(stored)]
  const parts = (message.content as FilePart[]).map(async (part) => {
    const file = isPlace(part) ? files.shift() : undefined
    return file ? fill(part, file) : part
  })
  return { ...message, content: await Promise.all(parts) }
}

/** As it was given. */
export const loadMessage = (items: Items, stored: StoredMessage): Promise<Message> =>
  fillPlaces(stored, async (place, file) => ({ ...place, data: await base64Of(items, file) }))

export const loadMessages = (items: Items, entries: { data: StoredMessage }[]): Promise<Message[]> =>
  Promise.all(entries.map(({ data }) => loadMessage(items, data)))

/** For another thread, which must keep its files when this one is erased. */
export async function copyFiles(stored: StoredMessage, from: Items, to: Items): Promise<StoredMessage> {
  if (typeof stored === 'string' || !stored.files) return stored
  const copy = async (file: StoredFile): Promise<StoredFile> =>
    (file.data ?? file.sharedAt) ? { ...file, sharedAt: undefined, data: to.keep(await base64Of(from, file)) } : file
  return { ...stored, files: await Promise.all(stored.files.map(copy)) }
}

/** For a later task of the conversation, which reads each file where it is, for as long as it is there. */
export function shareFiles(stored: StoredMessage, from: Items): StoredMessage {
  if (typeof stored === 'string' || !stored.files) return stored
  const share = ({ data, ...file }: StoredFile): StoredFile =>
    data && 'item' in data ? { ...file, sharedAt: from.folder + data.item } : { ...file, data }
  return { ...stored, files: stored.files.map(share) }
}
