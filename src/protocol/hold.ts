// A hold keeps a thread's inputs while its turn cannot run: the agent is paused, this build lacks something, the model
// is down, or a budget is used up. The worker gives up the lease, and a wake-up brings the next one at `retryAt`.
import { TurnkeepError } from '../errors'
import type { Head, Hold, HoldReason, Input } from '../record/head'
import { markActive } from '../record/thread'
import { holdOf, inputsOf } from '../record/work'
import * as forPeople from '../words/for-people'
import type { TurnDraft } from './draft'
import { post } from './replies/outbox'

export const SECOND = 1000
export const MINUTE = 60 * SECOND

/** A hold that has lasted this long is logged for an alert. */
const LONG_MS = 10 * MINUTE

export const clamp = (ms: number, least: number, most: number): number =>
  Math.min(Math.max(Math.round(ms), least), most)

export const heldFor = ({ head, now }: TurnDraft, reason: Hold['reason']): number =>
  now - (holdOf(head, reason)?.since ?? now)

export const isAwaited = ({ kind, user }: Input): boolean =>
  kind === 'message' || (kind === 'execution' && user !== undefined)

/** A thread in which someone waits gets the model before those that only run a reminder or a schedule's prompt. */
export const someoneWaits = (head: Head): boolean => inputsOf(head).some(isAwaited)

/** A front end that has no address to send the notice to shows this text while the hold lasts. */
export const holdNotice = ({ work: { hold } }: Head): string | undefined => hold && forPeople.HOLD_NOTICES[hold.reason]

/** Begins a hold, or prolongs the one that has the same reason. */
export function hold(draft: TurnDraft, why: HoldReason, waitMs: number): Hold {
  const { head, now } = draft
  const { reason } = why
  const before = holdOf(head, reason)
  const heldMs = heldFor(draft, reason)
  draft.report(before ? 'hold.prolonged' : 'hold.begun', { reason, heldMs })
  if (heldMs >= LONG_MS) draft.report('hold.long', { reason, heldMs })
  // Running threads are looked for among those that were active in the last hour.
  if (now - head.life.activeAt > 20 * MINUTE) markActive(draft)
  return (head.work.hold = { ...why, since: now - heldMs, retryAt: now + waitMs, notified: before?.notified })
}

/** Tells the conversation, once in a hold. A caller who waits gets an error instead, and a sub-agent's parent speaks for it. */
export function notify(draft: TurnDraft, held: Hold, text: string): void {
  const { head } = draft
  const listens = inputsOf(head).some((input) => isAwaited(input) && input.deadline === undefined)
  if (held.notified || !listens || !head.chat.address || head.parent) return
  held.notified = true
  // The channel's stream would not outlast the hold, so the notice ends it.
  const { active } = head
  post(draft, head.journal.lastTurn, [{ kind: 'text', text, ...(active?.stream && { stream: active.stream.state }) }])
  if (active) active.stream = undefined
}

export class PausedError extends TurnkeepError {
  override name = 'PausedError'

  constructor() {
    super('agent_paused', 'The agent is paused. Send this again later.')
  }
}

export function holdForPause(draft: TurnDraft): void {
  const waitMs = clamp(heldFor(draft, 'paused') / 4, 5 * SECOND, MINUTE)
  notify(draft, hold(draft, { reason: 'paused' }, waitMs), forPeople.HOLD_NOTICES.paused ?? '')
}

const STOP_WORD = /^\s*\/?stop[.!]*\s*$/i

/** Acts on a message that arrives during a hold. Teams has no Stop button by then, so a word stands in for it. */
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
