import type { Decider } from '../protocol/calls/approvals'
import type { Outcome, Resolution } from '../protocol/calls/resolutions'
import type { Submission } from '../protocol/inputs/inbox'
import type { Address, Conversation, InputBody, Reply } from '../record/head'
import type { Envelope, Message, Rating, StopCause, ToolExecution, Usage } from '../record/views'
import type { CleanupReport } from '../threads/cleanup/cleanup'
import type { Threads } from '../threads/threads'
import { AppControls } from './controls/app-controls'
import type { WakeUp } from './ports'

export type { Decider, Outcome, Submission }

export interface Receipt {
  /** Ten URL-safe characters that name the input within its thread: `inputKey(id)` in record/names.ts. */
  key: string
  duplicate: boolean
}

export interface Answer {
  turn: number
  status: 'completed' | 'failed'
  error?: { code: string; message: string; reference: string }
  /** The model's last answer ended at its limit of output tokens. */
  cutOff?: true
  /** It was stopped, and its replies say only what became of its calls. */
  stopped?: StopCause
  replies: Reply[]
  /** What a hosted bot returned. */
  result?: unknown
  usage: Usage
  events: Envelope[]
}

/** `meta` is that of the input's body. `stopping` is set from a stop until the turn has ended. `delay` tells a person why it is held. */
export type InputProgress = { meta?: unknown; acceptedAt: string; stopping?: StopCause; delay?: string } & (
  | { status: 'queued' }
  | { status: 'running'; turn: number; events: Envelope[] }
  | { status: 'finished'; answer: Answer }
)

/** `liveText` is all of the reply's text so far, while the turn runs on this instance. */
export type LiveProgress = InputProgress & { liveText?: string }

/** `input` is its key or, where no caller sent it, the number of its turn. */
export type Exchange = InputProgress & { input: string | number; text: string }

export interface ExchangeRange {
  /** How many finished turns, counted from the last. */
  limit: number
  /** Only turns with a lower number. */
  before?: number
}

export type Given = Pick<InputBody, 'text'> & { messages?: Message[] }

export interface AskOptions {
  /** How long the caller can wait. The turn runs in this request for that long. */
  withinMs: number
  onAccepted?(receipt: Receipt): void
  /** Each of the turn's events, once and in order, wherever it runs. */
  onEvent?(envelope: Envelope): void
  /**
   * All of the reply's text so far, while the turn runs on this instance. After a model retry it may not extend the
   * text given before. The answer's text reply is the final word.
   */
  onText?(text: string): void
  /** The title of each tool as it starts and, while the turn runs on this instance, its `context.status()`. */
  onStatus?(text: string): void
}

/**
 * Every method that resolves has stored what it was given, with a wake-up behind it. Errors are `TurnkeepError`s;
 * any other error means that storage or the queue is unavailable.
 */
export interface Engine {
  /** Reads, export and erasure. */
  readonly threads: Threads

  /** Pause, disabled tools and usage. Whoever runs the engine calls `flush` every few seconds. */
  readonly controls: Pick<
    AppControls,
    'current' | 'get' | 'set' | 'usage' | 'usageByUser' | 'usageOf' | 'eraseUsageOf' | 'cleanUp' | 'flush'
  >

  /**
   * Accepts an input and runs the thread here until it is idle or `runForMs` have passed (0 leaves all to the worker).
   * Replies go to the thread's address. Throws `inbox_full`.
   */
  submit(submission: Submission, options: { runForMs: number } & Pick<AskOptions, 'onAccepted'>): Promise<Receipt>

  /**
   * Accepts an input and waits for its turn, whose replies are returned and not sent. A duplicate gets the stored
   * answer. Throws `turn_not_started` (it was withdrawn), `turn_still_running` (asking again gets the answer),
   * `answer_expired` (a duplicate whose turn has left the journal) and `type_not_registered`.
   */
  ask(submission: Submission, options: AskOptions): Promise<Answer>

