import type { Decision, ExecutionStatus, InputEdit, ToolExecution, User } from '../views'
import type { StoredState } from './checkpoint'
import type { FormField } from './form'
import type { Input } from './input'
import type { Payload } from './log'
import type { CardCopy, FileReply } from './reply'
import type { ChildProgress } from './sub-agent'

/** What the engine's calls share with the executions that a program records through the public store. */
interface ExecutionFields {
  id: string
  /** Its place among the thread's executions. Times can tie, and clocks can differ. */
  ordinal: number
  turn: number
  toolName: string
  displayName?: string
  input: Payload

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
  /** They have been asked too, since nobody decided in time. */
  deputies?: string[]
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
  /** The call is a step that asks for a form, which is its input. An answer counts as its approval. */
  form?: true
  /** The fields that an approver may change, with their values. */
  editable?: Payload<FormField[]>
  /** If it is still open then, those in `to` are asked too. Without `to`, those who were asked are reminded. */
  followUp?: { at: number; to?: string[] }
  /** The ids of those who find it through `/api/requests`. */
  listedFor?: string[]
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
  /** Why it was denied, in the words of whoever did. */
  reason?: string
}

/** The claim that a call has on its `onceKey`, or may have. */
export interface OnceClaim {
  id: string
  callId: string
}

export interface RunPlan {
  /** Whether the call may run again: never, only under the same key, or freely because it changes nothing. */
  replay: 'never' | 'safe' | 'readOnly'
  timeoutMs: number
  attempts: number
  /** How often a workflow's step is tried again after an error. */
  retries?: number
}

interface CommonFields extends RunPlan, Pick<ExecutionFields, 'toolName' | 'displayName' | 'resolvedBy'> {
  requestedBy?: User
  /** The approval stays after the decision, as the record of who made it. */
  approval?: Approval
  /** What approvers have changed in the input, oldest first. An edit is `told` once the asker and the model know of it. */
  edits?: { edit: Payload<InputEdit>; told?: true }[]
  /** An attempt's end was never seen, so it may have had its effect. This stays set until the model is told the truth. */
  inDoubt?: true
  /** The call used one person's token among other people, so its result serves only the turn that reports it. */
  personal?: true
  /** The files of a result that came after its turn. They follow the answer of the turn that reports it. */
  attached?: FileReply[]
}

/** The model makes the calls of tools and of sub-agents. */
interface ModelCallFields {
  inputHash?: string
  /** Which of its turn's model steps made the call. */
  modelStep?: number
  /** The call repeats one that has taken effect, although the model was told so. */
  insisted?: true
  /** The call does not run beside another such call, because whether it needs approval may depend on that one's effect. */
  serial?: true
  /** The input is as the model sent it, because what the schema makes of it is not JSON. */
  unparsed?: boolean
  /** What a later build needs to check the input again, until the call has settled. */
  source?: Payload
}

interface ToolFields extends ModelCallFields {
  kind: 'tool'
  /** The tool states no timeout, so where it starts depends on how quick its last calls were. */
  untimed?: boolean
  /** The idempotency key, if that is an earlier call's id and not this one's own. */
  key?: string
  /** The hash of the call's `onceKey`, and how many edits the input had had when it gave that key. */
  once?: { id: string; claimed?: true; revision?: number }
  /** Which tool of which toolset the name stood for. */
  toolsetTool?: string
  /** The tool is a workflow, and the call has begun this task or is about to. */
  taskId?: string
  /** What that task left behind, if it did not complete. Nobody knows this of one that was erased before its end. */
  taskLeft?: 'nothing' | 'effects' | 'unknown'
}

/** A handler makes a step with `turn.step()`. */
interface StepFields {
  kind: 'step'
  /** The handler's next run finds the step by this. */
  stepKey: string
  /** This rises with the time at which the step first ended. */
  order?: number
  /** An unknown step keeps its handler's input, so that the handler can run again once the step is resolved. */
  handlerInput?: Pick<Input, 'kind' | 'body'>
  /** The handler's turn failed because this step was unknown. */
  endedTurn?: boolean
  /** A workflow's step had an `undo` when it began. */
  undoable?: true
}

/** A sub-agent that a workflow delegates to is found again, and ordered, as a step is. */
type ChildFields = { kind: 'child' } & ModelCallFields & ChildProgress & Partial<Pick<StepFields, 'stepKey' | 'order'>>

/** A call before it is stored, when it has no id and no status yet. */
export type CallPlan<Kind = 'tool' | 'child'> = CommonFields &
  Extract<ToolFields | StepFields | ChildFields, { kind: Kind }>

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

/** What a `waiting` call waits for: an outcome or event from outside, another thread, a sign-in or a time. */
export type CallWait = {
  /** A task, and a task's event, may be waited for without end. */
  deadline?: number
  /** The deadline has passed. An outcome may still come, so the wait goes on and an operator is told. */
  overdue?: boolean
} & ({ on: 'event' | 'thread' | 'time' } | { on: 'signIn'; connection: string })

/** Anything that a thread waits for. Its `id` is that of the call or the reminder. protocol/waits.ts settles it. */
export type Wait = { id: string; /** When more cards are sent for it. */ followUpAt?: number } & (
  CallWait | { on: 'person' | 'time'; deadline?: number; overdue?: undefined }
)

export type CallState =
  | { status: 'awaitingApproval'; approval: Approval }
  | {
      status: 'pending'
      /** The turn that was running when an operator asked for the call to run again. */
      retriedDuring?: number
      /** When the call passed the gate, if it was then handed over to a worker. */
      clearedAt?: number
    }
  /** `early` is an outcome from outside that overtook the tool's own return. */
  | { status: 'inFlight'; early?: StoredOutcome | { status: 'unknown'; error: string } }
  | { status: 'waiting'; waiting: CallWait; result?: Payload; error?: string }
  | { status: 'unknown'; error?: string }
  | ((StoredOutcome | { status: 'denied' }) & { finishedAt: number })

/** A piece of work that the engine runs and records. Only protocol/moves.ts changes its status. */
export type Call<Status = ExecutionStatus, Kind = 'tool' | 'step' | 'child'> = ExecutionFields &
  CallPlan<Kind> &
  Extract<CallState, { status: Status }>

export type ChildCall = Call<ExecutionStatus, 'child'>
export type ModelCall = Call<ExecutionStatus, 'tool' | 'child'>

/** A program records this through the public store, and gives it any status. The engine never runs it. */
export interface ExternalExecution extends ExecutionFields {
  kind: 'external'
  status: ExecutionStatus
  /** The program chooses this. A call's operation id is derived from its `id`. */
  operationId?: string
  result?: Payload
  error?: string
  finishedAt?: number
}

export type StoredExecution = Call | ExternalExecution
