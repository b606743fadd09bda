import type { Usage } from '../views'
import type { Doubt } from './execution'

/** What a child tells its parent after each turn. Its cards are the outbox entry's replies. */
export interface ChildReport {
  /** Rises with each report. */
  number: number
  usage?: Usage
  /** The final answer. */
  outcome?: { result: string } | { error: string }
  /** With the answer: the tools that it used for effects. */
  acted?: string[]
  /** One of its calls has an unknown outcome. Release 2 did not say which. */
  unsure?: boolean
  doubts?: Doubt[]
  /** The answer may draw on a personal result. */
  personal?: true
  /** What it has to say once the call is over: a text for the user, or one for the parent's model. */
  news?: { kind: 'say' | 'prompt'; text: string }
}
