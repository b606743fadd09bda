// When a request or a worker may take a thread, in order to run its work.
import type { Thread } from '../record/thread'
import { dueAt, holdOf, liftHold } from '../record/work'
import { takeThread, type Next, type RunDeadline } from './advance'
import { beginChild, type ChildTask } from './children/parent'
import type { TurnChange, TurnDraft } from './draft'
import { isLeased, isSuspect } from './lease'
import { claimAfterTurn } from './turns/after-turn'
import { typesLacking } from './turns/turn-state'
import { noteWakeUp } from './wake-ups'

type Taking = { taken?: boolean; first?: Next }

/** A request makes its change, which gives the `ordinal` of any input that it has accepted, and takes a free thread. */
export async function takeIfFree<T extends { ordinal?: number }>(
  draft: TurnDraft,
  change: TurnChange<T>,
  { token, deadline, onTaking }: { token: string; deadline: RunDeadline; onTaking: (thread: Thread) => void },
): Promise<Taking & { changed: T }> {
  const { head, now } = draft
  const changed = await change(draft)
  const isFree = now < deadline.until && !isLeased(head, now) && !isSuspect(head, now)
  if (!isFree || (changed.ordinal === undefined && (dueAt(head) ?? Infinity) > now)) return { changed }
  onTaking(draft)
  return { changed, taken: true, first: await takeThread(draft, token, deadline) }
}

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
