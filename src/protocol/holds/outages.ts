// Holds a running turn while the model is down or a budget is used up. Unlike other holds, these run out.
import type { Head, Hold, HoldReason, ModelHold } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { readLog } from '../../record/logs/segment-log'
import { between } from '../../record/ports'
import { holdOf, isHeldInVain } from '../../record/work'
import * as forPeople from '../../words/for-people'
import { postReport } from '../children/thread-messages'
import { activeTurn, type TurnDraft } from '../draft'
import { clamp, heldFor, hold, isAwaited, MINUTE, notify, SECOND, someoneWaits } from '../hold'
import { endTurn } from '../turns/ending'
import { recordRetry } from '../turns/model-steps'
import type { Failure } from '../turns/outcome'
import { giveUpTurn } from '../turns/unanswered'

const HOUR = 60 * MINUTE
const DAY = 24 * HOUR

/** A caller of the API is told before its request ends. A person can write again. Other work would be lost. */
const PATIENCE_MS = { caller: 3 * MINUTE, message: HOUR, other: DAY }

/**
 * The least and the most seconds to wait after a turn's first, second and later refusals. The longest is under two
 * minutes, which bounds the recovery, and the first seven span ten minutes, which bounds the calls.
 */
const BACKOFF = { first: [8, 12], second: [52, 60], later: [108, 112] } as const

export interface Outage extends ModelHold {
  /** False if this instance spared the model the call, because it had just refused other turns. */
  wasAsked: boolean
  /** When the model last answered any turn on this instance. */
  answeredAt: number
}

function givesUpAt(draft: TurnDraft, reason: 'model' | 'budget'): number {
  const { head, now } = draft
  const { kind, executions, deadline, at } = activeTurn(draft).input
  const isMessage = kind === 'message' && !executions && !head.parent && !head.task
  const patienceMs = PATIENCE_MS[deadline !== undefined ? 'caller' : isMessage ? 'message' : 'other']
  return Math.max(now - heldFor(draft, reason), at) + patienceMs
}

function modelWaitMs(draft: TurnDraft, { wasAsked, answeredAt, notBefore = 0 }: Outage, refusals: number): number {
  const { head, ids, now } = draft
  const heldMs = heldFor(draft, 'model')
  const isUrgent = someoneWaits(head)
  // A model that answers other turns meanwhile is only throttled, and may have room at any moment.
  const isThrottled = now - answeredAt < Math.min(heldMs, MINUTE)
  const [least, most] = BACKOFF[refusals <= 1 || isThrottled ? 'first' : refusals === 2 ? 'second' : 'later']
  let backoffMs = between(ids, least * SECOND, most * SECOND)
  // A look that makes no call costs little, and a caller has few minutes. Both come back sooner.
  if (!wasAsked || activeTurn(draft).input.deadline !== undefined) {
    const longest = clamp(heldMs, 10 * SECOND, 90 * SECOND)
    backoffMs = between(ids, longest / 2, longest)
    if (isUrgent && isThrottled) backoffMs = Math.min(backoffMs, most * SECOND)
  }
  return Math.max(backoffMs, notBefore - now + between(ids, 0, isUrgent ? SECOND / 2 : 30 * SECOND))
}

/** A parent's worker waits for its sub-agent through the first backoff, and then goes on without the answer. */
const outlastsParent = (held: Hold | undefined): boolean =>
  held !== undefined && held.retryAt - held.since > 15 * SECOND

/** Holds the running turn, or fails it if it has waited long enough. */
async function holdTurn(
  draft: TurnDraft,
  why: Extract<HoldReason, { reason: 'model' | 'budget' }> & ModelHold,
  waitMs: number,
  failure: Failure,
): Promise<void> {
  const { head, now, items } = draft
  const { reason, notBefore = now } = why
  const active = activeTurn(draft)
  const before = holdOf(head, reason)
  const endsAt = givesUpAt(draft, reason)
  if (notBefore + SECOND >= endsAt) {
    await giveUpTurn(draft, reason, failure)
    // The inputs behind it have waited as long.
    head.work.hold = before && { ...before, retryAt: now }
    return
  }
  // The worker has outlived this attempt, so the crashes of a long wait do not add up against the turn.
  active.stalls = 0
  const held = hold(draft, why, Math.min(waitMs, endsAt - now))
  if (head.parent && !head.parent.ended && outlastsParent(held) && !outlastsParent(before)) postReport(draft, {})
  if (before) return
  const events = await readLog(items, head.journal.open.find(({ turn }) => turn === active.turn)!.events)
  // Each step of one turn may be held, and the person hears only of the first.
  held.notified = isAwaited(active.input) && events.some(({ data }) => data.type === 'hold')
  addEvent(draft, active.turn, { type: 'hold', reason })
}

/** `failure` is the model's last refusal. A turn that has been stopped meanwhile is not held, and `advance` has it ended. */
export async function holdForModel(
  draft: TurnDraft,
  outage: Outage,
  failure: Failure,
  isJournaled: boolean,
): Promise<void> {
  if (activeTurn(draft).input.stop) return
  const { wasAsked, notBefore } = outage
  const before = holdOf(draft.head, 'model')
  const refusals = (before?.refusals ?? 0) + Number(wasAsked)
  if (wasAsked && !isJournaled) recordRetry(draft, refusals, failure)
  // A look that has made no call keeps what the last call showed.
  const known = wasAsked ? outage : before
  const promptInDoubt = known?.promptInDoubt
  const chosenModel = known?.chosenModel ?? outage.chosenModel
  const why = { reason: 'model', refusals, notBefore, promptInDoubt, chosenModel } as const
  await holdTurn(draft, why, modelWaitMs(draft, outage, refusals), { ...failure, durationMs: undefined })
}

/** Looks again now and then, since a deployment may raise the budget, and soon after it is renewed at midnight UTC. */
export async function holdForBudget(draft: TurnDraft): Promise<void> {
  if (activeTurn(draft).input.stop) return
  const { ids, now } = draft
  const renewedInMs = DAY - (now % DAY) + between(ids, 5 * SECOND, MINUTE)
  const waitMs = Math.min(clamp(heldFor(draft, 'budget') / 2, 30 * SECOND, 30 * MINUTE), renewedInMs)
  const failure = { code: 'budget_exhausted', detail: 'The budget was still used up after a day.' }
  return holdTurn(draft, { reason: 'budget' }, waitMs, failure)
}

/** A quota by the minute has been renewed since the first refusal, so the prompt's own length may be the cause. */
export function isPromptSuspect(head: Head, now: number): boolean {
  const held = holdOf(head, 'model')
  return held?.promptInDoubt === true && held.refusals >= 2 && now - held.since >= MINUTE
}

/** One person's budget must not keep the conversation waiting. So the turn ends, and its input becomes a reminder. */
async function stepAside(draft: TurnDraft, at: number): Promise<void> {
  const { turn, input } = activeTurn(draft)
  // An input that was a reminder before keeps its id.
  draft.head.inbox.reminders.push({ reminderId: `turn.${turn}`, ...input, key: '', at })
  await endTurn(draft, { kind: 'silent' })
}

/** Whether the running turn is still to wait for the model or a budget. */
export async function staysHeld(draft: TurnDraft): Promise<boolean> {
  const { head, now } = draft
  const held = holdOf(head, 'model') ?? holdOf(head, 'budget')
  if (!held || !head.active || held.retryAt <= now) return false
  if (isHeldInVain(head)) await stepAside(draft, held.retryAt)
  else if (held.reason === 'model') notify(draft, held, forPeople.DELAYED)
  return head.active !== undefined
}
