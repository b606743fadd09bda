// When a worker, or a sub-agent's parent, may take a thread in order to run its work.
import type { Head } from '../record/head'
import { runsWorkflow } from '../record/tasks'
import { dueAt, holdOf, liftHold, waitsOf } from '../record/work'
import { takeThread, type Next, type RunDeadline, type Taking } from './advance'
import { beginChild, type ChildTask } from './children/parent'
import type { Rules, TurnDraft } from './draft'
import { isSuspect, LeaseLostError } from './lease'
import { claimAfterTurn } from './turns/after-turn'
import { typesLacking } from './turns/turn-state'
import { noteWakeUp } from './wake-ups'

/** A thread may have become a suspect since the worker read it. */
export type MayTake = 'yes' | 'no' | 'unlessSuspect'

/** A worker lists the wake-up that it has sent, claims any `afterTurn` that is due, and takes the thread if it may. */
export async function takeOnWakeUp(
  draft: TurnDraft,
  token: string,
  deadline: RunDeadline,
  may: MayTake,
): Promise<Taking & { claim?: ReturnType<typeof claimAfterTurn> }> {
  const { head, now } = draft
  if (dueAt(head) === undefined) return {}
  if (deadline.wakeUpAt !== undefined) noteWakeUp(draft, deadline.wakeUpAt)
  const claim = claimAfterTurn(draft)
  const taken = (may === 'unlessSuspect' ? !isSuspect(head, now) : may === 'yes') && (dueAt(head) ?? Infinity) <= now
  return { claim, taken, first: taken ? await takeThread(draft, token, deadline) : undefined }
}

/**
 * A workflow that has just had news is replayed before its lease is taken, since a replay has no effect. A later wake-up
 * takes the lease first, so that a function which kills its workers is still counted. So does one that ends a timer.
 */
export function mayTakeLate(head: Head, now: number, { leaseMs }: Rules): boolean {
  const { active, inbox, work } = head
  const isFresh = now - (inbox.waiting[0]?.at ?? 0) < leaseMs / 2
  const hasTimerSoon = waitsOf(head).some(({ deadline = Infinity }) => deadline < now + leaseMs)
  return runsWorkflow(head) && isFresh && !hasTimerSoon && !(active ?? work.lease ?? work.hold)
}

/**
 * This goes before the fence in such a run's first commit. The run ends if another has begun that turn, or other work
 * is due.
 */
export async function takeLate(draft: TurnDraft, token: string, deadline: RunDeadline, turn: number): Promise<void> {
  const { work, journal } = draft.head
  if (work.lease || journal.lastTurn >= turn) return
  if ((await takeOnWakeUp(draft, token, deadline, 'yes')).first?.do !== 'think') throw new LeaseLostError()
}

/** Starts anew the time after which a temporary thread erases itself. */
export function postponeErasure({ head }: TurnDraft): void {
  head.life.settledAt = undefined
}

/** A blocked thread may be taken again at once if this build has all the types that its state holds. So may a stuck task. */
export function resumeBlocked({ head, now, rules }: TurnDraft): void {
  const stuck = holdOf(head, 'stuckTask')
  if (stuck) stuck.retryAt = now
  if (typesLacking(head, rules.types).length === 0) liftHold(head, 'missingTypes')
}

/** Begins a sub-agent's thread and takes its lease. Gives false if the thread has been begun before. */
export async function takeNewChild(
  draft: TurnDraft,
  task: ChildTask,
  token: string,
  deadline: RunDeadline,
): Promise<false | { first: Next | undefined }> {
  return beginChild(draft, task) && { first: await takeThread(draft, token, deadline) }
}
