// The door is how a front end talks to the agent. It submits an input, and then watches, reads or cancels its turn,
// or settles what the turn waits for. Every one of those gives the same view of a turn.
import type { Decider, Decided as StoredDecision } from '../../protocol/calls/approvals'
import type { Outcome, Resolution } from '../../protocol/calls/resolutions'
import type { Submission as StoredSubmission } from '../../protocol/inputs/submission'
import type { FileRef, InputBody } from '../../record/head'
import type { Problems } from '../../record/shapes/form'
import type { Envelope, Message, StopCause, ToolExecution, Usage } from '../../record/views'
import type { Threads } from '../../threads/threads'
import type { Reply } from '../ports'

export type { Conversation, Quote } from '../../record/head'
export type { ExecutionStatus, Page, PageOptions, ThreadEvent, ThreadSummary, User } from '../../record/views'
export type { Decider, Envelope, Message, Outcome, ToolExecution }

export { MAX_REASON } from '../../protocol/calls/approvals'

/** Azure ends any request at 230 seconds, so no caller is kept waiting for longer than this. */
export const WAIT_MS = 200_000

/** What an input says. The model gets `messages`, if there are any, in place of `text`. */
export type Content = Omit<InputBody, 'messages'> & { messages?: Message[] }

export type Submission = Omit<StoredSubmission, 'body'> & { body: Content }

export interface SubmitOptions {
  /** The thread's work runs in this request for up to this long. With 0 the worker does all of it. */
  runForMs: number
  /**
   * By default `submit` resolves when this request's work is over. For a caller who `watches` the turn, it resolves as
   * soon as the input is stored. A caller who `waits` watches too, but takes the replies in place of the channel, and
   * its input is withdrawn if the turn has not begun within `runForMs`.
   */
  caller?: 'watches' | 'waits'
}

/** `input` is the key of the input that began the turn or, if no caller sent one, the number of the turn. */
export interface TurnRef {
  threadId: string
  input: string | number
}

export interface Receipt extends TurnRef {
  input: string
  duplicate: boolean
  /** Resolves when this request's own work on the thread is over, or its time is. It never rejects. */
  worked: Promise<unknown>
  /** For a caller who waits: when it stops waiting, and the first turn that can be its own. */
  waits?: { until: number; fromTurn: number }
}

interface TurnFields extends Pick<TurnRef, 'input'> {
  /** The text and the `meta` of the input's content. */
  text: string
  meta?: unknown
  /** The turn's journal so far. A later view of the turn only adds to it. */
  events: Envelope[]
  /** Empty until the turn has ended, and kept only in a web chat, or for an input with `meta` or a caller who waits. */
  replies: Reply[]
  /** Set from the moment of a stop, which may be some time before the turn ends. */
  stopped?: StopCause
}

interface OpenTurn extends TurnFields {
  status: 'queued' | 'running'
  /** A queued input has no turn number yet. */
  turn?: number
  /** Tells a person why the turn is held. */
  delay?: string
  /** All of the reply so far, if the turn is watched on the instance that runs it. A model's retry starts it again. */
  liveText?: string
  /** The title of the running tool or, on the instance that runs it, its last `context.status()`. */
  toolStatus?: string
}

export interface EndedTurn extends TurnFields {
  /** A turn is `incomplete` if the model's last answer ended at its limit of output tokens. */
  status: 'completed' | 'incomplete' | 'stopped' | 'failed'
  turn: number
  usage: Usage
  error?: { code: string; message: string; reference: string }
  /** What a hosted bot returned. */
  result?: unknown
}

export type Turn = OpenTurn | EndedTurn

export const hasEnded = (turn: Turn): turn is EndedTurn => turn.status !== 'queued' && turn.status !== 'running'

/** The last `limit` turns that have ended, among those whose number is lower than `before`. */
export interface TurnRange {
  limit: number
  before?: number
}

/** How far a thread has come. Nothing in it changes without its `revision`, and no turn before `openFrom` can change. */
export interface Position {
  revision: number
  openFrom: number
}

