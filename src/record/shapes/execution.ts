import type { Decision, ExecutionStatus, ToolExecution, User } from '../views'
import type { StoredState } from './checkpoint'
import type { Input } from './input'
import type { ChildCall } from './kin'
import type { Payload } from './log'
import type { CardCopy } from './reply'

export interface ExecutionFields {
  id: string
  /** Its place among the thread's executions. Times can tie, and clocks can differ. */
  ordinal: number
  turn: number
  toolName: string
  displayName?: string
  input: Payload
  requestedBy?: User
  /** It stays after the decision, as the record of who made it. */
  approval?: Approval
  resolvedBy?: ToolExecution['resolvedBy']
  operator?: User
  createdAt: number
  updatedAt: number
  startedAt?: number
}

/** Who must approve. With none of these, the person who asked. */
export interface ApprovalTerms {
  approvers?: string[]
  /** Its members decide, or those of them in `approvers`. */
  thread?: string
  /** How many different people, if not one. */
  needed?: number
  selfApproval?: false
}

/** One person's approval. */
export interface Consent {
  user: User
  /** Other ids under which they have clicked. */
  aliases?: string[]
  /** The thread that they were shown to be a member of. */
  thread?: string
  byOperator?: true
  /** It no longer counts, because a later build asks other people. */
  lapsed?: true
}

export interface Approval extends ApprovalTerms {
  summary?: string
  repeatsUnknown?: true
  expiresAt: number
  /** When this many more cards have been lost, too few approvers are left. */
  cards?: number
  given?: Consent[]
  /** The cards to edit when it ends. */
  copies?: CardCopy[]
  decision?: Decision
  decidedBy?: User
  decidedAt?: number
}

/** A tool may have acted already. With no `tool`, any may have. */
export interface Doubt {
  tool?: string
  /** The hash of the act's `onceKey`. */
  once?: string
  /** It is not forgotten when the next message begins. */
  lasting?: true
}

/** The claim that a call has on its `onceKey`, or may have. */
export interface OnceClaim {
  id: string
  callId: string
}

/** How the engine runs an execution. */
export interface RunPlan {
  /** Whether it may run again: never, only under the same key, or freely because it changes nothing. */
  replay: 'never' | 'safe' | 'readOnly'
  timeoutMs: number
  /** The tool states no timeout, so where it starts depends on how quick its last calls were. */
  untimed?: boolean
  attempts: number
  /** An attempt's end was never seen, so it may have had its effect. It stays set until the model is told the truth. */
  inDoubt?: true
  /** Its idempotency key, if that is an earlier call's id and not its own. */
  key?: string
  inputHash?: string
  /** Which of its turn's model steps made it. */
  modelStep?: number
  /** It repeats a call that has taken effect, although the model was told so. */
  insisted?: true
  /** It does not run beside another such call, because whether it needs approval may depend on that one's effect. */
  serial?: true
  /** The hash of its `onceKey`. */
  once?: { id: string; claimed?: true }
  /** The input is as the model sent it, because what the schema makes of it is not JSON. */
  unparsed?: boolean
  /** What a later build needs to check the input again, until the call has settled. */
  source?: Payload
  /** Which tool of which toolset its name stood for. */
  toolsetTool?: string
  /** It used one person's token among other people, so its result serves only the turn that reports it. */
  personal?: true
  /** Set if it calls a sub-agent. */
  child?: ChildCall
  /** Set if it is a handler's `turn.step()`, and not a tool's call. */
  step?: {
    /** What the handler's next run finds it by. */
    key: string
    /** Rises with the time at which it first ended. */
    order?: number
    /** The handler's input, once the step is unknown. */
    input?: Pick<Input, 'kind' | 'body'>
    endedTurn?: boolean
  }
}

export type StoredOutcome =
  | {
      status: 'completed'
      result?: Payload
      /** A step's result, if JSON would not give it back whole. */
      typed?: StoredState
      /** What the tool's `toModelOutput` made of the result. */
      modelOutput?: Payload
      /** What could not be saved. */
      error?: string
    }
  | {
      status: 'failed'
      error: string
      /** What a step threw. */
      thrown?: StoredState
    }

export type Wait =
  { for: 'operation'; dueAt: number; overdue?: boolean } | { for: 'signIn'; connection: string; dueAt: number }

export type ExecutionState =
  | { status: 'awaitingApproval'; approval: Approval }
  /** `retriedDuring` is the turn that was running when an operator asked for it to run again. */
  | { status: 'pending'; retriedDuring?: number }
  /** `early` is an operation's outcome that overtook the tool's own return. */
  | { status: 'inFlight'; early?: StoredOutcome }
  | { status: 'waiting'; waiting: Wait; result?: Payload; error?: string }
  | { status: 'unknown'; error?: string }
  | ((StoredOutcome | { status: 'denied' }) & { finishedAt: number })

/** One that the engine runs. Only protocol/moves.ts changes its status. */
export type Execution<Status = ExecutionStatus> = ExecutionFields & { run: RunPlan } & Extract<
    ExecutionState,
    { status: Status }
  >

/** One that was recorded through the public store, whose caller gives it any status and any fields. */
export interface RecordedExecution extends ExecutionFields {
  run?: undefined
  status: ExecutionStatus
  /** Chosen by the caller. The engine's are derived from `id`. */
  operationId?: string
  result?: Payload
  error?: string
  finishedAt?: number
}

export type StoredExecution = Execution | RecordedExecution
