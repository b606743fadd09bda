// Files from a chat are items of their own, which messages only link. So a long history loads without them.
import type { StoredAttachment, StoredFile, StoredMessage } from './head'
import type { Items } from './logs/items'

export const TEAMS_FILE = 'application/vnd.microsoft.teams.file.download.info'

/** Any other attachment is a card. */
export const isFile = ({ contentType, contentUrl }: StoredAttachment): boolean =>
  contentType === TEAMS_FILE || Boolean(contentUrl)

export const filesOf = (message: StoredMessage): StoredFile[] =>
  typeof message === 'string' ? [] : (message.files ?? [])

export const base64Of = async (items: Items, { data }: StoredFile): Promise<string> => (data ? items.load(data) : '')
