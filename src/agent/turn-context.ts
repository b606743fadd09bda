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
}
