// The inputs that wait in a thread. submission.ts accepts them, and advance.ts makes a turn of each.
import { type Head, type Input, type InputBody, type InputFields, type StoredState } from '../../record/head'
import { lastBegun } from '../../record/logs/recent-keys'
import type { InputKind } from '../../record/views'
import { inputsOf } from '../../record/work'
import type { TurnDraft } from '../draft'

export const LATE_MS = 120_000

export const isUnderWay = (head: Head, key: string): boolean => inputsOf(head).some((input) => input.key === key)

/** An input of Turnkeep's own making. It has no key, as nobody can deliver it again. */
export function ownInput(
  { items, now }: TurnDraft,
  body: InputBody,
  fields: Omit<InputFields, 'key' | 'at' | 'body'> & { kind: InputKind },
): Input {
  return { key: '', at: now, body: items.keep(body), ...fields }
}

/** The decisions that came with an input stand, so such an input keeps its turn. */
export function withdrawInputs({ head }: TurnDraft, leaves: (input: Input) => boolean): void {
  const kept = head.inbox.waiting.filter((input) => input.deadline === undefined || input.executions || !leaves(input))
  if (kept.length === head.inbox.waiting.length) return
  head.inbox.waiting = kept
  // What was withdrawn has not moved the thread on, so the input before it can still be continued in place.
  head.inbox.lastSubmitted = kept.findLast(({ key }) => key)?.key ?? lastBegun(head)
}

/** The change to the state that a late result brings with it. */
export const patchOf = (input: Input | undefined): StoredState | undefined =>
  input?.kind === 'execution' ? input.patch : undefined
