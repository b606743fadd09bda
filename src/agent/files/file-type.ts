// What a file is, and the text of one that is text.
import { decode } from 'iconv-lite'
import { chardet } from 'jschardet'
import { lookup } from 'mime-types'
import { isOffice, isText, isViewable } from '../attachments'

/** `label` is the type that the sender claims. It stands in for a name that says nothing. */
export interface GivenFile {
  bytes: Uint8Array
  name?: string | undefined
  label?: string | undefined
}

const UNKNOWN = 'application/octet-stream'
const SVG = 'image/svg+xml'

/** Offered more encodings, the detector takes an image's zero bytes for UTF-16, or its chance escapes for ISO-2022. */
const TEXT_OR_NOT = { includeEncodings: ['utf-8', 'utf-8-sig', 'utf-16', 'utf-32', 'cp1252'] }

const examine = (bytes: Uint8Array): chardet.DetectionResult =>
  chardet.detect(bytes, {
    maxBytes: bytes.length || 1,
    encodingEra: chardet.EncodingEra.MODERN_WEB,
    preferSuperset: true,
  })

function claimOf({ name, label = '' }: GivenFile): string {
  const claim = lookup(name?.trim() ?? '') || (label.split(';')[0] ?? '').trim().toLowerCase()
  return /^[\w.+-]{1,30}\/[\w.+-]{1,100}$/.test(claim) ? claim : UNKNOWN
}

/** The bytes decide. The name only says which kind of text it is, or what a container such as a zip file holds. */
export function typeOf(file: GivenFile): string {
  const { encoding, mimeType } = chardet.detect(file.bytes, TEXT_OR_NOT)
  const [found, claimed] = [mimeType ?? UNKNOWN, claimOf(file)]
  // A text in the place of an image or a PDF is a sign-in page or an error, and not what the sender meant.
  if (encoding && isViewable(claimed)) return UNKNOWN
  if (encoding) return isText(claimed) || claimed === SVG ? claimed : 'text/plain'
  if (isViewable(found) || isOffice(found)) return found
  if (isText(claimed)) return encodingOf(file.bytes) ? claimed : found
  // A model refuses the whole prompt over an image that is none.
  return isViewable(claimed) || (found !== UNKNOWN && found !== 'application/zip') ? found : claimed
}

/** The detector takes a table that begins with "BMI" for a bitmap, by its first two letters, so those are passed over. */
const encodingOf = (bytes: Uint8Array): string | null => examine(bytes).encoding ?? examine(bytes.subarray(2)).encoding

export const decodeText = (bytes: Uint8Array): string => decode(bytes as Buffer, encodingOf(bytes) ?? 'binary')
