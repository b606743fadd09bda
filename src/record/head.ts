// The stored shapes of a thread. Times are milliseconds since 1970. docs/architecture.md describes the format.
import type { Decision, ExecutionStatus, InputKind, Message, ThreadEvent, Usage, User } from './views'

export const FORMAT = 1

/** A JSON value kept in place as text or, if large, in an item of its own. */
export type Payload<T = unknown> = ({ json: string } | { item: string }) & { readonly holds?: T }

/** `position` never falls along a log. */
export interface Entry<T> {
  position: number
  at: number
  turn?: number
  data: T
}

/** A segment holds entries at level 0, and links to segments above that. A tuple, as every head carries dozens. */
export type Link = [
  item: string,
  level: number,
  count: number,
  lastPosition: number,
  oldestAt: number,
  minTurn: number,
  maxTurn: number,
]

/** A list that grows without its holder growing: sealed segments, then the newest entries in place. */
export interface SegmentLog<T> {
  links: Link[]
  tail: Entry<T>[]
}

/** A message of plain text as it is, and any other as JSON text or, if it holds bytes or URLs, as the codec's. */
export type StoredMessage = Message | string

export type StoredEvent = ThreadEvent & { eventId?: string }

export interface StoredState {
  encoded: Payload<unknown>
  /** Tells an unchanged state without loading it. */
  hash: string
  types?: string[]
}

export interface StoredCheckpoint {
  id: string
  turn: number
  at: number
  state?: StoredState
  /** Its history is the messages of that edition, up to that position. */
  edition: number
  position: number
  /** That edition, if it has been replaced while this was the latest checkpoint. */
  replaced?: SegmentLog<StoredMessage>
}

export interface Conversation {
  channelId: string
  conversationId: string
  isGroup?: boolean
  /** The person whose own chat this is. */
  user?: User
}

/** Whatever JSON the channel needs to reach a conversation. It is in every write of the head: keep it small. */
export type Address = Record<string, unknown>

export interface InputBody {
  text: string
  value?: unknown
  attachments?: { contentType: string; name?: string; contentUrl?: string; content?: unknown }[]
  /** What the model gets in place of `text`, each from `packMessage` in codec.ts. */
  messages?: StoredMessage[]
  /** Added to the agent's instructions for this turn. */
  instructions?: string
  /** The whole activity, for a hosted bot. */
  activity?: Record<string, unknown>
  /** Its caller waits only for the result, so its replies go to the thread's address all the same. */
  sendsReplies?: boolean
  /** Laid over the thread's address for this turn's replies, such as the id of the message that they answer. */
  replyTo?: Address
  /** Kept with the turn for its caller. */
  meta?: unknown
}

export interface Input {
  key: string
  kind: InputKind
  at: number
  body: Payload<InputBody>
  user?: User
  /** Executions that the turn first runs, if they are pending, and reports. */
  executions?: string[]
  /** A late result's change to the state. */
  patch?: StoredState
  /** The handler runs again, on the steps of that earlier turn. */
  stepsOf?: number
  /** Set if a caller waits for the answer: the input is withdrawn if its turn has not begun by then. */
  deadline?: number
  traceparent?: string
}

