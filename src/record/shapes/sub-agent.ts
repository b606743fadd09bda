// What ties a sub-agent's thread to the call that made it.
import type { Usage, User } from '../views'
import type { StoredOrigin } from './checkpoint'
import type { Doubt } from './doubt'
import type { Payload } from './log'
import type { Reply } from './reply'

/** The child's head holds this link to its parent. */
export interface ParentLink {
  threadId: string
  /** The parent's, so that a conversation which was erased and has begun again hears nothing of this. */
  generation: number
  executionId: string
  /** The thread of the conversation, however deep the child is. */
  rootId: string
  /** The names that lead from the app's agent to this one. */
  path: string[]
  /** How many reports the child has made. */
  reports?: number
  /** The child has had a personal result, or a sub-agent's answer that draws on one. */
  personal?: true
  /** The call is over: the child has answered it, or the parent no longer wants an answer. */
  ended?: 'answered' | 'dismissed'
}

/** What the parent's call knows of its sub-agent. */
export interface ChildProgress {
  /** The number of the last report that was taken. */
  heard?: number
  answered?: boolean
  /** The child waits for a person or another system, so the parent's turn goes on without it. */
  paused?: boolean
  /** The attempt that was under way when a decision came, and so has not passed it on. */
  missedBy?: number
  /** Its calls whose outcome was unknown. They cast their doubt until the parent's model has its answer. */
  doubts?: Doubt[]
  /** The tools that it had used for effects when it answered. */
  acted?: string[]
  /** Tokens that no turn of the parent has counted yet, and cards that none has shown. */
  usage?: Usage
  cards?: Payload<Reply>[]
  /** The approvals that it has asked this conversation for, with the answers that came through this thread. */
  asks?: { threadId: string; executionId: string; approved?: boolean; by?: User }[]
}

/** What a child tells its parent after each turn. Its cards are the outbox entry's replies. */
export interface ChildReport {
  /** This rises with each report. */
  number: number
  usage?: Usage
  /** The final answer. */
  outcome?: { result: string } | { error: string }
  /** With the answer: the tools that it used for effects. */
  acted?: string[]
  /** Its calls whose outcome is unknown. Release 2 said only that it was `unsure` of one. */
  doubts?: Doubt[]
  unsure?: boolean
  /** Those of the outside text that its model has had. */
  origins?: StoredOrigin[]
  /** The answer may draw on a personal result. */
  personal?: true
  /** What it has to say once the call is over: a text for the user, or one for the parent's model. */
  news?: { kind: 'say' | 'prompt'; text: string }
}
