import type { Tool as AiTool, FlexibleSchema, LanguageModel, ModelMessage } from 'ai'
import type { Address, InputBody, Quote, Source } from '../record/head'
import type { Message, StateTypes, User } from '../record/views'
import type { StorageV2 } from '../storage/contract'
import type { Attachment, AttachmentOptions, OutgoingFile } from './attachments'
import type { Duration } from './duration'
import type {
  AfterTurnContext,
  BeforeReplyContext,
  BeforeToolContext,
  BeforeTurnContext,
  Replies,
  ToolRuling,
  TurnSetup,
} from './hooks'
import type { ModelSettings } from './model/ports'
import type { AgentState, TurnContext } from './turn-context'

export type * from './hooks'
export type { Attachment, AttachmentOptions, OutgoingFile } from './attachments'
export type * from './turn-context'

export type Reminder = ({ at: Date } | { inSeconds: number }) & ({ prompt: string } | { text: string })

/** What `needsApproval` and the other approval options know: the turn, and what the AI SDK gives. */
export interface ApprovalContext extends TurnContext {
  toolCallId: string
  messages: ModelMessage[]
}

declare const inProgress: unique symbol
export interface InProgress {
  readonly [inProgress]: true
}

export interface StepContext {
  /** The same on every attempt at one act. */
  idempotencyKey: string
  /** Aborts at the timeout and, if the call is `readOnly`, when its turn is stopped. */
  abortSignal: AbortSignal
  /** Throw this if the effect may have happened, as after a 5xx. The call is then not repeated unasked. */
  outcomeUnknown(reason?: string): Error
}

export interface ToolContext<State = AgentState> extends TurnContext, StepContext {
  /** Hand this to an outside system, which completes the call with `POST /api/operations/{operationId}`. */
  operationId: string
  /** Those who approved this call, in order. Empty if it needed no approval. */
  approvedBy: User[]
  /** The files that people have sent in this conversation, those of the newest message first. */
  attachments: Attachment[]
  /** Sends a file after the turn's answer. It is stored in the commit that stores the tool's result. */
  attach(file: OutgoingFile): void
  state: Readonly<State>
  /** Merged into the state, in the commit that stores the tool's result. */
  setState(patch: Partial<State>): void
  /** Return this to leave the call open. It counts as overdue after `dueInSeconds`, a week by default. */
  inProgress(detail?: unknown, options?: { dueInSeconds?: number }): InProgress
  /** Starts a turn at a later time, with a `prompt` for the agent or a `text` for the user. Commits with the result. Gives its id. */
  schedule(reminder: Reminder): string
  /** Cancels one of the user's reminders or open requests in this thread, with the result. False if they have no such one. */
  cancel(id: string): boolean
  /**
   * The user's token for a Bot Service OAuth connection. Without one the call ends here, the user is asked to sign
   * in, and the tool then runs again from its start: ask for the token before any side effect.
   */
  getToken(connection: string): Promise<string>
  /** Adds a source to the turn's, and gives its number. Put that into the result, for the model to cite as `[1]`. */
  cite(source: Source): number
  /** A line that tells the user what is going on. Best effort, and not stored. */
  status(text: string): void
  toolCallId: string
  messages: ModelMessage[]
}

/** A value, or a function of the call that gives it. */
export type ForInput<Input, Value> = Value | ((input: Input, context: ApprovalContext) => Value | PromiseLike<Value>)

/** What Turnkeep adds to any tool: one of its own, of the AI SDK or of an MCP server. */
export interface ToolOptions<Input = unknown> {
  /** The name shown to people, on approval cards and in the console. */
  title?: string
  /** It changes nothing. It may run any number of times, is aborted by a stop, and is never `unknown`. */
  readOnly?: boolean
  /** `safe` is for an effect that honours `idempotencyKey`: if its answer is lost, it runs again under the same key. */
  replay?: 'never' | 'safe'
  /** Two identical calls in a row are two effects, as with rolling a die. */
  repeatable?: boolean
  /** Names the business act, such as `refund:A-1002`. Of this tool's calls with that key, in any thread, one takes effect. */
  onceKey?: (input: Input) => string
  /** 60 by default. */
  timeoutSeconds?: number
  /** Only `false` waives it. By default, true if `approvers`, `approvalThread`, `approvalsNeeded` or `selfApproval: false` is set. */
  needsApproval?: ForInput<Input, boolean>
  /** Ids or Entra object ids of those who decide, in place of the person who asked. */
  approvers?: ForInput<Input, readonly string[]>
  /** With `false`, the person who asked cannot approve, even if listed. */
  selfApproval?: boolean
  /** That many different people must approve. One denial ends it. */
  approvalsNeeded?: number
  /** The card goes to this group's or channel's thread. Its members decide, or those of them in `approvers`. */
  approvalThread?: ForInput<Input, string>
  /** A sentence at the top of the card. The exact arguments stay on it. */
  approvalSummary?: ForInput<Input, string>
  /** The fields of the input that an approver may change. The changed call is judged anew. */
  approvalEditable?: readonly string[]
  /** If the request is undecided after that time, these people are asked too. */
  approvalEscalation?: { after: Duration; to: ForInput<Input, readonly string[]> }
  /** A day by default, counted from the escalation if there is one. */
  approvalTimeoutSeconds?: number
}

