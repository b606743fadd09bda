import type { Agent } from '../agent/agent'
import type { CallModel, Model } from '../agent/model/ports'
import { TurnkeepError } from '../errors'
import type { ChannelRefusal } from '../protocol/replies/attempts'
import type { Address, Conversation, FileRef, OutboundMessage, Reply, StoredAttachment } from '../record/head'
import type { Clock, Ids } from '../record/ports'
import type { User } from '../record/views'
import type { StorageV2 } from '../storage/contract'

// What a channel is given and gives back.
export { TEAMS_FILE } from '../record/files'
export type { FileReply, ApprovalReply, Citation, FormField, Problems } from '../record/head'
export type { Address, OutboundMessage, Reply, StoredAttachment }

/** Opaque to the queue: store it as JSON and hand it to `engine.wake`. */
export interface WakeUp {
  threadId: string
  /** When it was due. */
  at?: number
  /** The ordinal of the input that it was sent for. */
  input?: number
  /** When its spare is due, if that was sent first. */
  spareAt?: number
}

export interface WakeQueue {
  /** The delay is whole seconds, under seven days. The message must never expire. It may give a receipt. */
  send(message: WakeUp, delaySeconds: number): Promise<string | void>
  /** Both may fail, and do once the message has been taken or replaced. */
  replace?(receipt: string, message: WakeUp, delaySeconds: number): Promise<void>
  delete?(receipt: string): Promise<void>
}

/** Fields hold ids, names and counts: never message text or secrets. */
export type Log = (level: 'info' | 'warn' | 'error', event: string, fields?: Record<string, unknown>) => void

/** How a channel refuses a message. Any other error counts as `retry`. */
export class DeliveryError extends TurnkeepError implements ChannelRefusal {
  override name = 'DeliveryError'

  constructor(
    readonly kind: ChannelRefusal['kind'],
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
  /** Sends nothing until `resume`, and waits for what is on its way. Gives the open stream, if there is one, as JSON. */
  hold(): Promise<unknown>
  resume(): void
  close(): void
}

/** What a live reply knows of its turn. */
export interface LiveTurn {
  /** The stream that an earlier worker left open. If that worker was `lost`, it may have sent more since. */
  stream?: unknown
  lost?: boolean
  /** Stores a stream that has just begun, so that it is ended after a crash. False if the turn has moved elsewhere. */
  onStream(stream: unknown): Promise<boolean>
  /** The user has pressed Stop, which has ended the stream. */
  onStop(): Promise<void>
}

export interface SignInRequest {
  threadId: string
  address: Address
  user: User
  connection: string
  /** Given in a group. Finds or opens the user's own chat. */
  ownChat?(): Promise<{ threadId: string; address: Address } | undefined>
}

/** `sentTo` is the thread that the card is for, if not the one that asked. */
export type SignInAnswer = { token: string } | { card: object; sentTo?: string }

export interface OwnChat {
  conversation: Conversation
  address: Address
}

export interface DownloadLimits {
  maxBytes: number
  signal: AbortSignal
}

export type FileProblem = 'tooLarge' | 'outOfReach' | 'refused' | 'unavailable'
export type Download = { bytes: Uint8Array; mediaType: string } | { problem: FileProblem }

/** Gives a file in base64, or undefined if it is no longer kept. */
export type ReadFile = (file: FileRef) => Promise<string | undefined>

export interface Channel {
  /** The channel in which `openChat` works. Any of its conversations shows the way to someone who has never written. */
  opensChatsIn?: string
  /** Whether clients choose their own ids in that conversation's channel. */
  isSelfDeclared?(address: Address): boolean
  /** It can show the asker a card with which to withdraw a request. */
  offersWithdrawal?: boolean
  /** The messages that carry a reply: a card for an approval, several for a long text. Sends nothing. */
  render(reply: Reply, address: Address, readFile: ReadFile): Promise<OutboundMessage[]>
  /** One attempt. `target` is the channel's own id of the message that this one updates or deletes. */
  send(address: Address, body: unknown, options: { target?: string; signal: AbortSignal }): Promise<{ id?: string }>
  live?(address: Address, turn: LiveTurn): Promise<LiveReply | undefined>
  /** The user's token; or, without one, begins a sign-in flow and gives the activity that asks for it. */
  signIn?(request: SignInRequest): Promise<SignInAnswer>
  /** Opens the bot's own chat with someone, if the channel allows that. Harmless when repeated. */
  openChat?(from: Address, user: User): Promise<OwnChat | undefined>
  /** One attempt to fetch a file that was sent to that address. */
  download?(address: Address, attachment: StoredAttachment, limits: DownloadLimits): Promise<Download>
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
  /** That model's name, for the usage of calls that it did not finish. */
  modelName?: string
  /** Stands in for the AI SDK, in the simulation. */
  callModel?: CallModel
  log: Log
  leaseSeconds: number
  journalRetentionDays: number
  threadRetentionDays?: number
  /** Used unless the agent names its own. 128,000 by default. */
  contextTokens?: number
  /** Whether `/api/requests` is served: to people who sign in, or only locally. */
  requestsRoute?: 'signedIn' | 'local'
  /** When the process began. Now, by default. */
  startedAt?: number
  clock?: Clock
  ids?: Ids
}
