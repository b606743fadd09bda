// What a thread still has to do.
import { openExecutions, waitOf } from './calls'
import { needsAttention } from './concerns'
import type { Head, Hold, Input, OutboxEntry, Wait } from './head'

/** No turn begins while this many entries wait for the thread's own conversation, so that a channel that is down cannot grow the head. */
const MAX_OUTBOX = 50
const TEMPORARY_MS = 10 * 60_000

/** The outbox entries for the thread's own conversation. */
export function ownEntries({ outbox }: Head): OutboxEntry[] {
  return outbox.unsent.filter(({ kind }) => kind === 'replies')
}

/** The running turn's input, and then those that wait. */
export const inputsOf = ({ active, inbox }: Head): Input[] =>
  active ? [active.input, ...inbox.waiting] : inbox.waiting

export function hasTurnToRun(head: Head): boolean {
  return head.active !== undefined || (head.inbox.waiting.length > 0 && ownEntries(head).length < MAX_OUTBOX)
}

/** Only the first outbox entry for each destination is ever sent. That keeps its replies in order, and holds up no other. */
export function firstEntries({ outbox }: Head): OutboxEntry[] {
  const firsts = new Map<string | undefined, OutboxEntry>()
  for (const entry of outbox.unsent) {
    const to = entry.kind === 'replies' ? undefined : entry.destination
    if (!firsts.has(to)) firsts.set(to, entry)
  }
  return [...firsts.values()]
}

export function sendableAt(entry: OutboxEntry): number {
  return entry.status === 'retrying' ? entry.notBefore : 0
}

/** All that the thread waits for. */
export function waitsOf({ inbox, ledger }: Head): Wait[] {
  const reminders = inbox.reminders.toSorted((a, b) => a.at - b.at)
  return [
    ...reminders.map(({ reminderId: id, at }): Wait => ({ id, on: 'time', deadline: at })),
    ...ledger.open.flatMap((call) => waitOf(call) ?? []),
  ]
}

/** When each wait that is not overdue already must next be looked at. */
export function timersOf(head: Head): number[] {
  return waitsOf(head).flatMap(({ deadline, overdue, followUpAt }) => (overdue ? [] : (followUpAt ?? deadline ?? [])))
}

export function holdOf<Reason extends Hold['reason']>({ work }: Head, reason: Reason): Hold<Reason> | undefined {
  return work.hold?.reason === reason ? (work.hold as Hold<Reason>) : undefined
}

/** Ends the hold, if it has one of these reasons. */
export function liftHold({ work }: Head, ...reasons: Hold['reason'][]): void {
  if (work.hold && reasons.includes(work.hold.reason)) work.hold = undefined
}

/** Whether the held turn has been stopped, or it waits for a budget ahead of an input that need not. */
export function isHeldInVain(head: Head): boolean {
  const isInTheWay = holdOf(head, 'budget') && head.inbox.waiting.some(({ kind }) => kind !== 'prompt')
  return head.active?.input.stop !== undefined || isInTheWay === true
}

function workTimes(head: Head): (number | undefined)[] {
  return [
    head.afterTurn?.notBefore,
    head.ledger.toFree && 0,
    ...firstEntries(head).map(sendableAt),
    hasTurnToRun(head) ? (isHeldInVain(head) ? 0 : (head.work.hold?.retryAt ?? 0)) : undefined,
    ...timersOf(head),
  ]
}

/** Whether nothing in the thread runs, waits or needs a person. */
export function hasSettled(head: Head): boolean {
  return (
    openExecutions(head).length === 0 && !needsAttention(head) && workTimes(head).every((time) => time === undefined)
  )
}

export function erasesAt({ life }: Head): number | undefined {
  return life.settledAt === undefined ? undefined : life.settledAt + TEMPORARY_MS
}

/** A hidden thread is left out of lists. Its owner's export and erasure still find it. */
export function isHidden(head: Head): boolean {
  return head.chat.conversation?.temporary === true && !needsAttention(head)
}

/** When a worker must next look at the thread. Undefined if it has no work. */
export function dueAt(head: Head): number | undefined {
  if (head.work.lease) return head.work.lease.until
  const times = [head.index.owed && 0, ...workTimes(head), erasesAt(head)].filter((time) => time !== undefined)
  return times.length > 0 ? Math.min(...times) : undefined
}
