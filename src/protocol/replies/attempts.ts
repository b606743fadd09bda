// Records an attempt to send a message. If the channel refused it, it is tried again or given up.
import { wouldBeMissed } from '../../agent/activities'
import { hasStatus, openCall, readCalls, waitOf } from '../../record/calls'
import type { CardCopy, OutboxEntry, Reply } from '../../record/head'
import { addRecord } from '../../record/logs/journal'
import { turnReference } from '../../record/names'
import { jittered } from '../../record/ports'
import { noteUnlinked } from '../../record/thread'
import { forPeople as aboutFiles } from '../../words/files'
import * as forModel from '../../words/for-model'
import * as forPeople from '../../words/for-people'
import type { TurnDraft } from '../draft'
import { move } from '../moves'
import { effectsToTell } from '../turns/tell-effects'
import { settle } from '../waits'
import { noteCopy } from './card-copies'
import { removeEntry } from './outbox'

/** With the backoff below, about 20 minutes. */
const MAX_ATTEMPTS = 12
const MAX_BACKOFF_MS = 300_000
const MAX_UNDELIVERED = 20

/** `gone`: the bot is no longer in the conversation. `stopped`: the user has pressed Stop on this answer. */
export interface ChannelRefusal {
  kind: 'retry' | 'refused' | 'gone' | 'stopped'
  message: string
  retryAfterMs?: number
}

/** What is kept of a message that the channel has taken. */
export interface SentMessage {
  /** How many messages carry the reply. */
  parts: number
  /** The channel's id of an answer that can be rated. */
  ratedAs?: string
  /** The channel's id, and the provisional one by which a later edit names the message. */
  ids?: { id: string; channelId: string }
  card?: { executionId: string; copy: CardCopy }
}

/** Counts the attempt that has just been made. */
const attemptsAt = (entry: OutboxEntry): number => (entry.status === 'retrying' ? entry.attempts : 0) + 1

/** Gives false if the entry has no more replies, and so has left the outbox. */
async function nextReply(draft: TurnDraft, entry: OutboxEntry): Promise<boolean> {
  Object.assign(move(entry, 'sendNext'), { reply: entry.reply + 1, part: 0, refused: undefined })
  const more = entry.reply < (await draft.items.load(entry.replies)).length
  if (!more) removeEntry(draft, entry)
  return more
}

export async function recordSent(
  draft: TurnDraft,
  entryId: string,
  { parts, ratedAs, ids, card }: SentMessage,
): Promise<void> {
  const entry = draft.head.outbox.unsent.find(({ id }) => id === entryId)
  if (!entry) return
  if (card) await noteCopy(draft, card.executionId, card.copy)
  if (ratedAs) entry.sentIds = [...(entry.sentIds ?? []), ratedAs]
  if (ids) addRecord(draft, entry.turn, { kind: 'sent', ...ids })
  const attempts = attemptsAt(entry)
  const isReply = entry.kind !== 'edit' && !entry.refused
  move(entry, 'sendNext')
  if (++entry.part < parts || (await nextReply(draft, entry)) || !isReply) return
  addRecord(draft, entry.turn, { kind: 'delivery', attempts, ids: entry.sentIds })
}

/** The text that is sent in the place of a reply that was refused. */
export function standIn(threadId: string, { turn }: OutboxEntry, reply: Reply): Reply {
  const { kind, stream, to, mentions } = reply
  const reference = turnReference(threadId, turn)
  const isUpload = reply.kind === 'file' && reply.upload !== undefined
  const text = isUpload
    ? aboutFiles.uploadUnconfirmed(reply, reference)
    : forPeople.notShown(kind === 'approval', reference)
  return { kind: 'text', text, ...(stream !== undefined && { stream }), ...(mentions && { to, mentions }) }
}

