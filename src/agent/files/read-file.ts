// The one way in for a file, whoever sent it. Each library is loaded when the first file that needs it comes.
import pLimit from 'p-limit'
import { TurnkeepError } from '../../errors'
import { isOffice, OFFICE } from '../attachments'
import type { GivenFile } from './file-type'

/** What a file's XML may unpack to. A document's parser takes several times the memory of a workbook's. */
const MAX_WORKBOOK_BYTES = 32 * 2 ** 20
const MAX_DOCUMENT_BYTES = 12 * 2 ** 20

/** A parser holds a whole file many times over, so an instance runs one at a time. */
const inTurn = pLimit(1)

export class UnreadableFileError extends TurnkeepError {
  constructor(
    readonly why: string,
    cause: unknown,
  ) {
    super('file_unreadable', `The file cannot be read: ${why}.`, { cause })
  }
}

export const typeOf = async (file: GivenFile): Promise<string> => (await import('./file-type')).typeOf(file)

async function parserFor(type: string): Promise<(xml: Buffer) => string | Promise<string>> {
  if (type === OFFICE.xlsx) return (await import('./workbook')).workbookText
  return type === OFFICE.docx ? (await import('./document')).documentText : (await import('./slides')).slidesText
}

async function officeText(bytes: Uint8Array, type: string): Promise<string> {
  const [{ TooLargeError, unpackedWithin }, parse] = await Promise.all([import('./unpack'), parserFor(type)])
  try {
    return await parse(await unpackedWithin(bytes, type === OFFICE.xlsx ? MAX_WORKBOOK_BYTES : MAX_DOCUMENT_BYTES))
  } catch (error) {
    const isTooLarge = error instanceof TooLargeError
    throw new UnreadableFileError(isTooLarge ? 'it is too large when unpacked' : 'it is protected or damaged', error)
  }
}

/** All the text of a file whose type `hasText`. Throws an `UnreadableFileError`. */
export async function textIn(bytes: Uint8Array, type: string): Promise<string> {
  if (isOffice(type)) return inTurn(() => officeText(bytes, type))
  const { decodeText } = await import('./encoding')
  try {
    return decodeText(bytes)
  } catch (error) {
    throw new UnreadableFileError('its encoding cannot be told for certain. Save it as UTF-8', error)
  }
}
