// The parts of the HTTP API's answers that the console reads.

export interface Person {
  id: string
  name?: string
}

export interface Tokens {
  inputTokens: number
  outputTokens: number
}

export interface Thread {
  id: string
  channelId?: string
  conversationId?: string
  user?: Person
  title?: string
  isGroup: boolean
  uninstalled: boolean
  lastActivityAt: string
  status: 'idle' | 'running' | 'waiting' | 'trouble'
  turns: number
  sequence: number
  waitingInputs: number
  lastResponseId?: string
  parent?: { threadId: string; turn: number; agent: string }
}

export interface ThreadDetail extends Thread {
  concerns: Concern[]
}

export interface Execution {
  id: string
  toolName: string
  displayName?: string
  status: 'awaitingApproval' | 'pending' | 'inFlight' | 'waiting' | 'completed' | 'failed' | 'denied' | 'unknown'
  turn: number
  input: unknown
  result?: unknown
  error?: string
  operationId?: string
  requestedBy?: Person
  approval?: {
    approvers?: string[]
    threadId?: string
    summary?: string
    selfApproval?: boolean
    approvalsNeeded?: number
    approvedBy?: Person[]
    expiresAt: string
    decision?: string
    decidedBy?: Person
  }
  childThreadId?: string
  resolvedBy?: string
}

export interface Blockage {
  kind: 'blockedCheckpoint'
  checkpointId: string
  missingTypes: string[]
  heldBy: ('checkpoint' | 'turn' | 'lateResult')[]
  turn?: number
  repairs: { discardChanges?: true; rollBack?: { deletes: string[]; to: string }; resetState?: true }
}

export interface Attachment {
  contentType: string
  name?: string
  url?: string
  card?: unknown
}

export interface Source {
  number: number
  title: string
  url?: string
  text?: string
}

export type Concern = { since: string } & (
  | { kind: 'unknownExecution' | 'waitingApproval' | 'overdueOperation'; execution: Execution }
  | Blockage
  | {
      kind: 'undeliveredReply'
      replyId: string
      turn: number
      reason: string
      text: string
      attachments?: Attachment[]
    }
  | { kind: 'failingAfterTurn'; turn: number; attempts: number; reason: string }
)

export interface Attention {
  thread: Thread
  concerns: Concern[]
}

type OfExecution = { executionId: string; toolName: string }

export type JournalEvent =
  | {
      type: 'input'
      kind: string
      text: string
      user?: Person
      waitedMs?: number
      files?: Attachment[]
      skipped?: true
    }
  | { type: 'text'; text: string }
  | { type: 'step'; durationMs: number; usage: Tokens; ending?: 'cutOff' | 'empty' }
  | ({ type: 'toolStart' } & OfExecution)
  | ({ type: 'toolEnd'; status: Execution['status'] } & OfExecution)
  | ({ type: 'approval'; decision: string; user?: Person } & OfExecution)
  | { type: 'compaction'; replaced: number; durationMs?: number }
  | { type: 'retry'; cause: 'model' | 'takeover' | 'conflict'; attempt: number; detail?: string; durationMs?: number }
  | { type: 'error'; code: string; message: string; reference?: string; durationMs?: number }
  | { type: 'turnEnd'; status: 'completed' | 'failed'; usage: Tokens; stopped?: 'user' | 'operator' | 'interrupt' }

export interface Entry {
  sequence: number
  turn: number
  time: string
  event: JournalEvent
}

export interface Turn {
  turn: number
  finished: boolean
  events: Entry[]
  attachments?: Attachment[]
  sources?: Source[]
  deliveries?: { status: 'delivered' | 'undelivered'; time: string; attempts: number; reason?: string }[]
}

export interface Checkpoint {
  id: string
  time: string
  blocked: boolean
  missingTypes: string[]
  state: unknown
}

export interface HistoryMessage {
  position: number
  role: string
  time: string
  content: unknown
}

export interface Rating {
  threadId: string
  turn: number
  reaction: string
  text?: string
  user?: Person
  time?: string
}

export interface Controls {
  paused: boolean
  disabledTools: string[]
  unknownTools?: string[]
}

export interface UsageRow extends Tokens {
  key: string
  turns: number
  cachedInputTokens: number
}

export interface Page<T> {
  items: T[]
  cursor?: string
}
