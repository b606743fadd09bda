import type { Input } from './input'

/** Why a thread's turn may not run just now. protocol/hold.ts has the rules. */
export type HoldReason =
  | { reason: 'paused' }
  /** The last worker lacked a tool, a sub-agent or a type that a newer build may have. */
  | { reason: 'otherBuild' }
  /** The same, for a type that showed only once the turn was at work. */
  | { reason: 'unreadableValue' }
  /** No build has come that registers these types. */
  | { reason: 'missingTypes'; missingTypes: string[] }
  | { reason: 'budget' }
  /** This build does not fit the task, or cannot get through it. */
  | { reason: 'stuckTask'; problem: string }
  | ({ reason: 'model'; refusals: number } & ModelHold)

export interface ModelHold {
  /** The end of the model's `Retry-After`. */
  notBefore?: number
  /** The last refusal was of a kind that servers also give to a prompt that is too long. */
  promptInDoubt?: boolean
  /** The id of the model that `beforeTurn` chose, if it chose one. */
  chosenModel?: string
}

/** It stays while the turn is tried again, so that `since` and `notified` span the whole wait. */
export type Hold<Reason = HoldReason['reason']> = Extract<HoldReason, { reason: Reason }> & {
  since: number
  retryAt: number
  /** The conversation has been told. */
  notified?: boolean
}

/** A turn that failed because its hold lasted too long. `input` is what would run it again. */
export interface UnansweredTurn {
  turn: number
  at: number
  reason: 'model' | 'budget'
  input: Input
}
