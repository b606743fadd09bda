// A hold keeps a thread's inputs while its turn cannot run: the agent is paused, this build lacks something, the model
// is down, or a budget is used up. The worker gives up the lease, and a wake-up brings the next one at `retryAt`.
import { TurnkeepError } from '../errors'
import type { Execution, Head, Hold, HoldReason, Input, ModelHold } from '../record/head'
import { addEvent } from '../record/logs/journal'
import { readLog } from '../record/logs/segment-log'
import { turnReference } from '../record/names'
import { between } from '../record/ports'
import { holdOf, isHeldInVain } from '../record/work'
import { activeTurn, type TurnDraft } from './draft'
import { post } from './replies/outbox'
import type { Failure } from './turns/failure'
import { finishTurn } from './turns/finish'
import { giveUpTurn } from './turns/unanswered'

const SECOND = 1000
const MINUTE = 60 * SECOND
const HOUR = 60 * MINUTE
const DAY = 24 * HOUR

/** A hold that has lasted this long is logged for an alert. */
const LONG_MS = 10 * MINUTE

const NOTICES: Partial<Record<Hold['reason'], string>> = {
  paused: 'I am paused just now. Your message is kept, and I will answer it when I am back.',
  model: 'My answer is delayed, because the language model is busy or down. I will answer as soon as it is back.',
}

const clamp = (ms: number, least: number, most: number): number => Math.min(Math.max(Math.round(ms), least), most)

const heldFor = ({ head, now }: TurnDraft, reason: Hold['reason']): number => now - (holdOf(head, reason)?.since ?? now)

const inputsOf = ({ active, inbox }: Head): Input[] => (active ? [active.input, ...inbox.waiting] : inbox.waiting)

const isAwaited = ({ kind, user }: Input): boolean => kind === 'message' || (kind === 'execution' && user !== undefined)

/** Such a thread gets the model before those that only run a reminder or a schedule's prompt. */
export const someoneWaits = (head: Head): boolean => inputsOf(head).some(isAwaited)

/** For a front end that has no address to send the notice to, and shows it while the hold lasts. */
export const holdNotice = ({ work: { hold } }: Head): string | undefined => hold && NOTICES[hold.reason]

/** Begins a hold, or prolongs the one that has the same reason. */
function hold(draft: TurnDraft, why: HoldReason, waitMs: number): Hold {
  const { head, now } = draft
  const { reason } = why
  const before = holdOf(head, reason)
  const heldMs = heldFor(draft, reason)
  draft.report(before ? 'hold.prolonged' : 'hold.begun', { reason, heldMs })
  if (heldMs >= LONG_MS) draft.report('hold.long', { reason, heldMs })
  return (head.work.hold = { ...why, since: now - heldMs, retryAt: now + waitMs, notified: before?.notified })
}

/** Tells the conversation, once in a hold. A caller who waits gets an error instead, and a sub-agent's parent speaks for it. */
function notify(draft: TurnDraft, held: Hold, text: string): void {
  const { head } = draft
  const listens = inputsOf(head).some((input) => isAwaited(input) && input.deadline === undefined)
  if (held.notified || !listens || !head.chat.address || head.parent) return
  held.notified = true
  // The channel's stream would not outlast the hold, so the notice ends it.
  const { active } = head
  post(draft, head.journal.lastTurn, [{ kind: 'text', text, ...(active?.stream && { stream: active.stream.state }) }])
  if (active) active.stream = undefined
}

// The agent is paused.

export class PausedError extends TurnkeepError {
  override name = 'PausedError'

  constructor() {
    super('agent_paused', 'The agent is paused. Send this again later.')
  }
}

export function holdForPause(draft: TurnDraft): void {
  const waitMs = clamp(heldFor(draft, 'paused') / 4, 5 * SECOND, MINUTE)
  notify(draft, hold(draft, { reason: 'paused' }, waitMs), NOTICES.paused ?? '')
}

// During a rolling update two builds run at once, and a thread may hold a call or a type that only the newer knows.
// The older one then leaves the thread alone for a moment, so that the other can take it.

const BUILD_RETRY_MS = 2 * SECOND
/** New instances run the newest build. So one that began after the thing was stored is unlikely to be the older. */
const BUILD_PATIENCE_MS = { beganBefore: MINUTE, beganAfter: 20 * SECOND }

function awaitBuild(draft: TurnDraft, patienceMs: number): boolean {
  const waits = heldFor(draft, 'otherBuild') < patienceMs
  if (waits) hold(draft, { reason: 'otherBuild' }, BUILD_RETRY_MS)
  return waits
}

/** For a type that shows only once the turn is at work: in a step's result, or in the state of an agent above. */
export function mayLeaveToOtherBuild(head: Head, now: number): boolean {
  return now - (holdOf(head, 'unreadableValue')?.since ?? now) < BUILD_PATIENCE_MS.beganBefore
}

/** In the commit of a hand-over. */
export function leaveToOtherBuild(draft: TurnDraft): void {
  hold(draft, { reason: 'unreadableValue' }, BUILD_RETRY_MS)
}

