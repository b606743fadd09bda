// Asks each toolset's server for its tools. One that is down costs the wait and its tools, and nothing else.
import type { Toolset } from '../../agent/agent'
import { catalogueOf, type Catalogue, type Listing } from '../../agent/tools/catalogue'
import { errorCode } from '../../errors'
import type { User } from '../../record/views'
import { loadState, turnContext, type ThreadScope } from '../run/turn-context'
import { TIMED_OUT, within } from '../time-limit'
import { Tokens } from './tokens'

export async function withToolsets(scope: ThreadScope, user: User | undefined, waitMs: number): Promise<Catalogue> {
  const { agent, clock, log, types } = scope.services
  const context = { ...turnContext(scope, user), state: await loadState(scope.thread, types) }

  const list = async (name: string, toolset: Toolset): Promise<Listing> => {
    const tokens = new Tokens(scope, user)
    const unreachable = (fields: Record<string, unknown>): Listing => {
      log('warn', 'toolset.unreachable', { threadId: scope.thread.id, toolset: name, ...fields })
      return 'unreachable'
    }
    try {
      const getToken = (connection: string): Promise<string> => tokens.get(connection)
      const listing = await within(clock, waitMs, toolset.list({ ...context, getToken }))
      return listing === TIMED_OUT ? unreachable({ error: 'timeout' }) : listing
    } catch (error) {
      if (tokens.signIn) return 'signInNeeded'
      return unreachable({ error: errorCode(error), status: (error as { statusCode?: number } | null)?.statusCode })
    }
  }

  const listings = await Promise.all(
    Object.entries(agent.toolsets ?? {}).map(async ([name, toolset]) => [name, await list(name, toolset)] as const),
  )
  const catalogue = catalogueOf(agent, new Map(listings))
  for (const fields of catalogue.unmatched) log('warn', 'toolset.unknownTool', fields)
  return catalogue
}
