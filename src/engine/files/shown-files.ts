// What the model gets in the place of each file: the file itself, its text, or its name.
import type { FilePart, ModelMessage, TextPart } from 'ai'
import { LRUCache } from 'lru-cache'
import { hasText, isRecording, isViewable } from '../../agent/attachments'
import { textIn, typeOf, UnreadableFileError } from '../../agent/files/read-file'
import { contentOf, filesIn, mapFiles, textPart } from '../../agent/model/parts'
import { BYTES_PER_TOKEN } from '../../agent/model/prompt-size'
import { digest } from '../../record/names'
import { forModel, forPeople } from '../../words/files'

/** The files of one message share this much of the model's window, and at most this many bytes of text. */
const SHARE = 1 / 3
const MAX_TEXT_BYTES = 2 ** 20

type Reading = { type: string } & (
  | { kind: 'binary' }
  /** `start` is UTF-8, and `length` counts the characters of the whole. */
  | { kind: 'text'; start: Buffer; length: number }
  | { kind: 'unreadable'; why: string }
)

/** Every step of every later turn shows a file again, and must not parse it again. */
const readings = new LRUCache<string, Reading>({
  maxSize: 16 * MAX_TEXT_BYTES,
  sizeCalculation: (reading) => 1024 + (reading.kind === 'text' ? reading.start.length : 0),
})

async function readAnew(base64: string, { filename: name, mediaType: label }: FilePart): Promise<Reading> {
  const bytes = Buffer.from(base64, 'base64')
  const type = await typeOf({ bytes, name, label })
  if (!hasText(type)) return { kind: 'binary', type }
  try {
    const text = await textIn(bytes, type)
    return { kind: 'text', type, start: Buffer.from(text.slice(0, MAX_TEXT_BYTES)), length: text.length }
  } catch (error) {
    if (!(error instanceof UnreadableFileError)) throw error
    return { kind: 'unreadable', type, why: error.why }
  }
}

/** Gives undefined for a file that is kept elsewhere. */
async function read(file: FilePart): Promise<Reading | undefined> {
  const content = contentOf(file)
  if (content === undefined) return undefined
  const base64 = typeof content === 'string' ? content : Buffer.from(content).toString('base64')
  const key = digest([file.filename, file.mediaType, base64], 64)
  const reading = readings.get(key) ?? (await readAnew(base64, file))
  readings.set(key, reading)
  return reading
}

/** The most bytes that each text may have. A short one leaves the rest of its share to the longer. */
function shareOf(room: number, all: (Reading | undefined)[]): number {
  const sizes = all.flatMap((reading) => (reading?.kind === 'text' ? reading.start.length : [])).sort((a, b) => a - b)
  for (const [index, size] of sizes.entries()) {
    const share = Math.floor(room / (sizes.length - index))
    if (size > share) return share
    room -= size
  }
  return Infinity
}

/** A text is cut at the end of a line where it can be, so that half a number does not pass for a whole one. */
function within({ start, length }: Extract<Reading, { kind: 'text' }>, maxBytes: number): string {
  const text = start.subarray(0, maxBytes).toString()
  if (start.length <= maxBytes && text.length === length) return text
  const lineEnd = text.lastIndexOf('\n')
  const shown = text.slice(0, lineEnd > text.length / 2 ? lineEnd : -1).toWellFormed()
  return shown + forModel.cut(shown.length, length)
}

function partFor(file: FilePart, reading: Reading, maxBytes: number, role: string): FilePart | TextPart {
  const { type } = reading
  const named = { name: file.filename }
  if (reading.kind === 'unreadable') return textPart(forModel.unreadable(named, type, reading.why))
  if (reading.kind === 'binary') {
    if (!isViewable(type) && !isRecording(type)) return textPart(forModel.unreadable(named, type))
    return type === file.mediaType ? file : { ...file, mediaType: type }
  }
  const text = within(reading, maxBytes)
  if (text.trim() === '') return textPart(forModel.unreadable(named, type, 'it holds no text'))
  // Providers take every kind of text as plain text, and none takes a text file within a tool's result.
  if (role === 'tool') return textPart(text)
  return { ...file, mediaType: 'text/plain', data: Buffer.from(text).toString('base64') }
}

/** Is given what to tell a person of a file of theirs that could not be read. */
type OnProblem = (problem: string) => void

async function show(message: ModelMessage, contextTokens: number, onProblem?: OnProblem): Promise<ModelMessage> {
  const { role } = message
  const all: (Reading | undefined)[] = []
  for (const file of role === 'assistant' ? [] : filesIn(message)) {
    // A person's image or PDF was told by its bytes when it came.
    const reading = role === 'user' && isViewable(file.mediaType) ? undefined : await read(file)
    if (role === 'user' && reading?.kind === 'unreadable')
      onProblem?.(forPeople.unreadable({ name: file.filename }, reading.why))
    all.push(reading)
  }
  if (all.length === 0) return message

  const maxBytes = shareOf(Math.min(contextTokens * BYTES_PER_TOKEN * SHARE, MAX_TEXT_BYTES), all)
  const [shown = message] = mapFiles([message], (file) => {
    const reading = all.pop()
    return reading ? partFor(file, reading, maxBytes, role) : file
  })
  return shown
}

/** One file is read at a time, so that only one is in memory as bytes. */
export async function showFiles(
  messages: ModelMessage[],
  contextTokens: number,
  onProblem?: OnProblem,
): Promise<ModelMessage[]> {
  const shown: ModelMessage[] = []
  for (const message of messages) {
    shown.push(typeof message.content === 'string' ? message : await show(message, contextTokens, onProblem))
  }
  return shown
}
