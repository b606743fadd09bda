import type { StoredFile } from '../../record/head'
import { noteUnlinked } from '../../record/thread'
import * as forPeople from '../../words/for-people'
import { activeTurn, type TurnDraft } from '../draft'
import { tellOfProblem } from './cards'

export type TakenFile = Omit<StoredFile, 'data'> & { base64?: string }

/** Stores one of the `wanted` files of the turn's message. With the last, the person is told of all that were left out. */
export function recordFile(
  draft: TurnDraft,
  { base64, ...file }: TakenFile,
  wanted: number,
  surplus: StoredFile[],
): void {
  const active = activeTurn(draft)
  const stored = base64 === undefined ? file : { ...file, data: draft.items.keep(base64) }
  const files = (active.input.files = [...(active.input.files ?? []), stored])
  active.stalls = 0
  // A turn that fails, or is a command, leaves its files out of the history.
  noteUnlinked(draft)
  const text = files.length === wanted ? forPeople.filesLeftOut(files, surplus) : ''
  if (text !== '') tellOfProblem(draft, 'file_left_out', text)
}
