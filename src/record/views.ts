// What callers see of a thread. Times are ISO 8601 text. The stored shapes are in head.ts.

export interface User {
  id: string
  name?: string
  aadObjectId?: string
  tenantId?: string
  /** An app that has called over A2A or MCP in its own name. It can approve nothing. */
  isCallingAgent?: true
}

/** A message in the AI SDK's `ModelMessage` shape. */
export interface Message {
  role: 'system' | 'user' | 'assistant' | 'tool'
  content: unknown
  providerOptions?: unknown
}

export interface Usage {
  inputTokens: number
  outputTokens: number
  /** The part of the input that the provider had cached. Absent if there was none. */
  cachedInputTokens?: number
  /** The part of the output that was reasoning. Absent if there was none. */
  reasoningTokens?: number
}

/** Something that has put text before the model which the asker did not write. */
export interface Origin {
  kind: 'tool' | 'source' | 'file' | 'operation' | 'person'
  /** The name of the tool, the source, the file or the person. Outsiders choose some of these, so it is data. */
  name: string
}

/** A model's answer that reached its limit of output tokens, or held neither text nor a tool call. */
export type StepEnding = 'cutOff' | 'empty'

export type ExecutionStatus =
  'awaitingApproval' | 'pending' | 'inFlight' | 'waiting' | 'completed' | 'failed' | 'denied' | 'unknown'

/**
 * What began a turn: a person's or caller's `message`, a `prompt` for the agent, a text to `say` as it is, news of an
 * `execution`, or another `activity` of the channel.
 */
export type InputKind = 'message' | 'prompt' | 'say' | 'execution' | 'activity'

export type ThreadEvent =
  | {
      type: 'input'
      kind: InputKind
      text: string
      user?: User
      waitedMs?: number
      files?: JournalAttachment[]
      /** It was stopped while it waited, so its turn did nothing. */
      skipped?: true
      /** The ids of the calls that may have acted in the turns that this one replaces. */
      earlierCalls?: string[]
    }
  | { type: 'text'; text: string }
  /** `model` is set if one of `fallbackModels` answered. */
  | { type: 'step'; durationMs: number; usage: Usage; ending?: StepEnding; model?: string }
  /** The turn begins to wait. */
  | { type: 'hold'; reason: 'model' | 'budget' }
  | { type: 'toolStart'; executionId: string; toolName: string }
  | { type: 'toolEnd'; executionId: string; toolName: string; status: ExecutionStatus }
  | { type: 'approval'; executionId: string; toolName: string; decision: 'requested' | Decision; user?: User }
  | { type: 'compaction'; replaced: number; kept: number; durationMs?: number }
  // On these two, `durationMs` is that of the model call that failed.
  | { type: 'retry'; cause: 'model' | 'takeover' | 'conflict'; attempt: number; detail?: string; durationMs?: number }
  /** `input` is what the model sent for a call that was refused. */
  | { type: 'error'; code: string; message: string; reference?: string; durationMs?: number; input?: string }
  | { type: 'turnEnd'; status: 'completed' | 'failed'; usage: Usage; stopped?: StopCause }

/** What stopped a turn: its user, an operator, or its user's next message. Such a turn's status is `completed`. */
export type StopCause = 'user' | 'operator' | 'interrupt'

export type Decision = 'approved' | 'denied' | 'expired'

export interface Envelope {
  id: string
  /** Rises by one with each event of the thread. */
  sequence: number
  turn: number
  time: string
  event: ThreadEvent
}

/** A turn's replies leave after it has finished, so their fate stands beside its events. */
export interface Delivery {
  status: 'delivered' | 'undelivered'
  time: string
  attempts: number
  reason?: string
}

/** A card, or the name of a file. */
export interface JournalAttachment {
  contentType: string
  name?: string
  url?: string
  card?: unknown
}

/** What one person thought of a turn's answer. */
export interface Rating {
  reaction: 'like' | 'dislike'
  text?: string
  user?: User
  time: string
}

export type Feedback = Rating & { threadId: string; turn: number; version?: string }

/** Where a turn's answer came from. A turn that the model had no part in has only its `version`. */
export interface Provenance {
  version?: string
  /** The model of the turn's last step. */
  model?: string
  /** The id of the agent's instructions and tools, which an export has among its `setups`. */
  setup?: string
  /** A hash of what `beforeTurn` and the caller added to the instructions. */
  addedInstructions?: string
  /** The titles of the sources that the model was given. */
  sources?: string[]
}

export interface JournalTurn {
  turn: number
  finished: boolean
  events: Envelope[]
  /** The turn that took its place, when a message was regenerated or edited. */
  replacedBy?: number
  deliveries?: Delivery[]
  feedback?: Rating[]
  provenance?: Provenance
  /** What its replies held beside text, and the sources that they cite by number. */
  attachments?: JournalAttachment[]
  sources?: { number: number; title: string; url?: string; text?: string }[]
}

/** What an approver changed in a call's input. A side is absent where the field was left out. */
export interface InputEdit {
  by: User
  time: string
  changes: { field: string; from?: unknown; to?: unknown }[]
}

