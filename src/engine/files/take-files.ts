// A turn's first work, if its message has files: fetch them, and store them with the thread.
import { isOfType, limitsOf, type AttachmentOptions } from '../../agent/attachments'
import { activeTurn, type TurnDraft } from '../../protocol/draft'
import { isFile } from '../../record/files'
import type { InputBody, StoredAttachment, StoredFile } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { noteUnlinked } from '../../record/thread'
import type { Download, FileProblem } from '../ports'
import type { Run } from '../run'

const ATTEMPTS = 3
const MAX_NAMED = 20
const DOWNLOAD_MS = 30_000

type Limits = Required<AttachmentOptions>
type Taken = { bytes: Uint8Array; mediaType: string } | { why: string }

const sizeOf = (bytes: number): string =>
  bytes >= 1e6 ? `${Number((bytes / (bytes % 1e5 === 0 ? 1e6 : 2 ** 20)).toFixed(1))} MB` : `${bytes} bytes`

const reasonsOf = ({ maxBytes }: Limits): Record<FileProblem, string> => ({
  tooLarge: `it is larger than ${sizeOf(maxBytes)}`,
  outOfReach: 'I may not fetch files from where it is kept. Send the file itself, in a chat with me alone',
  refused: 'I was not allowed to fetch it, or it is gone',
  unavailable: 'I could not fetch it just now',
})

async function download({ services, thread }: Run, file: StoredAttachment, maxBytes: number): Promise<Download> {
  const { channel, clock } = services
  const { address } = thread.head.chat
  if (!address || !channel.download) return { problem: 'outOfReach' }
  const signal = AbortSignal.timeout(DOWNLOAD_MS)
  for (let attempt = 1; ; attempt++) {
    const result = await channel.download(address, file, { maxBytes, signal }).catch(() => undefined)
    if (result && !('problem' in result && result.problem === 'unavailable')) return result
    if (attempt === ATTEMPTS || signal.aborted) return { problem: 'unavailable' }
    await clock.sleep(attempt * 500)
  }
}

async function take(run: Run, file: StoredAttachment, limits: Limits): Promise<Taken> {
  const result = await download(run, file, limits.maxBytes)
  if ('problem' in result) return { why: reasonsOf(limits)[result.problem] }
  if (result.bytes.length === 0) return { why: 'it is empty' }
  return isOfType(result.mediaType, limits.mediaTypes) ? result : { why: 'I cannot read that kind of file' }
}

/** A name goes into a code span, where it stays text. */
function leftOutText({ name, contentType }: Pick<StoredFile, 'name' | 'contentType'>, why: string): string {
  const shown = name
    ?.replace(/[`\s]+/g, ' ')
    .replaceAll('<', '‹')
    .trim()
  return `I left out ${shown ? `\`${shown}\`` : contentType.startsWith('image/') ? 'an image' : 'a file'}: ${why}.`
}

const labelOf = ({ name, contentType }: StoredAttachment): Pick<StoredFile, 'name' | 'contentType'> => ({
  name: name?.slice(0, 200).toWellFormed(),
  contentType: contentType.slice(0, 100),
})

function stored({ items }: TurnDraft, file: StoredAttachment, taken: Taken): StoredFile {
  if ('why' in taken) return { ...labelOf(file), leftOut: taken.why }
  const { buffer, byteOffset, length } = taken.bytes
  const data = items.keep(Buffer.from(buffer, byteOffset, length).toString('base64'))
  return { ...labelOf(file), contentType: taken.mediaType, size: length, data }
}

function tellOfLeftOut(draft: TurnDraft, taken: StoredFile[], surplus: StoredAttachment[]): void {
  const active = activeTurn(draft)
  const text = [
    ...taken.flatMap((file) => (file.leftOut ? leftOutText(file, file.leftOut) : [])),
    ...surplus
      .slice(0, MAX_NAMED)
      .map((file) => leftOutText(labelOf(file), `I take at most ${taken.length} in a message`)),
    ...(surplus.length > MAX_NAMED ? [`I left out ${surplus.length - MAX_NAMED} more.`] : []),
  ].join('\n\n')
  if (text === '') return
  addEvent(draft, active.turn, { type: 'error', code: 'file_left_out', message: text })
  active.cards.push({ reply: draft.items.keep({ kind: 'text', text }) })
}

/** One commit for each file, so that only one is in memory, and a worker that takes over fetches only the rest. */
export async function takeFiles(run: Run, body: InputBody): Promise<void> {
  const limits = limitsOf(run.services.agent.attachments)
  if (!limits) return
  const sent = (body.attachments ?? []).filter(isFile)
  const wanted = sent.slice(0, limits.maxFiles)
  for (const next of wanted.slice(activeTurn(run.thread).input.files?.length ?? 0)) {
    // A message that interrupts often asks about the file before it.
    if ((activeTurn(run.thread).input.stop ?? 'interrupt') !== 'interrupt') return
    const takeNext = async (): Promise<void> => {
      const taken = await take(run, next, limits)
      await run.save((draft) => {
        const active = activeTurn(draft)
        const files = (active.input.files = [...(active.input.files ?? []), stored(draft, next, taken)])
        active.stalls = 0
        // A turn that fails, or is a command, leaves its files out of the history.
        noteUnlinked(draft)
        if (files.length === wanted.length) tellOfLeftOut(draft, files, sent.slice(wanted.length))
      })
    }
    // Its size is not known yet, and it is held both as bytes and as base64.
    await run.services.fileRoom.use(2 * limits.maxBytes, takeNext, run.signal)
  }
}
