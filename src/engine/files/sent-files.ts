// Files that the agent sends: how users' code gives one, and how a channel or a caller reads it back.
import type { OutgoingFile } from '../../agent/attachments'
import { TurnkeepError } from '../../errors'
import type { FileToSend } from '../../protocol/replies/sent-files'
import { base64Of } from '../../record/files'
import type { FileRef } from '../../record/head'
import { findRecord, turnsBetween } from '../../record/logs/journal'
import { digest } from '../../record/names'
import type { Services } from '../services'

/** For all the files of one tool's call, or of one run of a handler. */
export const MAX_SENT_BYTES = 10 * 2 ** 20
const MAX_SENT_FILES = 10

export const isOutgoingFile = (reply: unknown): reply is OutgoingFile =>
  typeof reply === 'object' && reply !== null && 'bytes' in reply

const invalid = (problem: string): TurnkeepError => new TurnkeepError('invalid_file', problem)

function typeOfName(name: string): string | false {
  // Loaded here, since most instances never send a file and its table takes long to build.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return (require('mime-types') as typeof import('mime-types')).lookup(name)
}

/** `earlier` are the files that the same call or handler has given. */
export function checkFile({ name: given, contentType: label, bytes }: OutgoingFile, earlier: FileToSend[]): FileToSend {
  // OneDrive and Windows refuse these characters, and a model may have chosen the name.
  const name =
    typeof given === 'string'
      ? given
          .trim()
          .replace(/[\p{Cc}"*:<>?/\\|]/gu, '_')
          .toWellFormed()
      : ''
  if (name === '' || name.length > 200) throw invalid('A file needs a "name" of at most 200 characters.')
  const contentType = String(label || typeOfName(name) || 'application/octet-stream')
    .replace(/;.*/s, '')
    .trim()
    .toLowerCase()
  if (!/^[\w.+-]{1,30}\/[\w.+-]{1,100}$/.test(contentType)) throw invalid('"contentType" is a type such as "text/csv".')
  if (typeof bytes !== 'string' && !ArrayBuffer.isView(bytes)) throw invalid('"bytes" is a Uint8Array or a text.')
  const content =
    typeof bytes === 'string' ? Buffer.from(bytes) : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
  const size = content.length
  if (size === 0) throw invalid('The file is empty.')
  if (earlier.length >= MAX_SENT_FILES || earlier.reduce((sum, file) => sum + file.size, size) > MAX_SENT_BYTES) {
    throw invalid(`A call or a handler may send ${MAX_SENT_FILES} files, of 10 MB together.`)
  }
  const base64 = content.toString('base64')
  return { id: digest(base64, 22, 'base64url'), name, contentType, size, base64 }
}

/**
 * The file in base64, or undefined once it has left the journal. A reference may have come back from a client, so it
 * reaches only the files of that thread and of the threads below it.
 */
export function readSentFile({ records }: Services, threadId: string, ref: FileRef): Promise<string | undefined> {
  return records.view(ref.threadId, async (thread) => {
    if (thread.id !== threadId && thread.head.parent?.rootId !== threadId) return undefined
    const record = await findRecord(thread, 'file', ({ id }) => id === ref.id, turnsBetween(ref.turn, ref.turn))
    return record && base64Of(thread.items, record.data.file)
  })
}
