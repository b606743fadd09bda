// Asks each toolset's server for its tools. One that is down costs the wait and its tools, and nothing else.
import type { Toolset } from '../../agent/agent'
import { catalogueOf, type Catalogue, type Listing } from '../../agent/tools/catalogue'
import { errorCode } from '../../errors'
import type { User } from '../../record/views'
import { loadState, turnContext, type ThreadScope } from '../run/turn-context'
import { TIMED_OUT, within } from '../time-limit'
import { Tokens } from './tokens'

/** How long a server's list of tools is used for. */
const LIST_KEPT_MS = 60_000

/** What is wrong with a list is logged once, and not by each turn that uses it. */
const logged = new WeakSet<object>()

export async function withToolsets(scope: ThreadScope, user: User | undefined, waitMs: number): Promise<Catalogue> {
  const { agent, clock, log, types } = scope.services
  const context = { ...turnContext(scope, user), state: await loadState(scope.thread, types) }
  // A call that has waited for approval is checked against the tool as it is now.
  const hasWaited = scope.thread.head.ledger.open.some(
    (call) => call.kind === 'tool' && call.toolsetTool && call.approval,
  )
  const freshness = { now: clock.now(), maxAgeMs: hasWaited ? 0 : LIST_KEPT_MS }

  const list = async (name: string, toolset: Toolset): Promise<Listing> => {
    const tokens = new Tokens(scope, user)
    const unreachable = (fields: Record<string, unknown>): Listing => {
      log('warn', 'toolset.unreachable', { threadId: scope.thread.id, toolset: name, ...fields })
      return 'unreachable'
    }
    try {
      const getToken = (connection: string): Promise<string> => tokens.get(connection)
      const listing = await within(clock, waitMs, toolset.list({ ...context, getToken }, freshness))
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
  for (const [name, listing] of listings) {
    if (typeof listing === 'string' || logged.has(listing)) continue
    logged.add(listing)
    for (const fields of catalogue.leftOut) if (fields.toolset === name) log('warn', 'toolset.toolLeftOut', fields)
    for (const fields of catalogue.mended) if (fields.toolset === name) log('info', 'toolset.toolMended', fields)
  }
  return catalogue
}
