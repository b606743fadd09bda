// A turn's first work, if its message has files: fetch them, and store them with the thread.
import { isOfType, limitsOf, type AttachmentOptions } from '../../agent/attachments'
import { typeOf } from '../../agent/files/read-file'
import { activeTurn } from '../../protocol/draft'
import { recordFile, type TakenFile } from '../../protocol/turns/files'
import { isFile } from '../../record/files'
import type { InputBody, StoredAttachment, StoredFile } from '../../record/head'
import * as forPeople from '../../words/for-people'
import type { Download } from '../ports'
import type { Run } from '../run/run'

const ATTEMPTS = 3
const DOWNLOAD_MS = 30_000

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

async function take(
  run: Run,
  file: StoredAttachment,
  { maxBytes, mediaTypes }: Required<AttachmentOptions>,
): Promise<TakenFile> {
  const result = await download(run, file, maxBytes)
  const label = labelOf(file)
  const problems = forPeople.fileProblems(maxBytes)
  if ('problem' in result) return { ...label, leftOut: problems[result.problem] }
  const { buffer, byteOffset, length: size } = result.bytes
  if (size === 0) return { ...label, leftOut: problems.empty }
  const contentType = await typeOf({ bytes: result.bytes, name: file.name, label: result.mediaType })
  if (!isOfType(contentType, mediaTypes)) return { ...label, leftOut: problems.wrongType }
  return {
    ...label,
    contentType,
    size,
    base64: Buffer.from(buffer, byteOffset, size).toString('base64'),
  }
}

const labelOf = ({ name, contentType }: StoredAttachment): Pick<StoredFile, 'name' | 'contentType'> => ({
  name: name?.slice(0, 200).toWellFormed(),
  contentType: contentType.slice(0, 100),
})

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
      await run.save((draft) => recordFile(draft, taken, wanted.length, sent.slice(wanted.length).map(labelOf)))
    }
    // Its size is not known yet, and it is held both as bytes and as base64.
    await run.services.fileRoom.use(2 * limits.maxBytes, takeNext, run.signal)
  }
}
