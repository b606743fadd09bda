import type { User } from '../record/views'
import type { StorageV2 } from '../storage/contract'

export type AgentState = Record<string, unknown>

/** What tools, commands and `needsApproval` know of the turn. None of it comes from the model. */
export interface TurnContext {
  /** From the verified activity. A turn begun through the HTTP API has none. */
  user: User | undefined
  threadId: string
  isGroup: boolean
  /** The agent's own data. Keys under `users/<user id>/` are exported and erased with that person. */
  storage: StorageV2
  /** This person's own data, the same in Teams and on the web. It is exported and erased with them. */
  userStorage: StorageV2 | undefined
  /** The time when this context was made, by the engine's clock. */
  now: Date
  /** The IANA name that the person's client last gave, or else the agent's `timeZone`, or else `UTC`. */
  timeZone: string
  /** The language tag that the person's client last gave, such as `nb-NO`. */
  locale: string | undefined
}
