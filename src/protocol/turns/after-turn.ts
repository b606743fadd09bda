// The finished turns that `afterTurn` has yet to take. They stay in the journal, so the head holds only a range. The
// hook runs under a claim of its own, and not under the lease, which would keep the next turn waiting.
import { ThreadError } from '../../record/errors'
import type { OwedTurns } from '../../record/head'
import { jittered } from '../../record/ports'
import type { TurnDraft } from '../draft'

const MAX_BACKOFF_MS = 3_600_000

/** One attempt at one turn. Only its holder may renew it, or say that it failed. */
export type Claim = Pick<OwedTurns, 'first' | 'claim'>

export function oweAfterTurn({ head, now }: TurnDraft, turn: number): void {
  head.afterTurn ??= { first: turn, last: turn, since: now, attempts: 0, notBefore: 0 }
  head.afterTurn.last = turn
}

/** The attempt is counted first, so that a hook that ends its process also comes to attention. */
export function claimAfterTurn(draft: TurnDraft): Claim | undefined {
  const { head, now, rules, ids } = draft
  const owed = head.afterTurn
  if (!owed || owed.notBefore > now) return undefined
  if (owed.claim !== undefined && owed.attempts > 2) return recordNotTaken(draft, owed, 'Its worker was lost.')
  Object.assign(owed, { claim: ids.next(8), attempts: owed.attempts + 1, notBefore: now + rules.leaseMs })
  return { first: owed.first, claim: owed.claim }
}

function held({ head }: TurnDraft, { claim }: Claim): OwedTurns | undefined {
  return head.afterTurn?.claim === claim ? head.afterTurn : undefined
}

export function renewClaim(draft: TurnDraft, claim: Claim): void {
  const owed = held(draft, claim)
  if (owed) owed.notBefore = draft.now + draft.rules.leaseMs
}

function moveOn({ head, now }: TurnDraft, turn: number): void {
  const { last = 0 } = head.afterTurn ?? {}
  head.afterTurn = turn < last ? { first: turn + 1, last, since: now, attempts: 0, notBefore: 0 } : undefined
}

/**
 * The hook has taken `turn`, the first of the range that the journal holds. Gives a claim on the next, if it is before
 * `until`. If the claim has been lost, its new holder moves on instead.
 */
export function recordTaken(draft: TurnDraft, claim: Claim, turn: number, until: number): Claim | undefined {
  if (held(draft, claim)) moveOn(draft, turn)
  return draft.now < until ? claimAfterTurn(draft) : undefined
}

/** A turn is never given up, since the turns behind it must not overtake it. */
export function recordNotTaken(draft: TurnDraft, claim: Claim, reason: string): undefined {
  const owed = held(draft, claim)
  if (!owed) return
  const pause = jittered(draft.ids, Math.min(1000 * 3 ** (owed.attempts - 1), MAX_BACKOFF_MS))
  Object.assign(owed, { claim: undefined, reason: reason.slice(0, 200), notBefore: draft.now + pause })
}

/** An operator has the first turn tried again now, or passed over. An attempt that is under way keeps its claim. */
export function settleAfterTurn(draft: TurnDraft, turn: number, action: 'retry' | 'dismiss'): void {
  const owed = draft.head.afterTurn
  if (owed?.first !== turn) throw new ThreadError('after_turn_not_found', `"afterTurn" is not held up at turn ${turn}.`)
  if (action === 'dismiss') moveOn(draft, turn)
  else if (owed.claim === undefined) owed.notBefore = 0
}
