// The outbox holds what a thread has yet to send. Entries keep their order within each destination.
import { cardIn, isMessage } from '../../agent/activities'
import { asksSomeone, openCall } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { ActiveTurn, Head, InputBody, OutboxEntry, OutboxKind, Reply } from '../../record/head'
import { firstEntries, sendableAt } from '../../record/work'
import * as forPeople from '../../words/for-people'
import type { TurnDraft } from '../draft'
import { move } from '../moves'

export function post(draft: TurnDraft, turn: number, replies: Reply[], kind: OutboxKind = { kind: 'replies' }): void {
  if (replies.length === 0 && kind.kind === 'replies') return
  const { head, items, ids, now } = draft
  const start = { status: 'queued', reply: 0, part: 0 } as const
  head.outbox.unsent.push({ id: ids.next(10), at: now, replies: items.keep(replies), ...start, turn, ...kind })
}

type ThreadMessage = Extract<OutboxKind, { kind: 'threadMessage' }>

/** A thread message goes to another thread, and not to a channel. */
export function postToThread(draft: TurnDraft, message: Omit<ThreadMessage, 'kind'>, cards: Reply[] = []): void {
  post(draft, draft.head.journal.lastTurn, cards, { kind: 'threadMessage', ...message })
}

export function removeEntry({ head: { outbox } }: TurnDraft, { id }: OutboxEntry): void {
  outbox.unsent = outbox.unsent.filter((entry) => entry.id !== id)
}

/** Requests and edits are sent after everything else. A request that is no longer open is dropped. */
export function nextEntry({ head, now }: TurnDraft): OutboxEntry | undefined {
  head.outbox.unsent = head.outbox.unsent.filter(
    (entry) => (entry.kind !== 'request' && entry.kind !== 'copy') || asksSomeone(openCall(head, entry.executionId)),
  )
  const due = firstEntries(head).filter((entry) => sendableAt(entry) <= now)
  return due.find(({ kind }) => kind === 'replies' || kind === 'threadMessage') ?? due[0]
}

export function settleReply({ head }: TurnDraft, replyId: string, action: 'retry' | 'dismiss'): void {
  const lost = head.outbox.undelivered.find(({ id }) => id === replyId)
  if (!lost) throw new ThreadError('reply_not_found', 'This thread has no such undelivered reply.')
  head.outbox.undelivered = head.outbox.undelivered.filter((other) => other !== lost)
  if (action === 'dismiss') return
  head.outbox.unsent.push(move(lost, 'resend'))
  // The operator may know that the bot is back. If it is not, the channel says so again.
  head.chat.uninstalled = undefined
}

/** Adds to a turn's replies whom they are for, and which stream or card they take the place of. */
export function addressed({ chat }: Head, { input, stream }: ActiveTurn, body: InputBody, given: Reply[]): Reply[] {
  const said = stream ? given.filter((reply) => reply.kind !== 'text' || reply.text.trim() !== '') : given
  const replacing = body.replaces === undefined ? undefined : said.find(cardIn)
  // A stream can be ended only by a message, and not by the edit of another.
  const endsStream = said.length > 0 && said[0] !== replacing
  const replies: Reply[] = stream && !endsStream ? [{ kind: 'text', text: forPeople.DONE }, ...said] : said
  const to = input.user && { id: input.user.id, name: input.user.name }
  // In a group, nobody is watching for what comes long after it was asked for.
  const isLate = input.kind !== 'message' && input.kind !== 'activity'
  const mentioning = chat.conversation?.isGroup && isLate && to ? replies.find(isMessage) : undefined
  return replies.map((reply, index) => ({
    ...reply,
    ...(index === 0 && stream && { stream: stream.state }),
    ...(reply.suggestions && { to }),
    ...(reply === mentioning && { to, mentions: true as const }),
    ...(reply === replacing && { replaces: body.replaces }),
  }))
}
