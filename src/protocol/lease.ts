// The lease only makes progress likely. Safety comes from the fence, which every commit of a turn's owner passes.
import { LeaseLostError } from '../engine/errors'
import type { TurnDraft } from '../engine/services'
import type { Head } from '../record/head'
import { addEvent } from '../record/journal'
import { markLittered } from '../record/thread'
import { inFlight, interrupt } from './ledger'

/** A result that cannot be stored becomes unknown, so the owner outwaits a short outage. */
export const OWNER_PATIENCE_MS = 30_000

export function isLeased({ lease }: Head, now: number): boolean {
  return lease !== undefined && lease.until > now
}

/** Takes a lease that is free or has run out. */
export function claimLease(draft: TurnDraft, token: string): void {
  const { head, now } = draft
  const takeover = head.lease !== undefined
  head.lease = { token, until: now + draft.rules.leaseMs }
  if (!takeover) return

  const { active } = head
  draft.report('turn.takeover', { turn: active?.turn })
  // The worker may have died between writing an item and linking it.
  markLittered(draft)
  if (active) addEvent(draft, active.turn, { type: 'retry', cause: 'takeover', attempt: ++active.stalls })
  for (const execution of inFlight(head)) interrupt(draft, execution, 'pending')
}

/** The fence. It also renews the lease. */
export function holdLease({ head, now, rules }: TurnDraft, token: string): void {
  if (head.lease?.token !== token) throw new LeaseLostError()
  head.lease.until = now + rules.leaseMs
}
