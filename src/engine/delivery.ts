import { errorCode } from '../errors'
import type { TurnChange, TurnDraft } from '../protocol/draft'
import { approvalReplyOf, noteCopy } from '../protocol/replies/card-copies'
import { recordSent } from '../protocol/replies/outbox'
import { recordRefusal, standIn } from '../protocol/replies/refusals'
import { executionView, findExecution } from '../record/executions'
import type { Address, ApprovalReply, Parcel, Reply } from '../record/head'
import { addRecord, findRecord, turnsBetween } from '../record/logs/journal'
import { StorageServiceError } from '../storage/errors'
import { deliverLetter } from './children/letters'
import { commitAndWake } from './intake/outside-commit'
import { DeliveryError } from './ports'
import type { Run } from './run'
import { inSpan } from './telemetry'
import { TIMED_OUT, within } from './time-limit'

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

async function addressOf(run: Run, { approver, replyTo }: Parcel): Promise<Address> {
  const { head } = approver ? await run.services.records.read(approver.threadId) : run.thread
  if (head.chat.uninstalled || !head.chat.address)
    throw new DeliveryError('gone', 'The bot was removed from the conversation.')
  return { ...head.chat.address, ...replyTo }
}

/** The card as it stands now. One from an earlier request for the same call is shown as withdrawn. */
async function editedCard({ thread }: Run, executionId: string, expiresAt: number): Promise<ApprovalReply | undefined> {
  const execution = await findExecution(thread, executionId)
  if (!execution?.approval) return undefined
  const card = {
    ...approvalReplyOf(await executionView(thread, execution)),
    repeatsUnknown: execution.approval.repeatsUnknown,
  }
  return execution.approval.expiresAt === expiresAt ? card : { ...card, outcome: { decision: 'withdrawn' } }
}

async function replyIn(run: Run, parcel: Parcel): Promise<Reply | undefined> {
  const { approver, edits, refused } = parcel
  if (approver && edits) return editedCard(run, approver.executionId, edits.expiresAt)
  const reply = (await run.thread.items.load(parcel.replies))[parcel.reply]
  return reply && refused ? standIn(run.thread.id, parcel, reply) : reply
}

/** Keeps a message's id where a rating or an edit will look for it. A sub-agent's card is kept in its own thread. */
async function keepId(run: Run, { approver }: Parcel, reply: Reply, messageId: string): Promise<Recording | undefined> {
  if (reply.kind !== 'approval')
    return (_draft, current) => void (current.sentIds = [...(current.sentIds ?? []), messageId])
  const copy = { threadId: approver?.threadId ?? run.thread.id, messageId, expiresAt: Date.parse(reply.expiresAt) }
  const note = (draft: TurnDraft): Promise<void> => noteCopy(draft, reply.executionId, copy)
  return reply.threadId === run.thread.id ? note : void (await commitAndWake(run.services, reply.threadId, note))
}

type Recording = (draft: TurnDraft, parcel: Parcel) => Promise<void> | void

async function send(run: Run, parcel: Parcel): Promise<Recording> {
  const { channel, clock } = run.services
  const address = await addressOf(run, parcel)
  const { edits } = parcel
  const reply = await replyIn(run, parcel)
  // Of a card in several parts, the last has the buttons.
  const messages = (reply ? await channel.render(reply, address) : []).slice(edits ? -1 : 0)
  const message = messages[parcel.part]
  if (!reply || !message) return (draft, current) => recordSent(draft, current, 0)

  const target = message.target === undefined ? edits?.messageId : await realId(run, message.target)
  const stop = new AbortController()
  const sent = await within(
    clock,
    SEND_TIMEOUT_MS,
    channel.send(address, message.body, { target, signal: stop.signal }),
  )
  if (sent === TIMED_OUT) {
    stop.abort()
    throw new DeliveryError('retry', 'The channel did not answer in time.')
  }
  const keeping = message.keepsId && sent.id && !edits ? await keepId(run, parcel, reply, sent.id) : undefined
  return async (draft, current) => {
    await keeping?.(draft, current)
    if (message.id && sent.id) addRecord(draft, parcel.turn, { kind: 'sent', id: message.id, channelId: sent.id })
    return recordSent(draft, current, messages.length)
  }
}

/** Sends a parcel's next message, and gives the change that records how that went. */
export async function deliver(run: Run, parcel: Parcel): Promise<TurnChange<unknown>> {
  if (parcel.letter) return deliverLetter(run, parcel, parcel.letter)
  const record = await inSpan('deliver', {}, () => send(run, parcel)).catch((error: unknown): Recording => {
    if (error instanceof StorageServiceError) throw error
    const refusal =
      error instanceof DeliveryError ? error : new DeliveryError('retry', `Sending failed with ${errorCode(error)}.`)
    return (draft, current) => recordRefusal(draft, current, refusal)
  })
  return (draft) => {
    const current = draft.head.outbox.unsent.find(({ id }) => id === parcel.id)
    return current && record(draft, current)
  }
}
