import type { JournalTurn, Rating, ThreadEvent } from '../views'
import type { StoredExecution } from './call'
import type { StoredCheckpoint, StoredFile, StoredMessage } from './checkpoint'
import type { Input, InputBody } from './input'
import type { Payload, SegmentLog } from './log'
import type { StoredProvenance, TurnResult } from './turn'

export type StoredEvent = ThreadEvent & { eventId?: string }

export interface OpenTurn {
  turn: number
  events: SegmentLog<StoredEvent>
}

export interface FinishedTurn {
  kind: 'turn'
  provenance?: StoredProvenance
  events: SegmentLog<StoredEvent>
  /** The key of its input, and what callers of that input need. */
  input?: string
  answer?: Payload<Partial<TurnResult> & { meta?: unknown }>
  /** Kept where the text of its first event is not all that the caller gave. */
  body?: Payload<InputBody>
  /** Those that have their places in the body's messages. */
  files?: StoredFile[]
  shown?: Payload<Pick<JournalTurn, 'attachments' | 'sources'>>
}

export type JournalRecord =
  | FinishedTurn
  | { kind: 'checkpoint'; checkpoint: StoredCheckpoint }
  /** Releases 1 and 2 stored another shape, so read it through `upgradeExecution`. */
  | { kind: 'execution'; execution: StoredExecution }
  | { kind: 'history'; edition: number; messages: SegmentLog<StoredMessage> }
  /** `ids` are the channel's, of the messages that can be rated. */
  | { kind: 'delivery'; attempts: number; reason?: string; ids?: string[] }
  | (Pick<Rating, 'reaction' | 'user'> & { kind: 'rating'; text?: Payload<string>; ratedAt: number; version?: string })
  /** What an operator can submit to run a failed turn again. */
  | { kind: 'failed'; input: Input }
  /** Its message, or one before it, was regenerated or edited in the turn `by`. */
  | { kind: 'replaced'; by: number }
  /** A file that the agent has sent. */
  | { kind: 'file'; id: string; file: StoredFile }
  | { kind: 'sent'; id: string; channelId: string }

/** The finished turns that `afterTurn` has yet to take. The other fields are about the first of them. */
export interface OwedTurns {
  first: number
  last: number
  since: number
  attempts: number
  /** Set while an attempt is under way. It lapses at `notBefore`. */
  claim?: string
  notBefore: number
  reason?: string
}