export interface Tool<Input = unknown, State = AgentState> extends ToolOptions<Input> {
  description?: string
  inputSchema: FlexibleSchema<Input>
  execute(input: Input, context: ToolContext<State>): unknown
}

/** @internal A tool of ours, of the AI SDK or of a toolset, as the engine calls it. */
export interface RunnableTool extends Tool, Pick<AiTool<unknown, unknown>, 'toModelOutput'> {
  /** Which of a toolset's tools it is. The name that the model knows could come to mean another. */
  toolsetTool?: string
}

/** The tool's context, as far as it exists when a server is asked for its tools. A call has its `idempotencyKey`. */
export interface ToolsetContext extends TurnContext, Pick<ToolContext, 'state' | 'getToken'> {
  idempotencyKey?: string
}

/** Any tool option, for one of a toolset's tools. */
export interface ToolsetToolOptions extends ToolOptions<Record<string, unknown>> {
  description?: string
}

/** @internal What a server offers, by its names for its tools. */
export interface ToolList {
  tools: Map<string, RunnableTool>
  mended: string[]
  leftOut: { name: string; why: string }[]
}

/** @internal How old a list may be. */
export interface Freshness {
  now: number
  maxAgeMs: number
}

/** Tools that a server offers. `mcp()` makes one. */
export interface Toolset {
  /** By the server's name for a tool. `false` leaves it out. */
  readonly tools: Readonly<Record<string, ToolsetToolOptions | false>>
  /** @internal Without `freshness`, the server is asked now. */
  list(context: ToolsetContext, freshness?: Freshness): Promise<ToolList>
}

export interface StepOptions {
  /** It changes nothing, so it is run again after a crash, and is never `unknown`. */
  readOnly?: boolean
  replay?: 'never' | 'safe'
  /** 60 by default. */
  timeoutSeconds?: number
}

export interface Turn<State = AgentState> extends TurnContext {
  text: string
  /** For a command, the text after its name. */
  args: string
  /** What a card submitted. */
  value: unknown
  /** That of the `Action.Execute` that submitted it. */
  verb?: string
  /** The earlier messages that this one quotes. They are not in `text`. */
  quotes: Quote[]
  attachments: Attachment[]
  /** Change it or assign to it. It is saved when the turn finishes. */
  state: State
  /** Text, `{ text, suggestions }`, a file, an Adaptive Card or any activity. It is sent once the turn has finished. */
  reply(reply: string | OutgoingFile | object): void
  /** Runs a side effect under the protection that a tool has. Use a name once in a turn. The function must not change `state`. */
  step<T>(name: string, run: (context: StepContext) => T | PromiseLike<T>, options?: StepOptions): Promise<T>
  history(): Promise<Message[]>
  /** Empties the history when the turn finishes. The journal stays. */
  clearHistory(): void
}

export type Handler<State = AgentState> = (turn: Turn<State>) => unknown

/** @internal One run of a hosted bot's handlers. `state` is its conversation state, which commits with the turn. */
export interface HostedTurn extends Turn {
  body: InputBody
  address: Address | undefined
  /** Puts a message into the outbox. The id that it returns can be a `target`, in this turn or a later one. */
  send(activity: object, options?: { target?: string }): string
}

/** @internal A bot written for another SDK, which takes the place of commands and the model loop. */
export interface HostedBot {
  /** Called at start-up with a way to reach the app's clients, which the engine knows nothing of. */
  connect?(runtime: () => Promise<object>): void
  /** `result` goes to a caller who waits. `shared` describes writes outside the thread, if there are any. */
  run(turn: HostedTurn): Promise<{ result?: unknown; shared?: unknown }>
  /**
   * Makes those writes, after the turn's outcome is stored as prepared. It is called again with the same `id` after a
   * crash, perhaps by two workers at once, and must apply them once. `conflict` runs the turn again.
   */
  apply(shared: unknown, context: { id: string; storage: StorageV2 }): Promise<Applied>
}

/** @internal `unrecognised`: they are not there now, and it cannot be told whether an earlier call made them. */
export type Applied = 'applied' | 'conflict' | 'unrecognised'

/** Any `tool()`, whatever its input. */
export type AnyTool<State = AgentState> = Omit<Tool<never, State>, 'inputSchema'> & { inputSchema: FlexibleSchema }

/** A tool of the AI SDK, with any of Turnkeep's options beside its own. */
export type AiSdkTool<Input = never> = AiTool & Omit<ToolOptions<Input>, 'needsApproval'>

/** A tool that the model's provider defines, such as web search, whichever version of the AI SDK it was built on. */
export interface ProviderTool {
  type: 'provider'
  id: string
  args: Record<string, unknown>
}

