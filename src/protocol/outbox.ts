// The rules of the outbox. Replies keep their order within each conversation that they go to.
import { ThreadError } from '../record/errors'
import { hasStatus, openExecution } from '../record/executions'
import type { Parcel, Reply } from '../record/head'
import { addRecord } from '../record/journal'
import { jittered } from '../record/ports'
import { firstParcels, sendableAt } from '../record/work'
import type { TurnDraft } from './draft'
import { announce, failExecution } from './ledger'
import { move } from './moves'

/** With the backoff below, about 20 minutes. */
const MAX_ATTEMPTS = 12
const MAX_BACKOFF_MS = 300_000
const MAX_UNDELIVERED = 20

/** Why a channel did not take a message. `gone`: the bot is no longer in the conversation. */
export interface Refusal {
  kind: 'retry' | 'refused' | 'gone'
  message: string
  retryAfterMs?: number
}

export function post(draft: TurnDraft, replies: Reply[], fields: Pick<Parcel, 'turn' | 'replyTo' | 'approver'>): void {
  if (replies.length === 0) return
  const { head, items, ids, now } = draft
  const start = { status: 'queued', reply: 0, part: 0 } as const
  head.outbox.unsent.push({ id: ids.next(10), at: now, replies: items.keep(replies), ...start, ...fields })
}

/** The thread's own conversation goes first. A card whose request is no longer open is not sent. */
export function nextParcel({ head, now }: TurnDraft): Parcel | undefined {
  head.outbox.unsent = head.outbox.unsent.filter(
    ({ approver }) => !approver || hasStatus(openExecution(head, approver.executionId), 'awaitingApproval'),
  )
  const due = firstParcels(head).filter((parcel) => sendableAt(parcel) <= now)
  return due.find(({ approver }) => !approver) ?? due[0]
}

/** Counts the one that has just been made. */
const attemptsAt = (parcel: Parcel): number => (parcel.status === 'retrying' ? parcel.attempts : 0) + 1

/** False if the parcel has no more replies, and so has left the outbox. */
async function nextReply({ head: { outbox }, items }: TurnDraft, parcel: Parcel): Promise<boolean> {
  Object.assign(move(parcel, { status: 'queued' }), { reply: parcel.reply + 1, part: 0 })
  const more = parcel.reply < (await items.load(parcel.replies)).length
  if (!more) outbox.unsent = outbox.unsent.filter((other) => other !== parcel)
  return more
}

export async function recordSent(draft: TurnDraft, parcel: Parcel, parts: number): Promise<void> {
  const attempts = attemptsAt(parcel)
  move(parcel, { status: 'queued' })
  if (++parcel.part < parts || (await nextReply(draft, parcel))) return
  addRecord(draft, parcel.turn, { kind: 'delivery', attempts })
}

/** A request that no approver can see would otherwise wait in silence until it expires. */
function loseCard(draft: TurnDraft, executionId: string): void {
  const execution = openExecution(draft.head, executionId)
  if (!hasStatus(execution, 'awaitingApproval') || !execution.approval.cards) return
  if (--execution.approval.cards > 0) return
  failExecution(draft, execution, 'It did not run: no approver could be reached.')
  announce(draft, execution)
}

export async function recordRefusal(draft: TurnDraft, parcel: Parcel, refusal: Refusal): Promise<void> {
  const { head, items, now, ids } = draft
  const { turn, approver } = parcel
  const attempts = attemptsAt(parcel)
  if (refusal.kind === 'retry' && attempts < MAX_ATTEMPTS) {
    const backoff = jittered(ids, Math.min(1000 * 2 ** (attempts - 1), MAX_BACKOFF_MS))
    move(parcel, { status: 'retrying', attempts, notBefore: now + Math.max(refusal.retryAfterMs ?? 0, backoff) })
    return
  }

  const reason = refusal.message.slice(0, 200)
  addRecord(draft, turn, { kind: 'delivery', attempts, reason })
  draft.report('reply.undelivered', { turn, attempts, cause: refusal.kind })
  if (approver) {
    loseCard(draft, approver.executionId)
  } else {
    if (refusal.kind === 'gone') head.chat.uninstalled = true
    const replies = items.keep((await items.load(parcel.replies)).slice(parcel.reply, parcel.reply + 1))
    const lost = move({ ...parcel, id: ids.next(10), at: now, replies, reply: 0 }, { status: 'undelivered', reason })
    head.outbox.undelivered = [...head.outbox.undelivered, lost].slice(-MAX_UNDELIVERED)
  }
  await nextReply(draft, parcel)
}

export function settleReply({ head }: TurnDraft, replyId: string, action: 'retry' | 'dismiss'): void {
  const lost = head.outbox.undelivered.find(({ id }) => id === replyId)
  if (!lost) throw new ThreadError('reply_not_found', 'This thread has no such undelivered reply.')
  head.outbox.undelivered = head.outbox.undelivered.filter((other) => other !== lost)
  if (action === 'dismiss') return
  head.outbox.unsent.push(move(lost, { status: 'queued' }))
  // The operator may know that the bot is back. If it is not, the channel says so again.
  head.chat.uninstalled = undefined
}
