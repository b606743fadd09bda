// The messages that carry a file: the file itself where it fits, a card that offers it, or word that it cannot be sent.
import type { FileReply } from '../../../engine/ports'
import { forPeople } from '../../../words/files'
import { TEAMS } from '../activity'
import type { BotAddress } from '../bot-service'
import type { Activity } from './stream'

/** Where Teams wants a file that a person has accepted, and what it will be called there. */
interface UploadInfo {
  name: string
  uploadUrl: string
  contentUrl: string
  uniqueId: string
  fileType: string
}

export interface Upload {
  url: string
  base64: string
}

const MAX_TEAMS_PICTURE_BYTES = 1_000_000
/** Direct Line takes an activity of 256,000 characters, and base64 adds a third. */
const MAX_INLINE_BYTES = 180_000

type Way = 'upload' | 'inline' | 'consent' | 'none'

function wayOf({ upload, contentType, size }: FileReply, { channelId, type, copilot }: BotAddress): Way {
  if (copilot) return 'none'
  if (upload) return 'upload'
  if (channelId !== TEAMS) return size <= MAX_INLINE_BYTES ? 'inline' : 'none'
  if (/^image\/(png|jpeg|gif)$/.test(contentType) && size <= MAX_TEAMS_PICTURE_BYTES) return 'inline'
  return type === 'personal' ? 'consent' : 'none'
}

export const needsContent = (file: FileReply, address: BotAddress): boolean =>
  ['upload', 'inline'].includes(wayOf(file, address))

const holding = (attachment: object): Activity => ({ type: 'message', attachments: [attachment] })
const saying = (text: string): Activity => ({ type: 'message', text })

/** `base64` is given if the file `needsContent` and is still kept. */
export function fileMessages(file: FileReply, address: BotAddress, base64?: string): Activity[] {
  const { threadId, turn, id, name, contentType, size } = file
  const way = wayOf(file, address)
  if (address.copilot) return [saying(forPeople.notInCopilot(file))]
  if (way === 'none')
    return [saying(address.channelId === TEAMS ? forPeople.notInGroup(file) : forPeople.tooLarge(file))]
  if (way === 'consent') {
    const acceptContext = { threadId, turn, id, name, contentType, size }
    const content = { description: name, sizeInBytes: size, acceptContext, declineContext: {} }
    return [holding({ contentType: 'application/vnd.microsoft.teams.card.file.consent', name, content })]
  }
  if (base64 === undefined) return [saying(forPeople.expired(file))]
  if (way === 'inline') return [holding({ contentType, name, contentUrl: `data:${contentType};base64,${base64}` })]

  // These are two messages, so that the file is not put there again when only its card has to be.
  const { uploadUrl: url, uniqueId, fileType, ...link } = file.upload as UploadInfo
  const info = {
    contentType: 'application/vnd.microsoft.teams.card.file.info',
    ...link,
    content: { uniqueId, fileType },
  }
  return [{ type: 'message', $upload: { url, base64 } satisfies Upload }, holding(info)]
}
