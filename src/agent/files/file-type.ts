// What a file is.
import { detectMediaType } from '@ai-sdk/provider-utils'
import { lookup } from 'mime-types'
import { isOffice, isText, isViewable } from '../attachments'
import { candidatesFor } from './encoding'

/** `label` is the type that the sender claims. It stands in for a name that says nothing. */
export interface GivenFile {
  bytes: Uint8Array
  name?: string | undefined
  label?: string | undefined
}

const UNKNOWN = 'application/octet-stream'
const SVG = 'image/svg+xml'

/** Quiet sound looks like these too, so they are believed only of a file that is named as a text. */
const WITHOUT_MARK = ['utf-16-le', 'utf-16-be', 'utf-32-le', 'utf-32-be']

function claimOf({ name, label = '' }: GivenFile): string {
  const claim = lookup(name?.trim() ?? '') || (label.split(';')[0] ?? '').trim().toLowerCase()
  return /^[\w.+-]{1,30}\/[\w.+-]{1,100}$/.test(claim) ? claim : UNKNOWN
}

/** The bytes decide. The name only says which kind of text it is, or what a container such as a zip file holds. */
export function typeOf(file: GivenFile): string {
  const forModels = detectMediaType({ data: file.bytes })
  if (forModels && isViewable(forModels)) return forModels
  const { encoding, mimeType } = candidatesFor(file.bytes, WITHOUT_MARK)[0] ?? {}
  const [found, claimed] = [mimeType ?? UNKNOWN, claimOf(file)]
  // A text in the place of an image or a PDF is a sign-in page or an error, and not what the sender meant.
  if (encoding && isViewable(claimed)) return UNKNOWN
  if (encoding) return isText(claimed) || claimed === SVG ? claimed : 'text/plain'
  if (isOffice(found)) return found
  if (isText(claimed)) return claimed
  // A model refuses the whole prompt over an image that is none.
  return isViewable(claimed) || (found !== UNKNOWN && found !== 'application/zip') ? found : claimed
}