  /** Where an input stands. Undefined if it is unknown, withdrawn or expired. */
  progress(threadId: string, key: string): Promise<InputProgress | undefined>

  /** The same, whenever it may have changed, until the signal. It outlasts a failure of storage. */
  followProgress(
    threadId: string,
    input: Exchange['input'],
    signal: AbortSignal,
  ): AsyncIterable<LiveProgress | undefined>

  /** The last turns that the journal keeps, oldest first. Without `before`, the running and waiting inputs follow. */
  exchanges(threadId: string, range: ExchangeRange): Promise<Exchange[]>

  /** What a caller's input held. Undefined where `progress` is. Its `turn`, if known, spares a search. */
  given(threadId: string, key: string, turn?: number): Promise<Given | undefined>

  /** Comes before a temporary thread is made, which must be erased even if its maker dies and is never repeated. */
  wakeLater(threadId: string): Promise<void>

  /**
   * Stops a turn: the one of that number, that of the input with that key (which may still be waiting), or else the
   * running one. False if it has finished, or there is none. It ends soon after: once a tool that is not safe to
   * repeat has returned. Throws `thread_not_found`.
   */
  stop(threadId: string, options?: { turn?: number; key?: string; by?: 'user' | 'operator' }): Promise<boolean>

  /**
   * Records a decision. With `runForMs` what follows starts here if it fits, and otherwise in the worker.
   * Only the first counts: later ones, and one that comes too late, get
   * `changed: false`. An operator may deny anything, but approve only what nobody else was asked to decide.
   * Throws `execution_not_found` and `not_an_approver`.
   */
  decide(
    threadId: string,
    executionId: string,
    approved: boolean,
    by: Decider,
    options?: { runForMs: number },
  ): Promise<{ changed: boolean; execution: ToolExecution }>

  /** Stores a rating of the answer that the channel knows by that id. False if none is known within that time. */
  rate(threadId: string, messageId: string, rating: Omit<Rating, 'time'>, withinMs: number): Promise<boolean>

  /** Completes a long operation, once. Throws `operation_not_found` and `execution_not_started`. */
  completeOperation(operationId: string, outcome: Outcome): Promise<{ changed: boolean; execution: ToolExecution }>

  /**
   * An operator settles an unknown or waiting execution, or has an unknown one run again.
   * Throws `execution_not_found` and `execution_not_resolvable`.
   */
  resolve(threadId: string, executionId: string, resolution: Resolution): Promise<ToolExecution>

  /** Runs the executions that wait for this user's sign-in. Harmless when repeated. Gives their number. */
  signedIn(threadId: string, userId: string, connection: string): Promise<number>

  /** Records the address, or that the bot was removed, without a turn. */
  updateAddress(threadId: string, conversation: Conversation, address: Address | 'uninstalled'): Promise<void>

  /** Puts an undelivered reply back into the outbox, or forgets it. Throws `reply_not_found`. */
  settleReply(threadId: string, replyId: string, action: 'retry' | 'dismiss'): Promise<void>

  /** Has `afterTurn` try the turn that it is held up at now, or pass over it. Throws `after_turn_not_found`. */
  settleAfterTurn(threadId: string, turn: number, action: 'retry' | 'dismiss'): Promise<void>

  /** Runs the input of a turn whose hold ran out again, or forgets it. Throws `unanswered_turn_not_found`. */
  settleUnanswered(threadId: string, turn: number, action: 'retry' | 'dismiss'): Promise<void>

  /** Has a blocked thread try again now: after its type is back, or its checkpoint was deleted. */
  resume(threadId: string): Promise<void>

  /** The queue trigger. If it throws, the message must be delivered again. */
  wake(message: WakeUp): Promise<void>

  /** The timer that runs each minute. */
  tick(options?: { signal?: AbortSignal }): Promise<void>

  /** The cleanup timer. Stops at the signal and goes on next time. */
  cleanup(options?: { signal?: AbortSignal; dryRun?: boolean }): Promise<CleanupReport>
}
