// A branch is a new thread that begins with a copy of another's history and state.
import { addDoubts, doubtsOfBranch } from '../protocol/calls/doubts'
import { copyFiles, filesOf, shareFiles } from '../record/files'
import type { Doubt, EncodedState, StoredCheckpoint, StoredMessage } from '../record/head'
import { appendMessages } from '../record/logs/history'
import { addCheckpoint, checkpointHistory, keepState } from '../record/state/checkpoints'
import type { Draft, Thread } from '../record/thread'

export interface Branch extends Pick<StoredCheckpoint, 'origins'> {
  /** Where the history's files are. */
  from: Thread['items']
  /** The files stay there, and are not copied. */
  sharesFiles?: true
  history: { at: number; data: StoredMessage }[]
  state?: EncodedState
  doubts: Doubt[]
}

export async function readBranch(thread: Thread, checkpoint: StoredCheckpoint): Promise<Branch> {
  const { state, origins } = checkpoint
  return {
    ...{ from: thread.items, origins },
    history: await checkpointHistory(thread, checkpoint),
    state: state && { text: await thread.items.payloadText(state.encoded), types: state.types ?? [] },
    doubts: await doubtsOfBranch(thread, checkpoint),
  }
}

/** The memory that copying its files takes. */
export const bytesToCopy = ({ history }: Branch): number =>
  2 * history.flatMap(({ data }) => filesOf(data)).reduce((sum, { size = 0 }) => sum + size, 0)

/** A thread that has been made before stays as it is. */
export async function fillBranch(draft: Draft, branch: Branch): Promise<void> {
  const { from, sharesFiles, history, state, origins, doubts } = branch
  const { head } = draft
  if (head.version.revision > 0 || head.task) return
  head.history.origins = origins
  addDoubts(head, doubts)
  head.index.oldestAt = history.reduce((oldest, { at }) => Math.min(oldest, at), head.index.oldestAt)
  for (const { at, data } of history)
    appendMessages(draft, [
      { at, data: sharesFiles ? shareFiles(data, from) : await copyFiles(data, from, draft.items) },
    ])
  addCheckpoint(draft, state && keepState(draft, state), 0)
}
