// Why a thread is blocked, and which repairs would let it go on under this build.
import { patchOf } from '../protocol/inputs/inbox'
import type { StoredState } from '../record/head'
import { walkLog } from '../record/logs/segment-log'
import { missingTypes } from '../record/state/checkpoints'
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
  const { active, checkpoint, inbox } = thread.head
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
  return {
    heldBy: (['checkpoint', 'turn', 'lateResult'] as const).filter((holder) => holders[holder]),
    ...(turn && { turn: active?.turn }),
    repairs: {
      ...(pending && !inCheckpoint && !prepared && { discardChanges: true }),
      ...(rollBack && { rollBack }),
      ...(holders.checkpoint && !lateResult && !prepared && { resetState: true }),
    },
  }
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
