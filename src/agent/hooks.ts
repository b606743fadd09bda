// What an agent's hooks get and give.
import type { ModelMessage } from 'ai'
import type { Quote, Source } from '../record/head'
import type { Envelope, InputKind, Origin, Usage } from '../record/views'
import type { Attachment } from './attachments'
import type { Model, ModelSettings } from './model/ports'
import type { AgentState, TurnContext } from './turn-context'

export interface BeforeTurnContext<State = AgentState> extends TurnContext {
  /** `execution` when the turn brings news of an earlier call, or runs one that has been approved. */
  kind: InputKind
  /** With `whenBusy: 'interrupt'`, also the messages whose turns this one stopped, a line each. */
  text: string
  quotes: Quote[]
  /** What a card submitted, and the `verb` of its `Action.Execute`. */
  value: unknown
  verb?: string
  attachments: Attachment[]
  state: Readonly<State>
  /** Aborts after a minute, or when the turn is stopped. */
  abortSignal: AbortSignal
}

/** All of it holds for this turn only. */
export interface TurnSetup {
  /** Added to the agent's. */
  instructions?: string
  /** Given to the model after the history, and not kept. */
  context?: string
  /** Numbered for the model, which cites them as `[1]`. */
  sources?: readonly Source[]
  /** No other tool is offered, or can run. A toolset's name stands for all of its tools. */
  activeTools?: readonly string[]
  model?: Model
  /** Laid over the agent's. */
  settings?: ModelSettings
  /** Ends the turn without the model. */
  reply?: Replies
}

/** Text, an Adaptive Card or any activity, or a list of those. */
export type Replies = string | object | readonly (string | object)[]

export interface BeforeReplyContext<State = AgentState, Output = unknown> extends TurnContext {
  text: string
  /** The answer as the agent's `output` parsed it. Undefined without that schema, and unless `final`. */
  output: Output | undefined
  /** False for words before a tool call, a summary of the history, and the words of a sub-agent with no such hook. */
  final: boolean
  state: Readonly<State>
  /** Aborts after a minute, or when the turn is stopped. */
  abortSignal: AbortSignal
}

export interface BeforeToolContext extends TurnContext {
  toolName: string
  /** As an approval's card would show it. */
  input: unknown
  readOnly: boolean
  /** What has put text before the model, in this conversation, that the person who asks did not write. */
  origins: Origin[]
  toolCallId: string
  messages: ModelMessage[]
}

/** With `ask` the call needs approval. The model is told the reason for a `deny`. */
export type ToolRuling = 'ask' | { deny: string }

export interface AfterTurnContext extends TurnContext {
  /** With `threadId`, it tells a repeat. */
  turn: number
  events: Envelope[]
  usage: Usage
  /** Aborts after a minute. */
  abortSignal: AbortSignal
}
