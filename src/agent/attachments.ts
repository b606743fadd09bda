// Which of the files that are sent in a chat an agent takes.

export interface AttachmentOptions {
  /** For each file. 10 MB by default. */
  maxBytes?: number
  /** For each message. 10 by default. */
  maxFiles?: number
  /** Such as `image/*` or `application/pdf`. By default, what models read: images, PDF, text and Office files. */
  mediaTypes?: readonly string[]
}

/** What was attached to a message: a file, or a card. */
export interface Attachment {
  /** For a file that was taken, the type that it turned out to have. */
  contentType: string
  name?: string
  contentUrl?: string
  content?: unknown
  /** Reads the file. Absent unless it is stored with the thread. */
  bytes?(): Promise<Uint8Array>
  /** All of its text, whatever its encoding. A stored text, Word, Excel or PowerPoint file has this. */
  text?(): Promise<string>
}

/** A file for the agent to send. */
export interface OutgoingFile {
  name: string
  /** By default, the type that goes with its name. */
  contentType?: string
  /** A text is sent as UTF-8. */
  bytes: Uint8Array | string
}

export const OFFICE = {
  docx: 'application/vnd.openxmlformats-officedocument.wordprocessingml.document',
  xlsx: 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet',
  pptx: 'application/vnd.openxmlformats-officedocument.presentationml.presentation',
}
const VIEWABLE = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'application/pdf']
const TEXT = ['text/*', 'application/json']
const MODELS_READ = [...VIEWABLE, ...TEXT, ...Object.values(OFFICE)]

export function isOfType(mediaType: string, patterns: readonly string[]): boolean {
  const fitting = [mediaType, `${mediaType.split('/')[0]}/*`, '*/*']
  return patterns.some((pattern) => fitting.includes(pattern.trim().toLowerCase()))
}

/** A model takes these as they are. */
export const isViewable = (mediaType: string): boolean => VIEWABLE.includes(mediaType)
/** Only some models take these. */
export const isRecording = (mediaType: string): boolean => /^(audio|video)\//.test(mediaType)
export const isText = (mediaType: string): boolean => isOfType(mediaType, TEXT)
export const isOffice = (mediaType: string): boolean => Object.values(OFFICE).includes(mediaType)
export const hasText = (mediaType: string): boolean => isText(mediaType) || isOffice(mediaType)
export const modelsRead = (mediaType: string): boolean => isOfType(mediaType, MODELS_READ)

export function limitsOf(option: boolean | AttachmentOptions | undefined): Required<AttachmentOptions> | undefined {
  if (!option) return undefined
  const { maxBytes = 10 * 2 ** 20, maxFiles = 10, mediaTypes = MODELS_READ } = option === true ? {} : option
  return { maxBytes, maxFiles, mediaTypes }
}