export interface ToolExecution {
  id: string
  threadId: string
  turn: number
  toolName: string
  displayName?: string
  /** In a workflow's task, what the workflow asked for. */
  stepKind?: 'step' | 'sleep' | 'waitFor' | 'ask' | 'delegate' | 'send' | 'undo'
  input: unknown
  status: ExecutionStatus
  result?: unknown
  /** What the tool's `toModelOutput` gave the model in place of the result. */
  modelOutput?: unknown
  error?: string
  operationId?: string
  /** The thread of the sub-agent that it called, or of the task that it began. */
  childThreadId?: string
  waitingFor?: 'operation' | 'signIn'
  requestedBy?: User
  /** Oldest first. `input` is as the last one left it. */
  edits?: InputEdit[]
  approval?: {
    approvers?: string[]
    /** Those whom `approvalEscalation` has asked too. */
    deputies?: string[]
    /** It is a workflow's form, whose answer is its result. */
    isForm?: boolean
    /** The thread whose members decide. */
    threadId?: string
    summary?: string
    /** Absent if one approval is enough. */
    approvalsNeeded?: number
    /** Present, and false, if the person who asked cannot approve. */
    selfApproval?: boolean
    /** Those who have approved so far, in order. */
    approvedBy?: User[]
    expiresAt: string
    decision?: Decision
    /** Whose approval or denial ended the request. */
    decidedBy?: User
    decidedAt?: string
    /** What was said with a denial. */
    reason?: string
  }
  /** Who or what settled it from outside its turn. */
  resolvedBy?: 'operator' | 'operation' | 'lateResult'
  /** The operator who last resolved it, if they had signed in. */
  operator?: User
  createdAt: string
  updatedAt: string
  startedAt?: string
  finishedAt?: string
  dueAt?: string
}

export interface CheckpointInfo {
  /** The turn's number, or `turn.n` for state saved outside a turn. */
  id: string
  turn: number
  time: string
  /** The registered types that its state holds. */
  types: string[]
  /** True if this build does not register all of them. */
  blocked: boolean
  missingTypes: string[]
}

export interface Checkpoint<State = Record<string, unknown>> extends CheckpointInfo {
  state: State | undefined
  history: Message[]
}

/** How one class of the user's is kept in state. */
export interface StateType<T = never, Encoded = never> {
  is(value: unknown): boolean
  encode(value: T): unknown
  decode(encoded: Encoded): unknown
}

export type StateTypes = Record<string, StateType>

export interface Blockage {
  /** Where the types are that this build lacks. Empty if it has them all, and the thread has yet to try again. */
  heldBy: ('checkpoint' | 'turn' | 'lateResult')[]
  /** The turn that was interrupted. */
  turn?: number
  /** Those that would let the thread go on. `deletes` are checkpoints, newest first. */
  repairs: { discardChanges?: true; rollBack?: { deletes: string[]; to: string }; resetState?: true }
  /** Changes whenever the blockage does, or the state that a repair would give up. */
  fingerprint: string
}

export type Concern = { since: string } & (
  | { kind: 'unknownExecution' | 'waitingApproval' | 'overdueOperation'; execution: ToolExecution }
  | ({ kind: 'blockedCheckpoint'; checkpointId: string; missingTypes: string[] } & Blockage)
  | { kind: 'unansweredTurn'; turn: number; reason: 'model' | 'budget'; text: string }
  | { kind: 'stuckTask'; problem: string }
  | { kind: 'failingAfterTurn'; turn: number; attempts: number; reason: string }
  | {
      kind: 'undeliveredReply'
      replyId: string
      turn: number
      reason: string
      text: string
      attachments?: JournalAttachment[]
    }
)

export interface ThreadSummary {
  id: string
  channelId?: string
  conversationId?: string
  /** The person whose own chat this is. Groups and the HTTP API's threads have none. */
  user?: User
  /** A group's, if its channel has sent one. */
  title?: string
  isGroup: boolean
  /** The bot was removed from this conversation, so nothing is sent to it. */
  uninstalled: boolean
  createdAt: string
  lastActivityAt: string
  status: 'idle' | 'running' | 'waiting' | 'trouble'
  /** The number of the newest turn. */
  turns: number
  /** The sequence number of the newest event. */
  sequence: number
  waitingInputs: number
  /** Why its turn cannot run just now, and when it is tried again. */
  hold?: {
    reason: 'paused' | 'otherBuild' | 'unreadableValue' | 'missingTypes' | 'model' | 'budget' | 'stuckTask'
    since: string
    retryAt: string
  }
  /** In a sub-agent's thread: the call that began it, and the sub-agent's name. */
  parent?: { threadId: string; turn: number; executionId: string; agent: string }
  /** In a thread of the Responses API, the response to go on from. */
  lastResponseId?: string
}

export type TaskStatus = 'running' | 'waiting' | 'needsAttention' | 'completed' | 'failed' | 'cancelled'

/** A workflow that has been started or, with no `workflow`, the agent's own work on a prompt. */
export interface Task {
  /** It is also the id of the task's thread. */
  id: string
  workflow?: string
  version?: number
  status: TaskStatus
  /** A `thread` is a sub-agent or another task. `until` is absent if the wait has no timeout. */
  waitingFor: { kind: 'time' | 'event' | 'person' | 'signIn' | 'thread'; name: string; until?: string }[]
  result?: unknown
  /** Why it has failed or needs attention, and which undos have failed. */
  error?: string
  /** The status that it will have once what is under way has ended, and its steps have been undone. */
  ending?: 'failed' | 'cancelled'
  user?: User
  owner?: string
  startedAt: string
  endedAt?: string
}

export interface PageOptions {
  limit?: number
  cursor?: string
  /** Oldest first by default. */
  order?: 'asc' | 'desc'
}

export interface Page<T> {
  items: T[]
  cursor?: string
}
