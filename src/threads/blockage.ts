// Why a thread is blocked, and which repairs would let it go on under this build.
import { patchOf } from '../protocol/inputs/inbox'
import { ThreadError } from '../record/errors'
import type { StoredState } from '../record/head'
import { walkLog } from '../record/logs/segment-log'
import { digest } from '../record/names'
import { deleteCheckpoint, deleteState, missingTypes } from '../record/state/checkpoints'
import { noteUnlinked, type Draft, type Thread } from '../record/thread'
import type { Blockage, StateTypes } from '../record/views'
import { holdOf } from '../record/work'

const MAX_ROLL_BACK = 20

const lacks = (state: StoredState | undefined, types: StateTypes): boolean => missingTypes(state, types).length > 0

/** To the newest checkpoint that this build can open. */
async function rollBackOf({ head, items }: Thread, types: StateTypes): Promise<Blockage['repairs']['rollBack']> {
  const deletes = head.checkpoint ? [head.checkpoint.id] : []
  for await (const { data } of walkLog(items, head.journal.log, 'desc')) {
    if (data.kind !== 'checkpoint') continue
    if (!lacks(data.checkpoint.state, types)) return { deletes, to: data.checkpoint.id }
    if (deletes.push(data.checkpoint.id) > MAX_ROLL_BACK) break
  }
  return undefined
}

export async function blockageOf(thread: Thread, types: StateTypes): Promise<Blockage> {
  const { active, checkpoint, inbox, life } = thread.head
  const patches = active?.status === 'calling' ? active.patches.map(({ patch }) => patch) : []
  // A hosted bot's prepared turn may have made its shared writes, so no repair touches it.
  const prepared = active?.status === 'prepared' && lacks(active.prepared.state, types)
  const turn = prepared || [active?.state, ...patches].some((state) => lacks(state, types))
  const lateResult = !active && lacks(patchOf(inbox.waiting[0]), types)
  const inCheckpoint = lacks(checkpoint?.state, types)
  const pending = turn || lateResult
  // A turn's own state stands in for the checkpoint's.
  const holders = { checkpoint: inCheckpoint && (turn || !active?.state), turn, lateResult }
  const rollBack = holders.checkpoint && !pending ? await rollBackOf(thread, types) : undefined
  const blockage: Omit<Blockage, 'fingerprint'> = {
    heldBy: (['checkpoint', 'turn', 'lateResult'] as const).filter((holder) => holders[holder]),
    ...(turn && { turn: active?.turn }),
    repairs: {
      ...(pending && !inCheckpoint && !prepared && { discardChanges: true }),
      ...(rollBack && { rollBack }),
      ...(holders.checkpoint && !lateResult && !prepared && { resetState: true }),
    },
  }
  const states = [checkpoint?.state, active?.state, ...patches, lateResult ? patchOf(inbox.waiting[0]) : undefined]
  const atStake = [life.generation, checkpoint?.id, states.map((state) => state?.hash)]
  return { ...blockage, fingerprint: digest([blockage, atStake], 24) }
}

export interface Unblocking {
  repair: keyof Blockage['repairs']
  /** The fingerprint of the blockage that the operator was shown. */
  shown: string
}

/** The check and the repair are one commit, so nothing is given up but what the operator has seen. */
export async function unblock(draft: Draft, types: StateTypes, { repair, shown }: Unblocking): Promise<void> {
  const { repairs, fingerprint } = await blockageOf(draft, types)
  if (!holdOf(draft.head, 'missingTypes') || fingerprint !== shown) {
    const message =
      'This thread has been mended, or has changed, since it was shown. Nothing was done. Look at it again.'
    throw new ThreadError('concern_changed', message)
  }
  if (!repairs[repair]) throw new ThreadError('invalid_repair', `"${repair}" would not let this thread go on.`)
  if (repair === 'discardChanges') return discardPendingState(draft, types)
  if (repair === 'resetState') return deleteState(draft)
  for (const id of repairs.rollBack?.deletes ?? []) await deleteCheckpoint(draft, id)
}

/** Drops only what this build cannot open, so it does nothing to a thread that has been mended since. */
export function discardPendingState(draft: Draft, types: StateTypes): void {
  const { active, inbox } = draft.head
  if (!holdOf(draft.head, 'missingTypes')) return
  const [next] = inbox.waiting
  if (active && lacks(active.state, types)) active.state = undefined
  if (active?.status === 'calling') active.patches = active.patches.filter(({ patch }) => !lacks(patch, types))
  if (!active && next?.kind === 'execution' && lacks(next.patch, types)) next.patch = undefined
  noteUnlinked(draft)
}
