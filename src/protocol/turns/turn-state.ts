// The state as a running turn sees it: the latest checkpoint's, with the changes of the turn's tools.
import { hasStatus, openCall } from '../../record/calls'
import { UnsavableValueError } from '../../record/errors'
import type { ActiveTurn, EncodedState, Head, StoredState } from '../../record/head'
import { keepState, missingTypes } from '../../record/state/checkpoints'
import { mergeEncoded } from '../../record/state/codec'
import { noteUnlinked } from '../../record/thread'
import * as forModel from '../../words/for-model'
import { activeTurn, type TurnDraft } from '../draft'
import { patchOf } from '../inputs/inbox'

export function stateOf({ active, checkpoint }: Head): StoredState | undefined {
  return active?.state ?? checkpoint?.state
}

/** Stores a handler's state, which is absent if the handler left it as it was. */
export function keepChanged(draft: TurnDraft, state: EncodedState | undefined): StoredState | undefined {
  return state && keepState(draft, state, stateOf(draft.head))
}

async function layOver(draft: TurnDraft, patches: StoredState[]): Promise<void> {
  const before = stateOf(draft.head)
  const states = before ? [before, ...patches] : patches
  const texts = await Promise.all(states.map(({ encoded }) => draft.items.payloadText(encoded)))
  activeTurn(draft).state = keepState(draft, mergeEncoded(texts, 'state'), before)
}

/** Makes the changes of a turn's calls together, so that a large state is written once however many there are. */
export async function applyPatches(draft: TurnDraft, turn: ActiveTurn<'calling'>): Promise<void> {
  const patches = turn.patches.splice(0)
  if (patches.length === 0) return
  if (patches.some(({ patch }) => 'item' in patch.encoded)) noteUnlinked(draft)
  const fits = (some: typeof patches): Promise<true | UnsavableValueError> =>
    layOver(
      draft,
      some.map(({ patch }) => patch),
    ).then(
      () => true,
      (error: unknown) => (error instanceof UnsavableValueError ? error : Promise.reject(error)),
    )
  if ((await fits(patches)) === true) return

  // Together they pass the limit on state. Those that fit still count.
  for (const one of patches) {
    const problem = await fits([one])
    const execution = openCall(draft.head, one.executionId)
    if (problem === true || !(hasStatus(execution, 'completed') || hasStatus(execution, 'waiting'))) continue
    execution.error = forModel.stateNotSaved(problem.message)
  }
}

/** The types that the next turn needs and this build lacks. */
export function typesLacking(head: Head, types: object): string[] {
  const { active, inbox } = head
  const needed = [
    stateOf(head),
    active ? undefined : patchOf(inbox.waiting[0]),
    active?.status === 'prepared' ? active.prepared.state : undefined,
    ...(active?.status === 'calling' ? active.patches.map(({ patch }) => patch) : []),
  ]
  return [...new Set(needed.flatMap((state) => missingTypes(state, types)))]
}
