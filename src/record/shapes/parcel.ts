import type { User } from '../views'
import type { Address } from './input'
import type { Letter } from './letter'
import type { Payload } from './log'

/** Something that an answer may cite. */
export interface Source {
  title: string
  url?: string
  text?: string
}

/** A source that a text cites as `[number]`. Its `url` is a web page's, and its `text` an excerpt. */
export type Citation = Source & { number: number }

export type Reply =
  /** `ai` marks a model's answer. */
  | { kind: 'text'; text: string; stream?: unknown; ai?: true; citations?: Citation[] }
  | { kind: 'activity'; activity: object; id?: string; target?: string }
  | {
      kind: 'approval'
      threadId: string
      executionId: string
      toolName: string
      displayName?: string
      input: unknown
      /** The tool's own sentence about the call. It may quote the model, so it is plain text. */
      summary?: string
      /** Both are absent if one approval is enough. */
      approvalsNeeded?: number
      approvalsGiven?: number
      requestedBy?: User
      expiresAt: string
      /** An earlier call with the same input may already have taken effect. */
      repeatsUnknown?: boolean
    }

/** `id` and `target` are those of the reply that the message carries. */
export interface OutboundMessage {
  body: unknown
  id?: string
  target?: string
}

/** One turn's replies to one conversation. */
export interface ParcelFields {
  id: string
  turn: number
  at: number
  replies: Payload<Reply[]>
  /** The next reply to send, and the next of the messages that carry it. */
  reply: number
  part: number
  replyTo?: Address
  /** It goes to another thread, and not to a channel. */
  letter?: Letter
  /** An approver's own chat or the approvers' group, and the execution that they are asked about. */
  approver?: { threadId: string; executionId: string }
}

export type ParcelState =
  | { status: 'queued' }
  | { status: 'retrying'; attempts: number; notBefore: number }
  | { status: 'undelivered'; reason: string }

export type Parcel<Status = 'queued' | 'retrying'> = ParcelFields & Extract<ParcelState, { status: Status }>
