// Which of the files that are sent in a chat an agent takes.

export interface AttachmentOptions {
  /** For each file. 10 MB by default. */
  maxBytes?: number
  /** For each message. 10 by default. */
  maxFiles?: number
  /** Such as `image/*` or `application/pdf`. By default, what models read: images, PDF, text and JSON. */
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
}

const MODELS_READ = [
  'image/png',
  'image/jpeg',
  'image/gif',
  'image/webp',
  'application/pdf',
  'text/*',
  'application/json',
]

export function isOfType(mediaType: string, patterns: readonly string[]): boolean {
  const fitting = [mediaType, `${mediaType.split('/')[0]}/*`, '*/*']
  return patterns.some((pattern) => fitting.includes(pattern.trim().toLowerCase()))
}

export const modelsRead = (mediaType: string): boolean => isOfType(mediaType, MODELS_READ)

export function limitsOf(option: boolean | AttachmentOptions | undefined): Required<AttachmentOptions> | undefined {
  if (!option) return undefined
  const { maxBytes = 10 * 2 ** 20, maxFiles = 10, mediaTypes = MODELS_READ } = option === true ? {} : option
  return { maxBytes, maxFiles, mediaTypes }
}
