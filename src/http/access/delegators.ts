// Who may hand the agent a task over A2A or MCP, and whose that task then is.
import type { Delegator } from '../../engine/delegation/delegation'
import type { App } from '../app'
import { access, type Access, type Caller } from './rules'

/** The door has no tasks, so these routes get the whole engine. They use only `delegation`, which hides the app's errors. */
export const delegator: Access<Caller, App> = { name: 'user', admit: (arrival, app) => access.user.admit(arrival, app) }

/** No role widens what a caller reaches. Those who hold the function's key are one caller. */
export function delegatorOf({ actor, user, isApp }: Caller): Delegator {
  return { owner: actor, user: user && isApp ? { ...user, isCallingAgent: true } : user }
}
