// While a thread has work, a wake-up for it is in the queue. A wake-up may end only when the thread has no work, or
// when a later one is known to have been sent and is due soon enough. The head lists those, once they are sent.
import type { Head } from '../record/head'
import type { Draft } from '../record/thread'
import { dueAt } from '../record/work'
import type { Rules } from './draft'

/** Delays are whole seconds. */
const SLACK_MS = 1000
const MAX_NOTED = 4

export function noteWakeUp({ head }: Draft, at: number): void {
  head.work.wakeUps = [...new Set([...(head.work.wakeUps ?? []), at])].slice(-MAX_NOTED)
}

/** Whether a wake-up that has not been taken yet is due by then. */
export function isCovered({ leaseMs }: Rules, known: (number | undefined)[], dueAt: number, now: number): boolean {
  // Another instance's clock may have set the time, so one that is nearly due proves nothing.
  const untakenFrom = now + leaseMs / 6
  return known.some((at = 0) => at > untakenFrom && dueAt > now && at <= dueAt + SLACK_MS)
}

/** What a worker does with a wake-up: nothing, or send the next one unless it is `covered`, and work if that `isDue`. */
export function planWake(
  rules: Rules,
  head: Head,
  { at = 0, input }: { at?: number; input?: number },
  now: number,
): { nextAt: number; covered: boolean; isDue: boolean } | undefined {
  const due = dueAt(head)
  if (due === undefined) return undefined
  // The thread has rested since this input, and what it is busy with now brought a wake-up of its own.
  if (input !== undefined && input < (head.work.busySince ?? 0)) return undefined
  // Times only rise along a chain, so whatever the clocks say, no wake-up counts on one that counted on it.
  const nextAt = Math.max(due > now ? due : now + rules.leaseMs, at + 1)
  return { nextAt, covered: isCovered(rules, head.work.wakeUps ?? [], nextAt, Math.max(now, at)), isDue: due <= now }
}
