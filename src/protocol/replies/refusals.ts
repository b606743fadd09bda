// What becomes of a message that the channel does not take: another attempt, or a word to whoever waits for it.
import { hasStatus, openExecution, readExecutions, waitOf } from '../../record/executions'
import type { Parcel, Reply } from '../../record/head'
import { addRecord } from '../../record/logs/journal'
import { turnReference } from '../../record/names'
import { jittered } from '../../record/ports'
import { noteUnlinked } from '../../record/thread'
import { abandon, announce } from '../calls/ledger'
import type { TurnDraft } from '../draft'
import { move } from '../moves'
import { effectsOf } from '../turns/stopped-turn'
import { attemptsAt, nextReply } from './outbox'

/** With the backoff below, about 20 minutes. */
const MAX_ATTEMPTS = 12
const MAX_BACKOFF_MS = 300_000
const MAX_UNDELIVERED = 20

/** `gone`: the bot is no longer in the conversation. `stopped`: the user has pressed Stop on this answer. */
export interface Refusal {
  kind: 'retry' | 'refused' | 'gone' | 'stopped'
  message: string
  retryAfterMs?: number
}

/** Is sent in the place of a reply that was refused. */
export function standIn(threadId: string, { turn }: Parcel, { kind, stream, to, mentions }: Reply): Reply {
  const what = kind === 'approval' ? 'My request for approval' : 'My reply'
  const text = `${what} could not be shown here. Reference: ${turnReference(threadId, turn)}`
  return { kind: 'text', text, ...(stream !== undefined && { stream }), ...(mentions && { to, mentions }) }
}

/** A request that nobody can see would otherwise wait in silence until it expires. */
function loseCard(draft: TurnDraft, executionId: string): void {
  const execution = openExecution(draft.head, executionId)
  if (hasStatus(execution, 'waiting') && waitOf(execution)?.for === 'signIn') {
    abandon(draft, execution, 'It did not run: the sign-in card could not be sent to the user.')
  } else if (hasStatus(execution, 'awaitingApproval') && execution.approval.cards && --execution.approval.cards === 0) {
    abandon(draft, execution, 'It did not run: no approver could be reached.')
  } else {
    return
  }
  announce(draft, execution)
}

/** Stop was pressed too late to end the turn. Its answer is held back, but not its effects or its open requests. */
async function holdBack(draft: TurnDraft, parcel: Parcel): Promise<void> {
  const { head, items } = draft
  const effects = effectsOf(await readExecutions(draft, parcel.turn, parcel.turn))
  const rest = (await items.load(parcel.replies)).slice(parcel.reply)
  const asks = rest
    .filter(({ kind, asks }) => kind === 'approval' || asks)
    .map((reply) => ({ ...reply, stream: undefined }))
  const replies: Reply[] =
    effects.length > 0 ? [{ kind: 'text', text: ['Stopped.', ...effects].join(' ') }, ...asks] : asks
  addRecord(draft, parcel.turn, { kind: 'delivery', attempts: attemptsAt(parcel), reason: 'The user pressed Stop.' })
  if ('item' in parcel.replies) noteUnlinked(draft)
  Object.assign(move(parcel, { status: 'queued' }), {
    replies: items.keep(replies),
    reply: 0,
    part: 0,
    refused: undefined,
  })
  if (replies.length === 0) head.outbox.unsent = head.outbox.unsent.filter((other) => other !== parcel)
}

/** Lists the reply for the operator. True if the user is to be told as well. */
async function giveUp(draft: TurnDraft, parcel: Parcel, { kind, message }: Refusal): Promise<boolean> {
  const { head, items, now, ids } = draft
  const { turn, approver } = parcel
  const [attempts, reason] = [attemptsAt(parcel), message.slice(0, 200)]
  addRecord(draft, turn, { kind: 'delivery', attempts, reason, ...(parcel.sentIds && { ids: parcel.sentIds }) })
  parcel.sentIds = undefined
  draft.report('reply.undelivered', { turn, attempts, cause: kind })
  if (approver) {
    loseCard(draft, approver.executionId)
    return false
  }
  const lost = (await items.load(parcel.replies)).slice(parcel.reply, parcel.reply + 1)
  // By the time that an operator sends it again, its stream has been ended by the word that stands in for it.
  const replies = items.keep(lost.map((reply) => ({ ...reply, stream: undefined })))
  const listed = move({ ...parcel, id: ids.next(10), at: now, replies, reply: 0 }, { status: 'undelivered', reason })
  head.outbox.undelivered = [...head.outbox.undelivered, listed].slice(-MAX_UNDELIVERED)
  // Nobody misses a hosted bot's typing indicator, or its edit of a message.
  const isSeen = (reply: Reply): boolean =>
    reply.kind !== 'activity' ||
    (!reply.target && /^(message|AdaptiveCard|undefined)$/.test(String((reply.activity as { type?: unknown }).type)))
  return kind !== 'gone' && lost.some(isSeen)
}

export async function recordRefusal(draft: TurnDraft, parcel: Parcel, refusal: Refusal): Promise<void> {
  const { head, now, ids } = draft
  const attempts = attemptsAt(parcel)
  if (refusal.kind === 'retry' && attempts < MAX_ATTEMPTS) {
    const backoff = jittered(ids, Math.min(1000 * 2 ** (attempts - 1), MAX_BACKOFF_MS))
    move(parcel, { status: 'retrying', attempts, notBefore: now + Math.max(refusal.retryAfterMs ?? 0, backoff) })
    return
  }
  if (refusal.kind === 'stopped') return holdBack(draft, parcel)
  if (refusal.kind === 'gone' && !parcel.approver) head.chat.uninstalled = true
  // A copy that keeps its buttons does no harm: whoever presses one is told how the request ended.
  if (!parcel.edits && !parcel.refused && (await giveUp(draft, parcel, refusal))) {
    Object.assign(move(parcel, { status: 'queued' }), { refused: true, part: 0 })
  } else {
    await nextReply(draft, parcel)
  }
}
