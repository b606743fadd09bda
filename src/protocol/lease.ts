// The lease keeps workers from competing. The fence, which each commit of its holder passes, stops a former holder.
import { TurnkeepError } from '../errors'
import type { Head } from '../record/head'
import { addEvent } from '../record/logs/journal'
import { noteUnlinked } from '../record/thread'
import { interruptAll } from './calls/ledger'
import type { TurnDraft } from './draft'

/** Another worker has taken the thread over, or it was erased. */
export class LeaseLostError extends TurnkeepError {
  override name = 'LeaseLostError'

  constructor() {
    super('lease_lost', 'This worker no longer holds the thread.')
  }
}

/** A result that cannot be stored becomes unknown, so the owner outwaits a short outage. */
export const OWNER_PATIENCE_MS = 30_000

export function isLeased({ work: { lease } }: Head, now: number): boolean {
  return lease !== undefined && lease.until > now
}

/** A turn that loses its worker a second time may be what kills it. Only the queue worker takes it on, one at a time. */
export function isSuspect({ active, work }: Head, now: number): boolean {
  const lostAnother = work.lease !== undefined && work.lease.until <= now
  return active !== undefined && active.stalls + Number(lostAnother) >= 2
}

/** Takes a lease that is free or has run out. */
export function claimLease(draft: TurnDraft, token: string): void {
  const { head, now } = draft
  const takeover = head.work.lease !== undefined
  head.work.lease = { token, until: now + draft.rules.leaseMs }
  if (!takeover) return

  const { active } = head
  draft.report('turn.takeover', { turn: active?.turn })
  // The worker may have died between writing an item and linking it.
  noteUnlinked(draft)
  if (active) addEvent(draft, active.turn, { type: 'retry', cause: 'takeover', attempt: ++active.stalls })
  if (active?.stream) active.stream.lost = true
  interruptAll(draft)
}

/** The fence. It also renews the lease. */
export function holdLease({ head, now, rules }: TurnDraft, token: string): void {
  if (head.work.lease?.token !== token) throw new LeaseLostError()
  head.work.lease.until = now + rules.leaseMs
}
