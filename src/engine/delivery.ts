import { errorCode } from '../errors'
import type { TurnChange, TurnDraft } from '../protocol/draft'
import { recordRefusal, recordSent } from '../protocol/outbox'
import type { Address, Parcel } from '../record/head'
import { addRecord, findRecord, turnsBetween } from '../record/journal'
import { StorageServiceError } from '../storage/errors'
import { deliverLetter } from './children/letters'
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

type Recording = (draft: TurnDraft, parcel: Parcel) => Promise<void>

async function send(run: Run, parcel: Parcel): Promise<Recording> {
  const { channel, clock } = run.services
  const address = await addressOf(run, parcel)
  const reply = (await run.thread.items.load(parcel.replies))[parcel.reply]
  const messages = reply ? await channel.render(reply, address) : []
  const message = messages[parcel.part]
  if (!message) return (draft, current) => recordSent(draft, current, 0)

  const target = message.target === undefined ? undefined : await realId(run, message.target)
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
  return (draft, current) => {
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
