import type { ModelMessage } from 'ai'
import { TurnkeepError } from '../../errors'
import type { Usage } from '../../record/views'
import type { Agent } from '../agent'

export interface ModelRequest {
  instructions: string | undefined
  messages: ModelMessage[]
  tools: NonNullable<Agent['tools']>
  signal: AbortSignal
  /** Called for every chunk; `delta` is empty for those that hold no text. */
  onChunk(delta: string): void
}

export interface ModelAnswer {
  /** The assistant's message, tool calls included. Absent if it said nothing. */
  message: ModelMessage | undefined
  text: string
  calls: { callId: string; toolName: string; input: unknown; malformed?: boolean }[]
  /** The features that the provider warned about. */
  warnings?: string[]
  usage: Usage
}

/** One attempt at one model step. Throws a `ModelError` for whatever is not a whole answer. */
export type ModelCall = (request: ModelRequest) => Promise<ModelAnswer>

export class ModelError extends TurnkeepError {
  override name = 'ModelError'

  constructor(
    readonly kind: 'unavailable' | 'filtered' | 'overflow' | 'refused',
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(`model_${kind}`, message)
  }
}