export type Reply =
  | { kind: 'text'; text: string; stream?: unknown }
  | { kind: 'activity'; activity: object; id?: string; target?: string }
  | {
      kind: 'approval'
      threadId: string
      executionId: string
      toolName: string
      displayName?: string
      input: unknown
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
export interface Parcel {
  id: string
  turn: number
  at: number
  replies: Payload<Reply[]>
  /** The next reply to send, and the next of the messages that carry it. */
  reply: number
  part: number
  attempts: number
  notBefore?: number
  replyTo?: Address
  /** An approver's own chat, and the execution that they are asked about. */
  approver?: { threadId: string; executionId: string }
}

export type StoredOutcome = { result?: Payload; error?: string; status: 'completed' | 'failed' }

export interface StoredExecution {
  id: string
  /** Its place among the thread's executions. Times can tie, and clocks can differ. */
  ordinal: number
  turn: number
  toolName: string
  displayName?: string
  input: Payload
  status: ExecutionStatus
  result?: Payload
  /** A step's result, if JSON would not give it back whole. */
  typed?: StoredState
  error?: string
  /** Only one chosen by the store's caller. The engine's are derived from `id`. */
  operationId?: string
  requestedBy?: User
  approval?: {
    approvers?: string[]
    expiresAt: number
    /** Cards that have been, or may yet be, delivered to approvers. */
    cards?: number
    decision?: Decision
    decidedBy?: User
    decidedAt?: number
  }
  waiting?: { for: 'operation' | 'signIn'; connection?: string; dueAt: number; overdue?: boolean }
  resolvedBy?: 'operator' | 'operation' | 'lateResult'
  createdAt: number
  updatedAt: number
  startedAt?: number
  finishedAt?: number
  /** Present on the engine's own executions. It leaves those recorded through the store alone. */
  run?: {
    replay: 'never' | 'safe'
    timeoutMs: number
    attempts: number
    inputHash?: string
    /** The input is as the model sent it, because what the schema makes of it is not JSON. */
    unparsed?: boolean
    /** An operation's outcome that overtook the tool's own return. */
    early?: StoredOutcome
    /** The turn that was running when an operator last asked for it to run again. */
    retriedDuring?: number
    step?: {
      /** Its count in the turn, and its name. */
      key: string
      /** Rises with the time at which it first ended. */
      order?: number
      /** The handler's input, once the step is unknown. */
      input?: Pick<Input, 'kind' | 'body'>
      endedTurn?: boolean
    }
  }
}

/** A tool call that the model has not heard back from: an execution, or a refusal. */
export interface OpenCall {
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

export interface ActiveTurn {
  turn: number
  input: Input
  startedAt: number
  steps: number
  /** Takeovers since the turn last made progress. */
  stalls: number
  usage: Usage
  /** They join the history when the turn finishes. */
  messages: SegmentLog<StoredMessage>
  calls: OpenCall[]
  /** Cards to follow the turn's text, each for the thread's own conversation or for approvers' threads. */
  cards: { reply: Payload<Reply>; approvers?: { threadIds: string[]; executionId: string } }[]
  /** The state with its tools' changes. */
  state?: StoredState
  /** A hosted bot's outcome, while its writes outside the thread are made. */
  prepared?: { id: string; outcome: Payload<TurnResult & { shared: unknown }>; state?: StoredState }
}

export interface FinishedTurn {
  kind: 'turn'
  events: SegmentLog<StoredEvent>
  /** The key of its input, and what callers of that input need. */
  input?: string
  answer?: Payload<Partial<TurnResult> & { meta?: unknown; acceptedAt: number }>
}

export type JournalRecord =
  | FinishedTurn
  | { kind: 'checkpoint'; checkpoint: StoredCheckpoint }
  | { kind: 'execution'; execution: StoredExecution }
  | { kind: 'history'; edition: number; messages: SegmentLog<StoredMessage> }
  | { kind: 'delivery'; attempts: number; reason?: string }
  | { kind: 'sent'; id: string; channelId: string }

export interface Head {
  format: typeof FORMAT
  /** Counts commits. `commits` holds the ids of the last few, so that a writer can recognise its own. */
  revision: number
  commits: string
  /** Rises with each erasure, and names the folder of the thread's items. */
  generation: number
  erasedAt?: number
  createdAt: number
  activeAt: number
  conversation?: Conversation
  address?: Address
  uninstalled?: boolean

  /** The keys of the last inputs that began, run together. */
  recent: string
  accepted: number
  lastSubmitted?: string
  inbox: Input[]
  reminders: Input[]
  lease?: { token: string; until: number }
  active?: ActiveTurn
  blocked?: { missingTypes: string[]; since: number; retryAt: number; told?: boolean }
  outbox: Parcel[]
  undelivered: (Parcel & { reason: string })[]
  /** When wake-ups that are known to be in the queue are due. */
  wakeUps?: number[]
  /** The ordinal of the first input since the thread last had no work. */
  busySince?: number

  edition: number
  position: number
  history: SegmentLog<StoredMessage>
  checkpoint?: StoredCheckpoint
  /** Those that are unsettled, or that a turn has yet to report. */
  executions: StoredExecution[]
  /** How many executions it has ever had. */
  recorded: number

  lastTurn: number
  lastTurnFailed?: boolean
  /** Cleanup has removed turns up to this one. They stay finished. */
  expiredTurn?: number
  sequence: number
  open: { turn: number; events: SegmentLog<StoredEvent> }[]
  journal: SegmentLog<JournalRecord>

  /** The thread's place in the list by activity. */
  listedAt: number
  /** Nothing that thread retention covers is older than this. */
  oldestAt: number
  /** Items may have been left unlinked since then. */
  litteredAt?: number
  index: string[]
  owed?: { write: string[]; remove: string[] }
}

export function emptyLog<T>(): SegmentLog<T> {
  return { links: [], tail: [] }
}

export function emptyHead(now: number): Head {
  return {
    format: FORMAT,
    revision: 0,
    commits: '',
    generation: 0,
    createdAt: now,
    activeAt: now,
    recent: '',
    accepted: 0,
    inbox: [],
    reminders: [],
    outbox: [],
    undelivered: [],
    edition: 0,
    position: 0,
    history: emptyLog(),
    executions: [],
    recorded: 0,
    lastTurn: 0,
    sequence: 0,
    open: [],
    journal: emptyLog(),
    listedAt: now,
    oldestAt: now,
    index: [],
  }
}

/** Whether the thread has been written to, and not erased since. */
export function exists(head: Head): boolean {
  return head.revision > 0 && head.erasedAt === undefined
}
