import type { EncodedState, Reply, StoredMessage, StoredState, TurnResult } from '../../record/head'
import type { DatedMessage } from '../../record/logs/history'

export interface Failure {
  code: string
  /** The operator reads this, and the person does not. */
  detail: string
  /** The step that a handler could not go on without. */
  unknownStep?: string
  /** How long the model call that failed took. */
  durationMs?: number
}

/** How a turn ends. */
export type TurnOutcome =
  /** The model has given its final answer. `texts` are the words of its last step, which the journal lacks so far. */
  | { kind: 'answered'; replies: Reply[]; texts: string[]; messages: StoredMessage[] }
  /** A handler or a command has returned. */
  | { kind: 'handled'; replies: Reply[]; state?: EncodedState; history: 'extended' | 'unchanged' | 'cleared' }
  /** A hosted bot has returned. If its turn was prepared first, its state has been stored already. */
  | ({ kind: 'hosted'; state?: EncodedState; stored?: StoredState } & TurnResult)
  /** `beforeTurn` has answered in the model's place. */
  | { kind: 'intercepted'; replies: Reply[] }
  | { kind: 'overBudget'; whose: 'person' | 'app' }
  /** The input was a text to send as it is. */
  | { kind: 'said'; text: string; card?: object }
  | { kind: 'silent' }
  /** A workflow can do no more for now. `seen` is how far it has followed its task. */
  | { kind: 'waiting'; seen: string }
  | ({ kind: 'failed' } & Failure)
  | { kind: 'stopped' }

/** What an outcome leaves behind: replies for the outbox, `texts` for the journal, and `messages` for the history. */
export interface Closing extends TurnResult {
  texts?: string[]
  messages?: DatedMessage[]
  state?: StoredState
}
