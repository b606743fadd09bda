import type { Decision, User } from '../views'
import type { FormField } from './form'

/** Something that an answer may cite. */
export interface Source {
  title: string
  url?: string
  text?: string
}

/** A source that a text cites as `[number]`. Its `url` is a web page's, and its `text` an excerpt. */
export type Citation = Source & { number: number }

/** A copy of a request's card asks a form's people, reminds them, asks a deputy, or lets the asker withdraw. */
export type CopyPurpose = 'form' | 'reminder' | 'deputy' | 'asker'

export interface ApprovalReply {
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
  /** Set if it asks for a form, and not for an approval. */
  form?: { text: string; neverExpires?: boolean }
  /** The form's inputs, or the arguments that an approver may change. */
  fields?: FormField[]
  /** How often approvers have changed the input, and who did so last. An approval must name the revision that it saw. */
  revision?: number
  changedBy?: User
  /** The members of a group decide, and the asker may be among them. */
  isForGroup?: boolean
  purpose?: CopyPurpose
  /** Only in an edit of the card, once the request has ended. */
  outcome?: { decision: Decision | 'withdrawn' | 'answered'; by?: User[]; reason?: string }
}

/** Finds a file that the agent has sent, in the journal of the thread that made it. */
export interface FileRef {
  threadId: string
  turn: number
  id: string
}

export interface FileReply extends FileRef {
  kind: 'file'
  name: string
  contentType: string
  size: number
  /** Where the channel wants the file, once the person has agreed to take it. */
  upload?: unknown
}

/** What any reply may carry. */
interface ReplyFields {
  /** The channel's stream that it ends. */
  stream?: unknown
  /** What the person might say next. */
  suggestions?: string[]
  /** Whom the suggestions are for, or whom it `mentions`. */
  to?: User
  mentions?: true
  /** A call waits for what it asks, so it is sent even after Stop. */
  asks?: true
}

export type Reply = ReplyFields &
  (
    | { kind: 'text'; text: string; /** A model's answer. */ ai?: true; citations?: Citation[] }
    /** `replaces` is the channel's id of a card that was pressed. Unlike a `target`, it may be gone. */
    | { kind: 'activity'; activity: object; id?: string; target?: string; replaces?: string }
    | ApprovalReply
    | FileReply
  )

/** `id` and `target` are those of the reply that the message carries. */
export interface OutboundMessage {
  body: unknown
  id?: string
  target?: string
  /** Its id in the channel is needed later: an answer may be rated, and an approval's card is edited. */
  keepsId?: boolean
}

/** An approval's card where it was sent. Its `expiresAt` tells one request from a later one for the same call. */
export interface CardCopy {
  threadId: string
  messageId: string
  expiresAt: number
  purpose?: CopyPurpose
}
