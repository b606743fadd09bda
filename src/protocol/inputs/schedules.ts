// A schedule has a thread of its own, and its next occurrence is a reminder there. Each occurrence sets the next.
import type { Calendar } from '../../agent/calendar'
import type { Head } from '../../record/head'
import { threadIdFor } from '../../record/names'
import { isoTime, markActive } from '../../record/thread'
import type { TurnDraft } from '../draft'
import { ownInput } from './inbox'

const CHANNEL = 'turnkeep-schedules'
/** Of a long row of missed occurrences, only the last so many run. */
const MAX_MISSED = 100
/** An occurrence that fell to a build without its schedule can be taken up by another build for this long. */
const ROLLOUT_MS = 3_600_000

export const scheduleThreadId = (name: string): string => threadIdFor(CHANNEL, name)

function setNext(draft: TurnDraft, name: string, rule: string, nextAt: number): void {
  const { head } = draft
  head.schedule = { name, rule, nextAt, lastAt: head.schedule?.lastAt }
  const body = { text: `${name} at ${isoTime(nextAt)}`, value: nextAt }
  head.inbox.reminders = [{ ...ownInput(draft, body, { kind: 'activity' }), at: nextAt, reminderId: name }]
}

/** The next occurrence is always after the last that ran, whatever this instance's clock says. */
const firstFromNow = ({ head, now }: TurnDraft, times: Calendar): number =>
  times.after(Math.max(now, head.schedule?.lastAt ?? 0))

export function needsMending({ schedule, inbox, active }: Head, { rule }: Calendar, now: number): boolean {
  if (!schedule) return true
  // What is due is for its worker to judge.
  if (inbox.reminders.length > 0) return schedule.rule !== rule && schedule.nextAt > now
  return !active && inbox.waiting.length === 0
}

/** Starts a schedule, follows a change of its times, or mends a chain that has broken. */
export function mendSchedule(draft: TurnDraft, name: string, times: Calendar): void {
  const { head, now } = draft
  if (!needsMending(head, times, now)) return
  const { nextAt = 0 } = head.schedule ?? {}
  const wasDropped = nextAt <= now && now - nextAt < ROLLOUT_MS && times.has(nextAt)
  markActive(draft)
  head.chat.conversation = { channelId: CHANNEL, conversationId: name }
  setNext(draft, name, times.rule, wasDropped ? nextAt : firstFromNow(draft, times))
}

/** Gives false if it is not to run, because the schedule's times have changed. One that has begun always goes on. */
export function beginOccurrence(draft: TurnDraft, times: Calendar, at: number): boolean {
  const { schedule } = draft.head
  if (!schedule) return false
  if (schedule.nextAt !== at) return at <= (schedule.lastAt ?? 0)
  const runs = schedule.rule === times.rule || times.has(at)
  if (runs) schedule.lastAt = at
  const nextAt = runs ? times.afterAtMost(at, draft.now, MAX_MISSED) : firstFromNow(draft, times)
  if (runs && nextAt !== times.after(at))
    draft.report('schedule.skipped', { schedule: schedule.name, upTo: isoTime(nextAt) })
  setNext(draft, schedule.name, times.rule, nextAt)
  return runs
}
