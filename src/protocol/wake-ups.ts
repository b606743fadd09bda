// While a thread has work, a wake-up for it is in the queue. A wake-up may end only when the thread has no work, or
// when later ones are known to have been sent and are due soon enough. The head lists those, once they are sent.
//
// A worker that dies just after taking a wake-up hides it for ten minutes. So work that no running instance holds has
// a second one, the spare, which is due later and cannot have been taken with it.
import type { Head, StoredTask } from '../record/head'
import type { Draft } from '../record/thread'
import { dueAt } from '../record/work'
import type { Rules } from './draft'

/** Under the queue's seven days. A wake-up that comes before its work is due sends the next. */
const MAX_DELAY_MS = 6 * 86_400_000
/** Delays are whole seconds. */
const SLACK_MS = 1000
const MAX_NOTED = 4

/** Another instance's clock may have set a time, so one that is less than this away proves nothing. */
export const clockMargin = ({ leaseMs }: Rules): number => leaseMs / 6

/** A wake-up cannot be taken before it is due. */
const isStillQueued = (rules: Rules, at: number, now: number): boolean => at > now + clockMargin(rules)

const comesInTime = (at: number, workAt: number): boolean => at <= workAt + SLACK_MS

export function noteWakeUp({ head }: Draft, at: number): void {
  head.work.wakeUps = [...new Set([...(head.work.wakeUps ?? []), at])].slice(-MAX_NOTED)
}

/** When wake-ups must be due for the work, beside those that are `known` to have been sent. */
export function missingWakeUps(
  rules: Rules,
  work: { at: number; held: boolean; isTask: boolean },
  known: number[],
  now: number,
): number[] {
  const untaken = known.filter((at) => isStillQueued(rules, at, now))
  const wanted = Math.min(Math.max(work.at, now), now + MAX_DELAY_MS)
  // A task may sleep for seconds, again and again. If its timer has been taken after all, the spare comes.
  const trusted = work.isTask && !work.held ? known.filter((at) => at > now) : untaken
  const first = work.at > now ? Math.min(...trusted.filter((at) => comesInTime(at, work.at))) : Infinity
  const missing = first === Infinity ? [wanted] : []
  if (work.held) return missing

  const spareDelay = 2 * rules.leaseMs
  const isSpare = (at: number): boolean =>
    at >= (first === Infinity ? wanted : first) + clockMargin(rules) &&
    at <= Math.max(work.at, now) + spareDelay + SLACK_MS
  // A task's spare comes after one lease, so that it also guards the work that the first one brings.
  return untaken.some(isSpare) ? missing : [...missing, wanted + (work.isTask ? rules.leaseMs : spareDelay)]
}

export type Timer = NonNullable<StoredTask['timers']>[number]

const isListed = ({ work }: Head, at: number): boolean => work.wakeUps?.includes(at) ?? false

/** What a worker sends before the commit in which a task begins to wait until `at`, so that this commit can list them. */
export function wakeUpsAhead(rules: Rules, head: Head, at: number, now: number): number[] {
  if (at === Infinity) return []
  // One that comes too early would cost a write, as well as its successor.
  const known = head.work.wakeUps?.filter((time) => time >= Math.min(at, now + MAX_DELAY_MS / 2)) ?? []
  return missingWakeUps(rules, { at, held: false, isTask: true }, known, now)
}

export function noteTimers(draft: Draft, task: StoredTask, sent: Timer[]): void {
  const kept = task.timers?.filter(({ at }) => at > draft.now && isListed(draft.head, at)) ?? []
  task.timers = [...kept, ...sent]
  for (const { at } of sent) noteWakeUp(draft, at)
}

/** A task that rested has work sooner than its timers. Nobody counts on those from now on, so they can be moved. */
export function freeTimers({ work, task }: Head): void {
  if (!work.lease) work.wakeUps = work.wakeUps?.filter((time) => !task?.timers?.some(({ at }) => at === time))
}

export function freedTimers(head: Head, now: number): Timer[] {
  return head.task?.timers?.filter(({ at }) => !head.work.lease && at > now && !isListed(head, at)) ?? []
}

/**
 * Whether a wake-up can be deleted, by a head that was committed after it was asked for: a worker would drop it, and
 * no head has listed it since. Whoever brings the thread more work then sends their own.
 */
export function isNeedless(rules: Rules, head: Head, at: number): boolean {
  const { next, isDue } = planWake(rules, head, { at }, at) ?? {}
  return !head.work.lease && !isListed(head, at) && !isDue && next === undefined
}

/** What a worker does with a wake-up: it sends the `next`, if one is missing, and then works if that `isDue`. */
export function planWake(
  rules: Rules,
  head: Head,
  { at = 0, input, spareAt = 0 }: { at?: number; input?: number; spareAt?: number },
  now: number,
): { next: number | undefined; isDue: boolean } | undefined {
  const due = dueAt(head)
  if (due === undefined) return undefined
  // The thread has rested since this input, and what it is busy with now brought a wake-up of its own.
  if (input !== undefined && input < (head.work.busySince ?? 0)) return undefined
  const isDue = due <= now
  // Times only rise along a chain, so whatever the clocks say, no wake-up counts on one that counted on it.
  const held = isDue || head.work.lease !== undefined
  const work = { at: Math.max(isDue ? now + rules.leaseMs : due, at + 1), held, isTask: head.task !== undefined }
  // One at most, or wake-ups would multiply while the head cannot list them.
  const [next] = missingWakeUps(rules, work, [...(head.work.wakeUps ?? []), spareAt], Math.max(now, at))
  return { next, isDue }
}
