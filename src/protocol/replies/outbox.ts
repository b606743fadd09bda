// The rules of the outbox. Replies keep their order within each conversation that they go to.
import { ThreadError } from '../../record/errors'
import { hasStatus, openExecution, waitOf } from '../../record/executions'
import type { Parcel, Reply, StoredExecution } from '../../record/head'
import { addRecord } from '../../record/logs/journal'
import { firstParcels, sendableAt } from '../../record/work'
import type { TurnDraft } from '../draft'
import { move } from '../moves'

export function post(
  draft: TurnDraft,
  replies: Reply[],
  fields: Pick<Parcel, 'turn' | 'replyTo' | 'approver' | 'edits'>,
): void {
  if (replies.length === 0 && !fields.edits) return
  const { head, items, ids, now } = draft
  const start = { status: 'queued', reply: 0, part: 0 } as const
  head.outbox.unsent.push({ id: ids.next(10), at: now, replies: items.keep(replies), ...start, ...fields })
}

const stillAsks = (execution: StoredExecution | undefined): boolean =>
  hasStatus(execution, 'awaitingApproval') || (execution !== undefined && waitOf(execution)?.for === 'signIn')

/** The thread's own conversation goes first. A card whose request is no longer open is not sent. */
export function nextParcel({ head, now }: TurnDraft): Parcel | undefined {
  head.outbox.unsent = head.outbox.unsent.filter(
    ({ approver, edits }) => !approver || edits || stillAsks(openExecution(head, approver.executionId)),
  )
  const due = firstParcels(head).filter((parcel) => sendableAt(parcel) <= now)
  return due.find(({ approver }) => !approver) ?? due[0]
}

/** Counts the one that has just been made. */
export const attemptsAt = (parcel: Parcel): number => (parcel.status === 'retrying' ? parcel.attempts : 0) + 1

/** False if the parcel has no more replies, and so has left the outbox. */
export async function nextReply({ head: { outbox }, items }: TurnDraft, parcel: Parcel): Promise<boolean> {
  Object.assign(move(parcel, { status: 'queued' }), { reply: parcel.reply + 1, part: 0, refused: undefined })
  const more = parcel.reply < (await items.load(parcel.replies)).length
  if (!more) outbox.unsent = outbox.unsent.filter((other) => other !== parcel)
  return more
}

export async function recordSent(draft: TurnDraft, parcel: Parcel, parts: number): Promise<void> {
  const attempts = attemptsAt(parcel)
  const isReply = !parcel.edits && !parcel.refused
  move(parcel, { status: 'queued' })
  if (++parcel.part < parts || (await nextReply(draft, parcel)) || !isReply) return
  addRecord(draft, parcel.turn, { kind: 'delivery', attempts, ids: parcel.sentIds })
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
