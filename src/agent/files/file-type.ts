// What a file is, and the text of one that is text.
import { fileTypeFromBuffer } from 'file-type/core'
import { decode } from 'iconv-lite'
import { chardet } from 'jschardet'
import { lookup } from 'mime-types'
import { isOffice, isRecording, isText, isViewable, OFFICE } from '../attachments'

/** `label` is the type that the sender claims. It stands in for a name that says nothing. */
export interface GivenFile {
  bytes: Uint8Array
  name?: string | undefined
  label?: string | undefined
}

const UNKNOWN = 'application/octet-stream'
const SVG = 'image/svg+xml'

/** A protected Office file is a compound file, and a damaged one is a zip file at best. */
const CONTAINERS = [UNKNOWN, 'application/zip', 'application/x-cfb']
/** These are read like their plainer kin, without the macros or the animation. */
const READ_AS: Record<string, string> = { xlsm: OFFICE.xlsx, docm: OFFICE.docx, pptm: OFFICE.pptx, apng: 'image/png' }

const encodingOf = (bytes: Uint8Array): string | null =>
  chardet.detect(bytes, {
    maxBytes: bytes.length || 1,
    encodingEra: chardet.EncodingEra.MODERN_WEB,
    preferSuperset: true,
    // The decoder has none of these, and takes the byte order mark off plain UTF-8.
    excludeEncodings: ['utf-8-sig', 'iso2022_jp_2', 'iso2022_jp_2004', 'iso2022_jp_ext'],
  }).encoding

function claimOf({ name, label = '' }: GivenFile): string {
  const claim = lookup(name?.trim() ?? '') || (label.split(';')[0] ?? '').trim().toLowerCase()
  return /^[\w.+-]{1,30}\/[\w.+-]{1,100}$/.test(claim) ? claim : UNKNOWN
}

/** The bytes decide. The name only says which kind of text it is, or what a container such as a zip file holds. */
export async function typeOf(file: GivenFile): Promise<string> {
  const { ext = '', mime = UNKNOWN } = (await fileTypeFromBuffer(file.bytes)) ?? {}
  const [found, claimed] = [READ_AS[ext] ?? mime, claimOf(file)]
  if (mime !== UNKNOWN && CONTAINERS.includes(mime) && isOffice(claimed)) return claimed
  const isTaken = isViewable(found) || isOffice(found) || (isRecording(found) && isRecording(claimed))
  if (isTaken && !isText(claimed)) return found
  const isReadable = encodingOf(file.bytes) !== null
  // A text in the place of an image or a PDF is a sign-in page or an error, and a model refuses the prompt over it.
  if (isViewable(claimed)) return isReadable ? UNKNOWN : found
  if (isReadable) return isText(claimed) || claimed === SVG ? claimed : 'text/plain'
  return !isTaken && (isText(claimed) || CONTAINERS.includes(found)) && claimed !== UNKNOWN ? claimed : found
}

/** A text whose encoding is not told must be valid UTF-8. Throws if it is not. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes)
  return encoding ? decode(bytes as Buffer, encoding) : new TextDecoder('utf-8', { fatal: true }).decode(bytes)
}