/** A request that nobody can see would otherwise wait in silence until it expires. */
function loseCard(draft: TurnDraft, id: string): void {
  const call = openCall(draft.head, id)
  if (waitOf(call)?.on === 'signIn') {
    settle(draft, id, { kind: 'withdrawn', why: forModel.SIGN_IN_UNSENT })
  } else if (hasStatus(call, 'awaitingApproval') && call.approval.cards && --call.approval.cards === 0) {
    settle(draft, id, { kind: 'withdrawn', why: forModel.APPROVAL_UNSENT })
  }
}

/** Stop was pressed too late to end the turn. Its answer is held back, but not its effects, files or open requests. */
async function dropAnswer(draft: TurnDraft, entry: OutboxEntry): Promise<void> {
  const { items } = draft
  const effects = effectsToTell(await readCalls(draft, entry.turn, entry.turn))
  const rest = (await items.load(entry.replies)).slice(entry.reply)
  const kept = rest
    .filter(({ kind, asks }) => kind === 'approval' || kind === 'file' || asks)
    .map((reply) => ({ ...reply, stream: undefined }))
  const replies: Reply[] = effects.length > 0 ? [{ kind: 'text', text: forPeople.stopped(effects) }, ...kept] : kept
  addRecord(draft, entry.turn, { kind: 'delivery', attempts: attemptsAt(entry), reason: 'The user pressed Stop.' })
  if ('item' in entry.replies) noteUnlinked(draft)
  Object.assign(move(entry, 'sendNext'), {
    replies: items.keep(replies),
    reply: 0,
    part: 0,
    refused: undefined,
  })
  if (replies.length === 0) removeEntry(draft, entry)
}

/** Lists the reply for the operator. True if the user is to be told as well. */
async function giveUp(draft: TurnDraft, entry: OutboxEntry, { kind, message }: ChannelRefusal): Promise<boolean> {
  const { head, items, now, ids } = draft
  const { turn } = entry
  const [attempts, reason] = [attemptsAt(entry), message.slice(0, 200)]
  addRecord(draft, turn, { kind: 'delivery', attempts, reason, ...(entry.sentIds && { ids: entry.sentIds }) })
  entry.sentIds = undefined
  draft.report('reply.undelivered', { turn, attempts, cause: kind })
  if (entry.kind === 'request' || entry.kind === 'copy') {
    if (entry.kind === 'request' || entry.purpose === 'form') loseCard(draft, entry.executionId)
    return false
  }
  const lost = (await items.load(entry.replies)).slice(entry.reply, entry.reply + 1)
  // By the time that an operator sends it again, its stream has been ended by the word that stands in for it.
  const replies = items.keep(lost.map((reply) => ({ ...reply, stream: undefined })))
  const listed = move({ ...entry, id: ids.next(10), at: now, replies, reply: 0 }, 'giveUp', { reason })
  head.outbox.undelivered = [...head.outbox.undelivered, listed].slice(-MAX_UNDELIVERED)
  return kind !== 'gone' && lost.some(wouldBeMissed)
}

export async function recordRefusal(draft: TurnDraft, entryId: string, refusal: ChannelRefusal): Promise<void> {
  const { head, now, ids } = draft
  const entry = head.outbox.unsent.find(({ id }) => id === entryId)
  if (!entry) return
  const attempts = attemptsAt(entry)
  if (refusal.kind === 'retry' && attempts < MAX_ATTEMPTS) {
    const backoff = jittered(ids, Math.min(1000 * 2 ** (attempts - 1), MAX_BACKOFF_MS))
    move(entry, 'backOff', { attempts, notBefore: now + Math.max(refusal.retryAfterMs ?? 0, backoff) })
    return
  }
  if (refusal.kind === 'stopped') return dropAnswer(draft, entry)
  if (refusal.kind === 'gone' && entry.kind === 'replies') head.chat.uninstalled = true
  // A copy that keeps its buttons does no harm: whoever presses one is told how the request ended.
  if (entry.kind !== 'edit' && !entry.refused && (await giveUp(draft, entry, refusal))) {
    Object.assign(move(entry, 'sendNext'), { refused: true, part: 0 })
  } else {
    await nextReply(draft, entry)
  }
}
