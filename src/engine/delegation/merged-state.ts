// Tasks that are open side by side each change a state of their own. Their changes are made again in the order in which
// their turns ended, so a field has the value that it would have if those had been the turns of one chat.
import { isDeepStrictEqual } from 'node:util'
import { readCheckpoints, restore, restoreCheckpoint } from '../../record/state/checkpoints'
import type { Thread } from '../../record/thread'
import type { StateTypes } from '../../record/views'

type State = Record<string, unknown>
type Changes = { at: number; field: string; before: State; after: State }[]

const only = (state: State, field: string): State => (Object.hasOwn(state, field) ? { [field]: state[field] } : {})

/** Gives the task's state after that turn or, if that has expired, at its start, and what it has changed since. */
export async function changesSince(
  task: Thread,
  turn: number,
  types: StateTypes,
): Promise<{ start: State; changes: Changes }> {
  const checkpoints = await readCheckpoints(task, turn)
  const since = checkpoints[0]?.turn === turn ? checkpoints.shift()?.state : task.head.task?.conversation?.startState
  const start = since ? await restore<State>(task, since, 'The state', types) : {}
  const changes: Changes = []
  let last = { state: start, hash: since?.hash, at: 0 }
  for (const checkpoint of checkpoints) {
    if (checkpoint.state?.hash === last.hash) continue
    const state = (await restoreCheckpoint<State>(task, checkpoint, types)) ?? {}
    // A task's own turns keep their order, whatever its instances' clocks say.
    const at = Math.max(last.at, checkpoint.at)
    for (const field of Object.keys({ ...last.state, ...state })) {
      const [before, after] = [only(last.state, field), only(state, field)]
      if (!isDeepStrictEqual(before, after)) changes.push({ at, field, before, after })
    }
    last = { state, hash: checkpoint.state?.hash, at }
  }
  return { start, changes }
}

/** `overwritten` has the fields in which a change took the place of one that its task had not seen. */
export function applyChanges(start: State, changes: Changes): { state: State; overwritten: string[] } {
  const state = { ...start }
  const overwritten = new Set<string>()
  for (const { field, before, after } of changes.toSorted((a, b) => a.at - b.at)) {
    if (!isDeepStrictEqual(only(state, field), before)) overwritten.add(field)
    if (Object.hasOwn(after, field)) Object.assign(state, after)
    else delete state[field]
  }
  return { state, overwritten: [...overwritten] }
}
