import { errorCode } from '../../errors'
import type { TurnChange } from '../../protocol/draft'
import { recordRefusal, recordSent, standIn, type SentMessage } from '../../protocol/replies/attempts'
import { approvalReplyOf, noteCopy } from '../../protocol/replies/card-copies'
import { removeEntry } from '../../protocol/replies/outbox'
import { findCall } from '../../record/calls'
import type { Address, ApprovalReply, OutboxEntry, Reply } from '../../record/head'
import { findRecord, turnsBetween } from '../../record/logs/journal'
import type { Thread } from '../../record/thread'
import { StorageServiceError } from '../../storage/errors'
import { deliverToThread } from '../children/child-call'
import { MAX_SENT_BYTES, readSentFile } from '../files/sent-files'
import { DeliveryError, type ReadFile } from '../ports'
import type { Run } from '../run/run'
import { inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'
import { ownChatOf } from '../tools/own-chat'
import { commitAndWake } from '../wake-ups'

const SEND_TIMEOUT_MS = 20_000

/** Stands for a message before the channel has given it an id. It names its turn, which finds it in the journal. */
export function provisionalId(turn: number, index: number): string {
  return `turnkeep-${turn}-${index}`
}

async function realId(run: Run, target: string): Promise<string> {
  const turn = Number(/^turnkeep-(\d+)-\d+$/.exec(target)?.[1])
  if (Number.isNaN(turn)) return target
  const sent = await findRecord(run.thread, 'sent', ({ id }) => id === target, turnsBetween(turn, turn))
  if (!sent) throw new DeliveryError('refused', 'The message to change was not delivered, or has left the journal.')
  return sent.data.channelId
}

/** Gives nothing for a person who has no chat, and finds the request through `/api/requests`. */
async function recipientOf(run: Run, entry: OutboxEntry): Promise<Thread | undefined> {
  if (entry.kind === 'replies') return run.thread
  if (entry.kind !== 'copy' || entry.purpose === 'asker') return run.services.records.read(entry.destination)
  const chat = await ownChatOf(run, { id: entry.destination })
  if (chat || run.services.requestsRoute) return chat
  throw new DeliveryError('gone', 'The person has no chat with the bot, and none could be opened.')
}

function addressOf({ head }: Thread, entry: OutboxEntry): Address {
  if (head.chat.uninstalled || !head.chat.address)
    throw new DeliveryError('gone', 'The bot was removed from the conversation.')
  return { ...head.chat.address, ...(entry.kind === 'replies' && entry.replyTo) }
}

/** The card as it stands now. One from an earlier request for the same call is shown as withdrawn. */
async function currentCard(
  { thread }: Run,
  entry: Extract<OutboxEntry, { kind: 'edit' | 'copy' }>,
): Promise<ApprovalReply | undefined> {
  const call = await findCall(thread, entry.executionId)
  if (!call?.approval) return undefined
  const card = { ...(await approvalReplyOf(thread, call)), purpose: entry.purpose }
  const isOfEarlier = entry.kind === 'edit' && entry.expiresAt !== call.approval.expiresAt
  return isOfEarlier ? { ...card, outcome: { decision: 'withdrawn' } } : card
}

async function replyIn(run: Run, entry: OutboxEntry): Promise<Reply | undefined> {
  if (entry.kind === 'edit' || entry.kind === 'copy') return currentCard(run, entry)
  const reply = (await run.thread.items.load(entry.replies))[entry.reply]
  return reply && entry.refused ? standIn(run.thread.id, entry, reply) : reply
}

/** Keeps a message's id where a rating or an edit will look for it. A sub-agent's card is kept in its own thread. */
async function keepId(run: Run, threadId: string, reply: Reply, messageId: string): Promise<Partial<SentMessage>> {
  if (reply.kind !== 'approval') return { ratedAs: messageId }
  const { executionId, purpose } = reply
  const copy = { threadId, messageId, expiresAt: Date.parse(reply.expiresAt), purpose }
  if (reply.threadId === run.thread.id) return { card: { executionId, copy } }
  await commitAndWake(run.services, reply.threadId, (draft) => noteCopy(draft, executionId, copy))
  return {}
}

async function send(run: Run, entry: OutboxEntry, reply: Reply | undefined): Promise<SentMessage> {
  const { channel, clock } = run.services
  const conversation = await recipientOf(run, entry)
  if (!conversation) return { parts: 0 }
  const address = addressOf(conversation, entry)
  const edited = entry.kind === 'edit' ? entry.messageId : undefined
  const readFile: ReadFile = (file) => readSentFile(run.services, run.thread.id, file)
  // Of a card in several parts, the last has the buttons.
  const messages = (reply ? await channel.render(reply, address, readFile) : []).slice(edited ? -1 : 0)
  const message = messages[entry.part]
  if (!reply || !message) return { parts: 0 }

  const target = message.target === undefined ? edited : await realId(run, message.target)
  const stop = new AbortController()
  const sending = channel.send(address, message.body, { target, signal: stop.signal })
  const sent = await within(clock, SEND_TIMEOUT_MS, sending)
  if (sent === TIMED_OUT) {
    stop.abort()
    throw new DeliveryError('retry', 'The channel did not answer in time.')
  }
  return {
    parts: messages.length,
    ...(message.id && sent.id && { ids: { id: message.id, channelId: sent.id } }),
    ...(message.keepsId && sent.id && !edited && (await keepId(run, conversation.id, reply, sent.id))),
  }
}

/** Sends an outbox entry's next message, and gives the change that records how that went. */
export async function deliver(run: Run, entry: OutboxEntry): Promise<TurnChange<unknown>> {
  if (entry.kind === 'threadMessage') {
    await deliverToThread(run, entry)
    return (draft) => removeEntry(draft, entry)
  }
  try {
    const reply = await replyIn(run, entry)
    // A file is held as base64 and as bytes. The size of one to upload is only the client's word.
    const bytes = reply?.kind === 'file' ? 3 * (reply.upload ? MAX_SENT_BYTES : reply.size) : 0
    const sent = await run.services.fileRoom.use(bytes, () => inSpan('deliver', {}, () => send(run, entry, reply)))
    return (draft) => recordSent(draft, entry.id, sent)
  } catch (error) {
    if (error instanceof StorageServiceError) throw error
    const refusal =
      error instanceof DeliveryError ? error : new DeliveryError('retry', `Sending failed with ${errorCode(error)}.`)
    return (draft) => recordRefusal(draft, entry.id, refusal)
  }
}
