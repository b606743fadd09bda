import type { Address } from './input'
import type { Payload } from './log'
import type { CopyPurpose, Reply } from './reply'
import type { ChildReport } from './sub-agent'

/** A `destination` is the id of a thread. A request or an edit is sent to that thread's conversation. */
export type OutboxKind =
  /** A turn's replies to the thread's own conversation. */
  | { kind: 'replies'; replyTo?: Address }
  /** A card that asks someone to approve a call, or to sign in for it. */
  | { kind: 'request'; destination: string; executionId: string }
  /** Brings one copy of an approval's card up to date. It has no replies. */
  | {
      kind: 'edit'
      destination: string
      executionId: string
      messageId: string
      expiresAt: number
      purpose?: CopyPurpose
    }
  /** A request's card as it stands when it is sent. Only the asker's goes to a thread. Any other `destination` is a person. */
  | { kind: 'copy'; destination: string; executionId: string; purpose: CopyPurpose }
  /** It carries a sub-agent's report, or a task's result or cancellation. With neither, it dismisses a sub-agent. */
  | { kind: 'threadMessage'; destination: string; report?: Payload<ChildReport>; task?: 'result' | 'cancel' }

export interface OutboxFields {
  id: string
  turn: number
  at: number
  replies: Payload<Reply[]>
  /** The next reply to send, and the next of the messages that carry it. */
  reply: number
  part: number
  /** The channel's ids of the messages sent so far that can be rated. */
  sentIds?: string[]
  /** The channel refused the next reply, so a text that says so is sent in its place. */
  refused?: true
}

export type OutboxState =
  | { status: 'queued' }
  | { status: 'retrying'; attempts: number; notBefore: number }
  | { status: 'undelivered'; reason: string }

export type OutboxEntry<Status = 'queued' | 'retrying'> = OutboxFields &
  OutboxKind &
  Extract<OutboxState, { status: Status }>
