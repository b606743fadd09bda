// The state as a running turn sees it: the latest checkpoint's, with the changes of the turn's tools.
import type { AgentState } from '../agent/agent'
import type { TurnDraft } from '../engine/services'
import { encodeState, keepState, missingTypes, restore } from '../record/checkpoints'
import type { Head, StoredState } from '../record/head'
import type { Thread } from '../record/thread'
import type { StateTypes } from '../record/views'

export function stateOf({ active, checkpoint }: Head): StoredState | undefined {
  return active?.state ?? checkpoint?.state
}

export async function loadState(thread: Thread, types: StateTypes): Promise<AgentState> {
  const state = stateOf(thread.head)
  return state ? restore(thread, state, `Checkpoint ${thread.head.checkpoint?.id ?? 0}`, types) : {}
}

export async function patchState(draft: TurnDraft, patch: StoredState): Promise<void> {
  const { head, rules } = draft
  const changes = await restore<AgentState>(draft, patch, 'A change to the state', rules.types)
  const patched = encodeState({ ...(await loadState(draft, rules.types)), ...changes }, rules.types)
  if (head.active) head.active.state = keepState(draft, patched, stateOf(head))
}

/** The types that the next turn needs and this build lacks. */
export function typesLacking(head: Head, types: StateTypes): string[] {
  const needed = [stateOf(head), head.active ? head.active.prepared?.state : head.inbox[0]?.patch]
  return [...new Set(needed.flatMap((state) => missingTypes(state, types)))]
}
