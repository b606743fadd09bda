import type { Agent } from '../agent/agent'
import type { Model, ModelCall } from '../agent/model/ports'
import { TurnkeepError } from '../errors'
import type { Refusal } from '../protocol/outbox'
import type { Address, OutboundMessage, Reply } from '../record/head'
import type { Clock, Ids } from '../record/ports'
import type { User } from '../record/views'
import type { StorageV2 } from '../storage/contract'

/** Opaque to the queue: store it as JSON and hand it to `engine.wake`. */
export interface WakeUp {
  threadId: string
  /** When it was due. */
  at?: number
  /** The ordinal of the input that it was sent for. */
  input?: number
}

export interface WakeQueue {
  /** The delay is whole seconds, under seven days. The message must never expire. */
  send(message: WakeUp, delaySeconds: number): Promise<void>
}

/** Fields hold ids, names and counts: never message text or secrets. */
export type Log = (level: 'info' | 'warn' | 'error', event: string, fields?: Record<string, unknown>) => void

/** How a channel refuses a message. Any other error counts as `retry`. */
export class DeliveryError extends TurnkeepError implements Refusal {
  override name = 'DeliveryError'

  constructor(
    readonly kind: Refusal['kind'],
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super('delivery_failed', message)
  }
}

/** A typing indicator or streamed text while a turn runs. Best effort: no method throws. */
export interface LiveReply {
  /** All of the reply's text so far. After a model retry it may not extend the text given before. */
  update(text: string): void
  /** One line of plain text about what is going on: a tool's title, or its `context.status()`. */
  status?(text: string): void
  /** Stops sending. What it returns, if anything, comes back to `render` as the text reply's `stream`. */
  close(): Promise<unknown>
}

export interface SignInRequest {
  threadId: string
  address: Address
  user: User
  connection: string
}

export interface Channel {
  /** The messages that carry a reply: a card for an approval, several for a long text. Sends nothing. */
  render(reply: Reply, address: Address): Promise<OutboundMessage[]>
  /** One attempt. `target` is the channel's own id of the message that this one updates or deletes. */
  send(address: Address, body: unknown, options: { target?: string; signal: AbortSignal }): Promise<{ id?: string }>
  /** The channel calls `onStop` as soon as it learns that the user has pressed Stop, during `close` at the latest. */
  live?(address: Address, turn: { onStop(): void }): Promise<LiveReply | undefined>
  /** The user's token; or, without one, begins a sign-in flow and gives the activity that asks for it. */
  signIn?(request: SignInRequest): Promise<{ token: string } | { card: object }>
}

export interface EngineOptions {
  agent: Agent
  threadStorage: StorageV2
  /** `turn.storage`. */
  dataStorage: StorageV2
  queue: WakeQueue
  channel: Channel
  /** Used unless the agent names its own. */
  model: () => Promise<Model>
  /** Stands in for the AI SDK, in the simulation. */
  callModel?: ModelCall
  log: Log
  leaseSeconds: number
  journalRetentionDays: number
  threadRetentionDays?: number
  /** Used unless the agent names its own. 128,000 by default. */
  contextTokens?: number
  /** When the process began. Now, by default. */
  startedAt?: number
  clock?: Clock
  ids?: Ids
}
