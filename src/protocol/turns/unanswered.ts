// A turn whose hold has run out fails, and is listed until an operator runs it again or dismisses it. Any other
// failed turn can run again only while nothing has followed it, since the person may have asked again.
import { ThreadError } from '../../record/errors'
import type { Input, UnansweredTurn } from '../../record/head'
import { findRecord, turnsBetween } from '../../record/logs/journal'
import { markActive, noteUnlinked, type Thread } from '../../record/thread'
import { holdOf } from '../../record/work'
import { activeTurn, type TurnDraft } from '../draft'
import { endTurn } from './ending'
import { inputToRunAgain, keepsFailedInputs } from './failure'
import type { Failure } from './outcome'

/** As many as the inbox takes. The journal still has the text of older ones. */
const MAX_UNANSWERED = 100

export async function giveUpTurn(draft: TurnDraft, reason: UnansweredTurn['reason'], failure: Failure): Promise<void> {
  const { head, now } = draft
  const active = activeTurn(draft)
  // A caller who waits gets the failure, so nobody is left unanswered.
  if (active.input.deadline === undefined && keepsFailedInputs(head)) {
    const unanswered = { turn: active.turn, at: now, reason, input: await inputToRunAgain(draft, active, failure) }
    head.inbox.unanswered = [...(head.inbox.unanswered ?? []), unanswered].slice(-MAX_UNANSWERED)
  }
  await endTurn(draft, { kind: 'failed', ...failure })
}

export function settleUnanswered(draft: TurnDraft, turn: number, action: 'retry' | 'dismiss'): void {
  const { inbox } = draft.head
  const found = inbox.unanswered?.find((one) => one.turn === turn)
  if (!found) throw new ThreadError('unanswered_turn_not_found', `Turn ${turn} is not listed as unanswered.`)
  const others = inbox.unanswered?.filter((one) => one !== found)
  inbox.unanswered = others?.length ? others : undefined
  if (action === 'dismiss') return noteUnlinked(draft)
  markActive(draft)
  inbox.waiting.push({ ...found.input, at: draft.now })
}

async function lastFailedInput(thread: Thread): Promise<Input | undefined> {
  const { journal, active, inbox } = thread.head
  const { lastTurn, lastTurnFailed } = journal
  if (!lastTurnFailed || active || inbox.waiting.length > 0) return undefined
  return (await findRecord(thread, 'failed', () => true, turnsBetween(lastTurn, lastTurn)))?.data.input
}

export async function retryableTurns(thread: Thread): Promise<number[]> {
  const { head } = thread
  const isHeld = head.active && (holdOf(head, 'model') ?? holdOf(head, 'budget'))
  const last = isHeld || (await lastFailedInput(thread)) ? [head.active?.turn ?? head.journal.lastTurn] : []
  return [...(head.inbox.unanswered ?? []).map(({ turn }) => turn), ...last]
}

export async function retryTurn(draft: TurnDraft, turn: number): Promise<void> {
  const { head, now } = draft
  if (!(await retryableTurns(draft)).includes(turn)) {
    throw new ThreadError(
      'turn_not_retryable',
      `Turn ${turn} is not held, has not failed, or has been followed by another.`,
    )
  }
  if (head.inbox.unanswered?.some((one) => one.turn === turn)) return settleUnanswered(draft, turn, 'retry')
  const input = await lastFailedInput(draft)
  markActive(draft)
  if (input) head.inbox.waiting.push({ ...input, at: now })
  else if (head.work.hold) head.work.hold.retryAt = now
}
