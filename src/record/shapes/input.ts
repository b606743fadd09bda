import type { InputKind, StopCause, User } from '../views'
import type { StoredFile, StoredMessage, StoredState } from './checkpoint'
import type { Doubt } from './doubt'
import type { Payload } from './log'

export interface Conversation {
  channelId: string
  conversationId: string
  isGroup?: boolean
  /** Its thread is listed only if it needs attention, and erases itself once all in it has settled. */
  temporary?: true
  /** The person whose own chat this is. */
  user?: User
  /** Nobody has written a message yet, so the first to do so becomes `user`. */
  unclaimed?: boolean
  /**
   * The person for whom the channel has made this group, while nobody else has written in it. It is exported and erased
   * with them, and is a group in all else. A stored group has `null` until its first message.
   */
  soleMember?: User | null
  /** A group's title. */
  title?: string
}

/** Whatever JSON the channel needs to reach a conversation. It is in every write of the head: keep it small. */
export type Address = Record<string, unknown>

/** An attachment, as the channel described it. */
export interface StoredAttachment {
  contentType: string
  name?: string
  contentUrl?: string
  content?: unknown
}

/** An earlier message that a message quotes. Its `text` is empty if it has been deleted. */
export interface Quote {
  from?: string
  text: string
}

/** What a person's client says of them. */
export interface Client {
  timeZone?: string
  locale?: string
}

export interface InputBody {
  text: string
  client?: Client
  value?: unknown
  /** An Adaptive Card that a text to `say` carries. */
  card?: object
  /** The verb of the `Action.Execute` that sent `value`. */
  verb?: string
  /** The channel's id of the message whose card was pressed. */
  replaces?: string
  quotes?: Quote[]
  attachments?: StoredAttachment[]
  /** What the model gets in place of `text`, each from `packMessage` in codec.ts. */
  messages?: StoredMessage[]
  /** Added to the agent's instructions for this turn. */
  instructions?: string
  /** What an end user sent as `instructions`. The model gets it as a message of theirs, for this turn. */
  userInstructions?: string
  /** Lowers the agent's limit for this turn's model calls. */
  maxOutputTokens?: number
  /** A JSON Schema for this turn's answer. */
  output?: Record<string, unknown>
  /** The whole activity, for a hosted bot. */
  activity?: Record<string, unknown>
  /** Its caller waits only for the result, so its replies go to the thread's address all the same. */
  sendsReplies?: boolean
  /** Laid over the thread's address for this turn's replies, such as the id of the message that they answer. */
  replyTo?: Address
  /** Kept with the turn for its caller. */
  meta?: unknown
}

/** Every kind of input can have these. */
export interface InputFields {
  key: string
  at: number
  body: Payload<InputBody>
  user?: User
  /** What has become of the body's files so far, in their order. */
  files?: StoredFile[]
  /** The ids of the calls that the turn first runs, if they are pending, and then reports. */
  executions?: string[]

  /** The handler runs again, on the steps of that earlier turn. */
  stepsOf?: number

  /** Set if a caller waits for the answer: the input is withdrawn if its turn has not begun by then. */
  deadline?: number
  /** It may repeat a request whose first run we cannot see. */
  doubts?: Doubt[]

  traceparent?: string
  /** Its turn starts nothing more, and ends as soon as no call is in flight. */
  stop?: StopCause
}

type InputKinds =
  | {
      kind: 'message'
      /** The key of the message that this one takes the place of. */
      replaces?: string
      /** The messages whose turns this one interrupted, oldest first. */
      fragments?: Payload<InputBody>[]
      /** Those of them that `beforeTurn` had not let through. They enter the history only together with this one. */
      unscreened?: Pick<InputFields, 'body' | 'files'>[]
    }
  /** News of a call that changed outside its own turn. `patch` is a late result's change to the state. */
  | { kind: 'execution'; patch?: StoredState }
  | { kind: 'prompt' }
  | { kind: 'say' }
  | { kind: 'activity' }

export type Input<Kind = InputKind> = InputFields & Extract<InputKinds, { kind: Kind }>

/** An input whose time has not come. Its id is the key of the call that set it, a dot, and its place among that call's. */
export type StoredReminder = Input & { reminderId: string }

/** The keys of the last inputs that began, oldest first. */
export interface RecentKeys {
  /** The keys, joined with no separator. */
  latest: string
  /** Those before them are sealed. The start of each stays here, so that a new key is known as such without a read. */
  earlier?: { starts: string; keys: Payload<string> }
}
