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
  isGroup: boolean
  uninstalled: boolean
  lastActivityAt: string
  status: 'idle' | 'running' | 'waiting' | 'trouble'
  turns: number
  sequence: number
  waitingInputs: number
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
  approval?: { approvers?: string[]; threadId?: string; expiresAt: string; decision?: string; decidedBy?: Person }
  resolvedBy?: string
}

export type Concern = { since: string } & (
  | { kind: 'unknownExecution' | 'waitingApproval' | 'overdueOperation'; execution: Execution }
  | { kind: 'blockedCheckpoint'; checkpointId: string; missingTypes: string[] }
  | { kind: 'undeliveredReply'; replyId: string; turn: number; reason: string }
)

export interface Attention {
  thread: Thread
  concerns: Concern[]
}

type OfExecution = { executionId: string; toolName: string }

export type JournalEvent =
  | { type: 'input'; kind: string; text: string; user?: Person; waitedMs?: number }
  | { type: 'text'; text: string }
  | { type: 'step'; durationMs: number; usage: Tokens }
  | ({ type: 'toolStart' } & OfExecution)
  | ({ type: 'toolEnd'; status: Execution['status'] } & OfExecution)
  | ({ type: 'approval'; decision: string; user?: Person } & OfExecution)
  | { type: 'compaction'; replaced: number }
  | { type: 'retry'; cause: 'model' | 'takeover' | 'conflict'; attempt: number; detail?: string }
  | { type: 'error'; code: string; message: string; reference?: string }
  | { type: 'turnEnd'; status: 'completed' | 'failed'; usage: Tokens }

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

export interface Page<T> {
  items: T[]
  cursor?: string
}