/** What a person does with a request. Only the first that ends it counts. */
export type PersonsAnswer = { executionId: string; by: Decider; runForMs?: number } &
  /** An operator may deny any request, but approve only one that names nobody else. */
  (
    | {
        kind: 'approval'
        approved: boolean
        /** The fields that the approver changes, as they were typed. */
        input?: Record<string, unknown>
        /** The revision of the card that they saw. */
        revision?: number
        reason?: string
      }
    | { kind: 'form'; value: Record<string, unknown> }
    | { kind: 'withdrawal' }
  )

/** What anyone in a conversation may settle. */
export type Answer =
  | PersonsAnswer
  /** Makes sure that the thread's work has a wake-up, and has a blocked thread try again. */
  | { kind: 'resume' }
  /** A person has agreed to take a file. The replies that bring it are sent once for each `uploadId`. */
  | { kind: 'upload'; uploadId: string; replies: Reply[] }

/** What only an operator may settle. */
export type Repair =
  /** Says what became of a call that is unknown or waiting, or has an unknown one run again. */
  | { kind: 'call'; executionId: string; resolution: Resolution }
  /** Has a held turn try again now, or runs a failed one again. */
  | { kind: 'turn'; turn: number }
  | { kind: 'undeliveredReply'; replyId: string; action: 'retry' | 'dismiss' }
  | { kind: 'failingAfterTurn' | 'unansweredTurn'; turn: number; action: 'retry' | 'dismiss' }

/** With `problems`, the values were refused, and the request is as it was. */
export type Decided = StoredDecision & { problems?: Problems }

export type Settled<What> = What extends { kind: PersonsAnswer['kind'] }
  ? Decided
  : What extends { kind: 'call' }
    ? ToolExecution
    : void

/**
 * A method that resolves has stored what it was given, with a wake-up behind it. A refusal is a `TurnkeepError`. Any
 * other error means that storage or the queue is unavailable.
 */
export interface Door {
  /** Gives an input to its thread. An input whose `id` the thread has seen is a duplicate, and has no second turn. */
  submit(submission: Submission, options: SubmitOptions): Promise<Receipt>

  /**
   * Gives the turn whenever it may have changed, wherever it runs, until it has ended or the signal aborts. A reader
   * that falls behind skips to the newest view. It throws `turn_still_running` when the time is up, and
   * `answer_expired` if the thread does not know the turn. The receipt of a caller who waits may also lead to
   * `turn_not_started`, which means that the input was withdrawn, and to `type_not_registered`.
   */
  watch(turn: TurnRef, signal?: AbortSignal): AsyncIterable<Turn>

  settle<What extends Answer>(threadId: string, what: What): Promise<Settled<What>>

  /**
   * Stops the turn of that input, which may still be queued, or else the running turn. It gives false if there is no
   * such turn under way. The turn ends once any tool that is not safe to repeat has returned.
   */
  cancel(threadId: string, options?: { input?: TurnRef['input']; by?: 'user' | 'operator' }): Promise<boolean>

  /** Gives undefined if the input is unknown, or was withdrawn, or its turn has left the journal. */
  read(turn: TurnRef): Promise<Turn | undefined>

  /** The oldest comes first. Without `before`, the running turn and the callers' queued inputs follow. */
  readTurns(threadId: string, range: TurnRange): Promise<Turn[]>

  /** It costs one read. */
  readPosition(threadId: string): Promise<Position>

  /** What a caller's input held, with its files. The number of its `turn`, if that is known, spares a search. */
  readContent(threadId: string, key: string, turn?: number): Promise<Pick<Content, 'text' | 'messages'> | undefined>

  /** A file among a turn's replies, in base64. Gives undefined once the file has left the journal. */
  readFile(threadId: string, file: FileRef): Promise<string | undefined>

  /** Call this before making a temporary thread, which must be erased even if its maker dies. */
  wakeLater(threadId: string): Promise<void>

  readonly threads: Pick<Threads, 'get' | 'branch' | 'execution'>
}

/** Watches a turn to its end. */
export async function endOf(turns: AsyncIterable<Turn>): Promise<EndedTurn> {
  for await (const turn of turns) if (hasEnded(turn)) return turn
  throw new Error('The turn was watched with a signal, which has aborted.')
}
