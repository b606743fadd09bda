// The rules of the outbox. Only its first parcel is ever sent, which keeps replies in order.
import type { DeliveryError } from '../engine/ports'
import type { TurnDraft } from '../engine/services'
import { ThreadError } from '../record/errors'
import { openExecution } from '../record/executions'
import type { Parcel, Reply } from '../record/head'
import { addRecord } from '../record/journal'
import { jittered } from '../record/ports'
import { announce, settle } from './ledger'

/** With the backoff below, about 20 minutes. */
const MAX_ATTEMPTS = 12
const MAX_BACKOFF_MS = 300_000
const MAX_UNDELIVERED = 20

export function post(draft: TurnDraft, replies: Reply[], fields: Pick<Parcel, 'turn' | 'replyTo' | 'approver'>): void {
  if (replies.length === 0) return
  const start = { reply: 0, part: 0, attempts: 0 }
  draft.head.outbox.push({
    id: draft.ids.next(10),
    at: draft.now,
    replies: draft.items.keep(replies),
    ...start,
    ...fields,
  })
}

async function nextReply(draft: TurnDraft, parcel: Parcel): Promise<boolean> {
  Object.assign(parcel, { reply: parcel.reply + 1, part: 0, attempts: 0, notBefore: undefined })
  const more = parcel.reply < (await draft.items.load(parcel.replies)).length
  if (!more) draft.head.outbox.shift()
  return more
}

export async function recordSent(draft: TurnDraft, parcel: Parcel, parts: number): Promise<void> {
  const attempts = parcel.attempts + 1
  Object.assign(parcel, { part: parcel.part + 1, attempts: 0, notBefore: undefined })
  if (parcel.part < parts || (await nextReply(draft, parcel))) return
  addRecord(draft, parcel.turn, { kind: 'delivery', attempts })
}

/** A request that no approver can see would otherwise wait in silence until it expires. */
function loseCard(draft: TurnDraft, executionId: string): void {
  const execution = openExecution(draft.head, executionId)
  if (execution?.status !== 'awaitingApproval' || !execution.approval?.cards) return
  if (--execution.approval.cards > 0) return
  settle(draft, execution, { status: 'failed', error: 'It did not run: no approver could be reached.' })
  announce(draft, execution)
}

export async function recordRefusal(draft: TurnDraft, parcel: Parcel, error: DeliveryError): Promise<void> {
  const { head, items, now, ids } = draft
  const { turn, approver } = parcel
  const attempts = ++parcel.attempts
  if (error.kind === 'retry' && attempts < MAX_ATTEMPTS) {
    const backoff = jittered(ids, Math.min(1000 * 2 ** (attempts - 1), MAX_BACKOFF_MS))
    parcel.notBefore = now + Math.max(error.retryAfterMs ?? 0, backoff)
    return
  }

  const reason = error.message.slice(0, 200)
  addRecord(draft, turn, { kind: 'delivery', attempts, reason })
  draft.report('reply.undelivered', { turn, attempts, cause: error.kind })
  if (approver) {
    loseCard(draft, approver.executionId)
  } else {
    if (error.kind === 'gone') head.uninstalled = true
    const replies = items.keep((await items.load(parcel.replies)).slice(parcel.reply, parcel.reply + 1))
    const lost = { ...parcel, id: ids.next(10), at: now, replies, reply: 0, notBefore: undefined, reason }
    head.undelivered = [...head.undelivered, lost].slice(-MAX_UNDELIVERED)
  }
  await nextReply(draft, parcel)
}

export function settleReply({ head }: TurnDraft, replyId: string, action: 'retry' | 'dismiss'): void {
  const lost = head.undelivered.find(({ id }) => id === replyId)
  if (!lost) throw new ThreadError('reply_not_found', 'This thread has no such undelivered reply.')
  head.undelivered = head.undelivered.filter((other) => other !== lost)
  if (action === 'dismiss') return
  const { reason: _reason, ...parcel } = lost
  head.outbox.push({ ...parcel, attempts: 0 })
  // The operator may know that the bot is back. If it is not, the channel says so again.
  head.uninstalled = undefined
}