/** False if this build has the thread's agent and the calls' tools, or has waited long enough to say that they are gone. */
export function awaitsTools(draft: TurnDraft, pending: Execution[]): boolean {
  const { tools, toolsets, startedAt, lacksAgent } = draft.rules
  const lacking = lacksAgent
    ? draft.head.life
    : pending.find(
        ({ toolName }) => !tools.includes(toolName) && !toolsets.some((name) => toolName.startsWith(`${name}_`)),
      )
  return !!lacking && awaitBuild(draft, BUILD_PATIENCE_MS[startedAt < lacking.createdAt ? 'beganBefore' : 'beganAfter'])
}

/** Inputs wait, and nothing is overwritten, until a build that has the types takes the thread. */
export function awaitTypes(draft: TurnDraft, missingTypes: string[]): void {
  const { head, rules } = draft
  const mayBeOlder = rules.startedAt < (head.active?.startedAt ?? head.checkpoint?.at ?? 0)
  if (!holdOf(head, 'missingTypes') && mayBeOlder && awaitBuild(draft, BUILD_PATIENCE_MS.beganBefore)) return

  const waitMs = clamp(heldFor(draft, 'missingTypes') / 4, BUILD_RETRY_MS, MINUTE)
  draft.report('thread.blocked', { checkpointId: head.checkpoint?.id, missingTypes })
  const text = `I cannot open this conversation just now. Your message is kept, and I will answer it once that is mended. Reference: ${turnReference(draft.id, head.journal.lastTurn)}`
  notify(draft, hold(draft, { reason: 'missingTypes', missingTypes }, waitMs), text)
}

// The model is down, or a budget is used up. These holds run out.

/** A caller of the API is told before its request ends. A person can write again. Other work would be lost. */
const PATIENCE_MS = { caller: 3 * MINUTE, message: HOUR, other: DAY }

/**
 * The least and the most seconds to wait after a turn's first, second and later refusals. The longest is under two
 * minutes, which bounds the recovery, and the first seven span ten minutes, which bounds the calls.
 */
const BACKOFF = { first: [8, 12], second: [52, 60], later: [108, 112] } as const

const HOW_TO_STOP = 'Write "stop" if you no longer need it.'
const STOP_WORD = /^\s*\/?stop[.!]*\s*$/i

export interface Outage extends ModelHold {
  /** False if this instance spared the model the call, because it had just refused other turns. */
  wasAsked: boolean
  /** When the model last answered any turn on this instance. */
  answeredAt: number
}

function givesUpAt(draft: TurnDraft, reason: 'model' | 'budget'): number {
  const { head, now } = draft
  const { kind, executions, deadline, at } = activeTurn(draft).input
  const isMessage = kind === 'message' && !executions && !head.parent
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
  if (before) return
  const events = await readLog(items, head.journal.open.find(({ turn }) => turn === active.turn)!.events)
  // Each step of one turn may be held, and the person hears only of the first.
  held.notified = isAwaited(active.input) && events.some(({ data }) => data.type === 'hold')
  addEvent(draft, active.turn, { type: 'hold', reason })
}

export async function holdForModel(draft: TurnDraft, outage: Outage, failure: Failure): Promise<void> {
  const { wasAsked, notBefore, chosenModel } = outage
  const before = holdOf(draft.head, 'model')
  const refusals = (before?.refusals ?? 0) + Number(wasAsked)
  const { promptInDoubt, chosenModel: chosen = chosenModel } = wasAsked ? outage : (before ?? {})
  const why = { reason: 'model', refusals, notBefore, promptInDoubt, chosenModel: chosen } as const
  await holdTurn(draft, why, modelWaitMs(draft, outage, refusals), failure)
}

/** Looks again now and then, since a deployment may raise the budget, and soon after it is renewed at midnight UTC. */
export function holdForBudget(draft: TurnDraft): Promise<void> {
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
  draft.head.inbox.reminders.push({ ...activeTurn(draft).input, key: '', at })
  await finishTurn(draft, { replies: [] })
}

/** Whether the running turn is still to wait for the model or a budget. */
export async function staysHeld(draft: TurnDraft): Promise<boolean> {
  const { head, now } = draft
  const held = holdOf(head, 'model') ?? holdOf(head, 'budget')
  if (!held || !head.active || held.retryAt <= now) return false
  if (isHeldInVain(head)) await stepAside(draft, held.retryAt)
  else if (held.reason === 'model') notify(draft, held, `${NOTICES.model} ${HOW_TO_STOP}`)
  return head.active !== undefined
}

/** In the commit that accepts an input. Teams has no Stop button once the stream has ended, so a word stands in for it. */
export async function heedDuringHold(draft: TurnDraft, input: Input): Promise<void> {
  const { head, items, now } = draft
  const held = holdOf(head, 'model')
  if (!held || input.kind !== 'message' || input.executions) return
  const own = inputsOf(head).filter((other) => isAwaited(other) && other.user?.id === input.user?.id)
  if (held.notified && own.length > 1 && STOP_WORD.test((await items.load(input.body)).text)) {
    for (const stopped of own) stopped.stop ??= 'user'
  }
  // A reminder's turn was in no hurry until this person came to wait behind it.
  if (inputsOf(head).filter(isAwaited).length === 1) {
    held.retryAt = Math.min(held.retryAt, Math.max(held.notBefore ?? 0, now))
  }
}
