// Asks each toolset's server for its tools. One that is down costs the wait and its tools, and nothing else.
import type { Toolset } from '../../agent/agent'
import { catalogueOf, type Catalogue, type Listing } from '../../agent/tools/catalogue'
import { errorCode } from '../../errors'
import type { User } from '../../record/views'
import { TIMED_OUT, within } from '../time-limit'
import { loadState, turnContext, type Place } from '../turn-context'
import { Tokens } from './tokens'

export async function withToolsets(place: Place, user: User | undefined, waitMs: number): Promise<Catalogue> {
  const { agent, clock, log, types } = place.services
  const context = { ...turnContext(place, user), state: await loadState(place.thread, types) }

  const list = async (name: string, toolset: Toolset): Promise<Listing> => {
    const tokens = new Tokens(place, user)
    const unreachable = (fields: Record<string, unknown>): Listing => {
      log('warn', 'toolset.unreachable', { threadId: place.thread.id, toolset: name, ...fields })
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
