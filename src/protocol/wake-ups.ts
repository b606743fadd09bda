// While a thread has work, a wake-up for it is in the queue. A wake-up may end only when the thread has no work, or
// when later ones are known to have been sent and are due soon enough. The head lists those, once they are sent.
//
// A worker that dies just after taking a wake-up hides it for ten minutes. So work that no running instance holds has
// a second one, the spare, which is due later and cannot have been taken with it.
import type { Head } from '../record/head'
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

/** When wake-ups must be due for work at `workAt`, beside those that are `known` to have been sent. */
export function missingWakeUps(
  rules: Rules,
  work: { at: number; held: boolean; spareMs?: number },
  known: number[],
  now: number,
): number[] {
  const untaken = known.filter((at) => isStillQueued(rules, at, now))
  const wanted = Math.min(Math.max(work.at, now), now + MAX_DELAY_MS)
  const first = work.at > now ? Math.min(...untaken.filter((at) => comesInTime(at, work.at))) : Infinity
  const missing = first === Infinity ? [wanted] : []
  if (work.held) return missing

  const spareDelay = 2 * rules.leaseMs
  const isSpare = (at: number): boolean =>
    at >= (first === Infinity ? wanted : first) + clockMargin(rules) &&
    at <= Math.max(work.at, now) + spareDelay + SLACK_MS
  return untaken.some(isSpare) ? missing : [...missing, wanted + (work.spareMs ?? spareDelay)]
}

/**
 * The wake-ups that a worker sends before the commit in which a task begins to wait until `at`, so that this commit can
 * list them. The spare comes after one lease, so that it also guards the work that the first one will bring.
 */
export function wakeUpsAhead(rules: Rules, { work }: Head, at: number, now: number): number[] {
  const isDistant = (time: number): boolean => time > now + 2 * rules.leaseMs && time < Infinity
  if (!isDistant(at)) return []
  return missingWakeUps(rules, { at, held: false, spareMs: rules.leaseMs }, work.wakeUps?.filter(isDistant) ?? [], now)
}

/** What a worker does with a wake-up: it sends the `next`, if one is missing, and then works if that `isDue`. */
export function planWake(
  rules: Rules,
  head: Head,
  { at = 0, input }: { at?: number; input?: number },
  now: number,
): { next: number | undefined; isDue: boolean } | undefined {
  const due = dueAt(head)
  if (due === undefined) return undefined
  // The thread has rested since this input, and what it is busy with now brought a wake-up of its own.
  if (input !== undefined && input < (head.work.busySince ?? 0)) return undefined
  const isDue = due <= now
  // Times only rise along a chain, so whatever the clocks say, no wake-up counts on one that counted on it.
  const work = { at: Math.max(isDue ? now + rules.leaseMs : due, at + 1), held: isDue || head.work.lease !== undefined }
  // One at most, or wake-ups would multiply while the head cannot list them.
  const [next] = missingWakeUps(rules, work, head.work.wakeUps ?? [], Math.max(now, at))
  return { next, isDue }
}
