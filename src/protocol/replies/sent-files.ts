// A file that the agent sends is stored once, in the journal of the thread that made it. Replies only name it.
import type { FileReply, Reply } from '../../record/head'
import { addRecord } from '../../record/logs/journal'
import { hasBegun, noteBegun } from '../../record/logs/recent-keys'
import { inputKey } from '../../record/names'
import { forPeople } from '../../words/files'
import { activeTurn, type TurnDraft } from '../draft'
import { post } from './outbox'

export type FileToSend = Pick<FileReply, 'id' | 'name' | 'contentType' | 'size'> & { base64: string }

export function fileReply(threadId: string, turn: number, { id, name, contentType, size }: FileToSend): FileReply {
  return { kind: 'file', threadId, turn, id, name, contentType, size }
}

/** The files go under the thread's latest turn, which is the running one if there is one. */
export function keepFiles(draft: TurnDraft, files: FileToSend[]): FileReply[] {
  const turn = draft.head.active?.turn ?? draft.head.journal.lastTurn
  return files.map((toSend) => {
    const { id, base64, ...file } = toSend
    addRecord(draft, turn, { kind: 'file', id, file: { ...file, data: draft.items.keep(base64) } })
    return fileReply(draft.id, turn, toSend)
  })
}

/** `beforeReply` never sees a stopped turn's answer, and Stop must not get anyone a file that it would have withheld. */
export function unlessUnchecked(draft: TurnDraft, reply: Reply): Reply {
  const isUnchecked = reply.kind === 'file' && activeTurn(draft).input.stop && draft.rules.hasBeforeReply
  return isUnchecked ? { kind: 'text', text: forPeople.stoppedBefore(reply) } : reply
}

/** A person has agreed to take a file, and the channel has said where to put it. A repeat of that changes nothing. */
export async function postUpload(draft: TurnDraft, uploadId: string, replies: Reply[]): Promise<void> {
  const { head } = draft
  const key = inputKey(`upload ${uploadId}`)
  if (!head.chat.address || (await hasBegun(draft, key))) return
  noteBegun(head, key)
  post(draft, head.journal.lastTurn, replies)
}
