import type { Provenance, Usage } from '../views'
import type { StoredMessage, StoredState } from './checkpoint'
import type { Input } from './input'
import type { Payload, SegmentLog } from './log'
import type { Reply, Source } from './reply'

/** The model has asked for this and has not heard back. It names a stored call, or holds a refusal. */
export interface CallToReport {
  toolName: string
  /** Absent when an earlier turn's execution is reported. */
  callId?: string
  executionId?: string
  refusal?: string
}

/** What a finished turn commits. */
export interface TurnResult {
  replies: Reply[]
  result?: unknown
}

export type StoredProvenance = Omit<Provenance, 'sources'> & { sources?: Payload<string[]> }

export interface TurnFields {
  turn: number
  input: Input
  startedAt: number
  modelSteps: number
  /** How often a hosted bot has had to run again, because another thread changed what they share. */
  conflicts?: number
  /** Takeovers since the turn last made progress. */
  stalls: number
  /** The ids of the calls that the model has been told not to repeat. */
  warnedOf?: string[]
  /** A delegated task stays in its conversation's index from the turn's first effect to its end. */
  isListed?: true
  usage: Usage
  /** As of the last model step. */
  provenance?: StoredProvenance
  /** They join the history when the turn finishes. */
  messages: SegmentLog<StoredMessage>
  /** What this turn's own prompts hold in place of the message at that index, because it has a personal result. */
  personal?: { index: number; message: Payload<StoredMessage> }[]
  /** Cards to follow the turn's text, each for the thread's own conversation or for approvers' threads. */
  cards: {
    reply: Payload<Reply>
    approvers?: { threadIds: string[]; executionId: string }
    /** It tells of something that has happened, so it is sent even if the turn is stopped. */
    stands?: true
  }[]
  /** What its answer may cite, numbered from 1. */
  sources?: { count: number; list: Payload<Source[]> }
  /** The channel's open stream. It is `lost` once a worker has died, which may have sent more than it stored. */
  stream?: { state: unknown; lost?: true }
  /** The state with the changes of its earlier calls. */
  state?: StoredState
}

export type TurnState =
  /** It is for the model, a handler or a hosted bot to say what comes next. */
  | { status: 'thinking' }
  /** Calls run, or wait to be reported. Their `patches` are laid over the state together, when the last has ended. */
  | { status: 'calling'; calls: CallToReport[]; patches: { patch: StoredState; executionId?: string }[] }
  /** A hosted bot's outcome, while its writes outside the thread are made. */
  | {
      status: 'prepared'
      prepared: { id: string; outcome: Payload<TurnResult & { shared: unknown }>; state?: StoredState }
    }

export type ActiveTurn<Status = TurnState['status']> = TurnFields & Extract<TurnState, { status: Status }>
