import type { FlexibleSchema, LanguageModel, LanguageModelCallOptions, ModelMessage, TelemetryOptions } from 'ai'
import { TurnkeepError } from '../../errors'
import type { LargeNumber } from '../../exact-json'
import type { Usage } from '../../record/views'

/** The AI SDK's call settings. */
export interface ModelSettings extends LanguageModelCallOptions {
  providerOptions?: ModelMessage['providerOptions']
  headers?: Record<string, string | undefined>
  /** For the AI SDK's telemetry. Unlike there, `recordInputs` and `recordOutputs` are off by default. */
  telemetry?: TelemetryOptions
}

export type Model = Exclude<LanguageModel, string>

export interface Question {
  /** In place of the agent's, or the one that the settings name. */
  model?: Model
  /** Set if `model` is one of the agent's `fallbackModels`: its place among them, from 1. */
  fallback?: number
  settings?: ModelSettings
  /** Asks for an answer in JSON that fits this. Whether it does is for the caller to check. */
  output?: FlexibleSchema
  instructions: string | undefined
  messages: ModelMessage[]
  /** A note of the date and the time. It goes before the last user message, so the history before it stays cached. */
  time?: string
  tools: Record<string, { inputSchema: FlexibleSchema; toolsetTool?: string }>
}

/** All of a question but its messages. */
export type Asking = Omit<Question, 'messages'>

export interface ModelRequest extends Question {
  signal: AbortSignal
  /** Called for every chunk; `delta` is empty for those that hold no text. */
  onChunk(delta: string): void
}

export interface ModelAnswer {
  /** The assistant's message, tool calls included. Absent if it has neither words nor calls. */
  message: ModelMessage | undefined
  text: string
  /** The calls that are ours to run. `large` is an argument that could not be passed on as the number it is. */
  calls: { callId: string; toolName: string; input: unknown; malformed?: boolean; large?: LargeNumber }[]
  /** It ended at the limit of output tokens. */
  cutOff?: boolean
  /** The provider ran tools of its own, so `usage` counts more than the prompt. */
  ranProviderTools?: boolean
  /** The features that the provider warned about. */
  warnings?: string[]
  /** The servers' tools whose schemas the model's service has just refused. It answered without them. */
  refusedTools?: string[]
  modelId?: string
  usage: Usage
}

/** One attempt at one model step. Throws a `ModelError` if the model did not end its answer. */
export type CallModel = (request: ModelRequest) => Promise<ModelAnswer>

export class ModelError extends TurnkeepError {
  override name = 'ModelError'
  /** Another prompt might fare better, though the server did not say so. */
  promptInDoubt = false
  /** How long the call took, until an event has recorded that. */
  durationMs?: number
  /** Set once the turn's journal has the call. */
  isJournaled = false

  constructor(
    readonly kind: 'unavailable' | 'filtered' | 'overflow' | 'unsupported_file' | 'refused',
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(`model_${kind}`, message)
  }

  /** The HTTP status, if a server has answered. */
  get status(): number | undefined {
    return (this.cause as { statusCode?: number } | undefined)?.statusCode
  }
}