/** To a thread or to a person's most recent chat: a `text` or an Adaptive `card` to send as it is, or a `prompt` for the agent. */
export type ScheduledMessage = ({ threadId: string } | { userId: string }) &
  ({ text: string } | { card: object; text?: string } | { prompt: string })

/** `reason` is an error code, such as `user_not_found`, `bot_uninstalled` or `inbox_full`. */
export type SendResult = { sent: true; threadId: string } | { sent: false; reason: string }

export interface ScheduleContext extends Pick<Turn, 'storage' | 'step'> {
  /** When this occurrence was due. It may be running late. */
  scheduledAt: Date
  /** Puts a message into a thread, once. Someone who cannot be reached is a result, and not an error. */
  send(message: ScheduledMessage): Promise<SendResult>
}

export interface Schedule {
  /** Minute, hour, day, month and weekday, as in `0 8 * * 1-5`. A sixth field, at the start, is the second. */
  cron: string
  /** An IANA name, such as `Europe/Oslo`. UTC by default. */
  timeZone?: string
  /** After a crash it runs again from its start, and skips the steps and sends that it has made. */
  run(context: ScheduleContext): unknown
}

/** Any `workflow()`, whatever its input. */
export type AnyWorkflow = AnyTool<never> & { version?: number; run(input: never, flow: never): unknown }

/** Any `defineAgent()`, whatever its state. */
export type SubAgent = Omit<Agent<never>, 'schedules' | 'workflows' | 'serve'>

export interface Agent<State = AgentState, Output = unknown> {
  /** Recorded with each turn, its ratings and its usage. By default, a hash of what `turnkeep build` made. */
  version?: string
  instructions?: string
  /** Any AI SDK language model. By default, the one that the settings name. */
  model?: Exclude<LanguageModel, string>
  /** Tried in order while the model is throttled or down. */
  fallbackModels?: Exclude<LanguageModel, string>[]
  /** The AI SDK's call settings, such as `temperature` and `providerOptions`. */
  settings?: ModelSettings
  tools?: Record<string, AnyTool<State> | AiSdkTool | ProviderTool>
  /** Each one's tools are named `<toolset>_<tool>`. */
  toolsets?: Record<string, Toolset>
  /** Makes the model's final answer JSON that fits this. One that does not is asked for again, twice at most. */
  output?: FlexibleSchema<Output>
  /** Runs before the model's first step in a turn, and again if the turn is resumed. If it throws, the turn fails. */
  beforeTurn?(context: BeforeTurnContext<State>): TurnSetup | void | PromiseLike<TurnSetup | void>
  /** Runs before any call starts, also a toolset's or a sub-agent's, and may run again. If it throws, the call does not run. */
  beforeTool?(context: BeforeToolContext): ToolRuling | void | PromiseLike<ToolRuling | void>
  /** Remembers short facts about each person, across their own chats. */
  memory?: boolean
  /** An IANA name, for people whose client names no zone. UTC by default. */
  timeZone?: string
  /** Gives what is sent and stored in place of the model's words, or nothing to keep them. Throws to withhold them. */
  beforeReply?(context: BeforeReplyContext<State, Output>): Replies | void | PromiseLike<Replies | void>
  /** Each is a tool of that name, which takes a `task` and does it in a thread of its own. At most 3 deep. */
  agents?: Record<string, SubAgent>
  /** Lets other agents hand this one tasks, at `/api/a2a` and `/api/mcp`. */
  serve?: readonly ('a2a' | 'mcp')[]
  /** What other agents know it by. */
  name?: string
  /** Tells a parent's model, or an agent that calls it, what it is for. */
  description?: string
  /** Of a sub-agent: how long its parent's turn waits, 60 by default. A later answer begins a turn of its own. */
  timeoutSeconds?: number
  schedules?: Record<string, Schedule>
  /** Programs can start any of these as a task. The model can start one that is also in `tools`. */
  workflows?: Record<string, AnyWorkflow>
  /** Runs in the queue worker, at least once for each finished turn, in order. If it throws, it is tried again. */
  afterTurn?(context: AfterTurnContext): unknown
  /** By first word, in any letter case. */
  commands?: Record<string, Handler<State>>
  /** Takes the place of the model loop. */
  onMessage?: Handler<State>
  /** The only classes that state may hold, each under a name that outlives refactoring. */
  types?: StateTypes
  /** Fetches the files that are sent in a chat, stores them with the thread and shows them to the model. */
  attachments?: boolean | AttachmentOptions
  /** Sent when the bot is installed. */
  welcome?: string
  /** With `interrupt`, a person's new message stops their own running turn, and the next turn answers both. */
  whenBusy?: 'queue' | 'interrupt'
  /** Input and output tokens, by day in UTC. Past one, a turn gets a plain message in place of the model. */
  budget?: { tokensPerUserPerDay?: number; tokensPerDay?: number }
  /** Settings that each deployment must give a value of its own, such as the address of a payments service. */
  requiredSettings?: readonly string[]
  /** Model steps in a turn. 25 by default. */
  maxSteps?: number
  /** The model's window. History is summarised as it nears this. */
  contextTokens?: number
  /** @internal */
  hosted?: HostedBot
}
