// The tools that an operator can turn off, under the names by which the model calls them.
import { setTimeout as sleep } from 'node:timers/promises'
import { z } from 'zod'
import type { Agent, Toolset } from '../../agent/agent'
import { memoryNames } from '../../agent/policy'
import { subAgentTools } from '../../agent/sub-agents'
import { catalogueOf, type Listing } from '../../agent/tools/catalogue'
import { noTurn } from '../../agent/tools/no-turn'

const WAIT_MS = 3000

export const toolList = z.object({
  tools: z.array(
    z.object({
      name: z.string(),
      description: z.string().optional(),
      agent: z.string().optional().describe('The first sub-agent that has it, unless the agent itself does.'),
    }),
  ),
  unlistedToolsets: z.array(z.string()).describe('Those whose server gave no list, or gives one only to a user.'),
})

type ToolList = z.infer<typeof toolList>

function listingOf(toolset: Toolset): Promise<Listing> {
  const none = 'unreachable' as const
  return Promise.race([toolset.list(noTurn).catch(() => none), sleep(WAIT_MS, none, { ref: false })])
}

export async function listTools(agent: Agent, subAgent?: string): Promise<ToolList> {
  const [listings, below] = await Promise.all([
    Promise.all(
      Object.entries(agent.toolsets ?? {}).map(async ([name, toolset]) => [name, await listingOf(toolset)] as const),
    ),
    Promise.all(Object.entries(agent.agents ?? {}).map(([name, child]) => listTools(child as Agent, name))),
  ])
  const { tools, unlisted } = catalogueOf(agent, new Map(listings))
  const all = [
    ...[...tools, ...subAgentTools(agent)]
      .filter(([name]) => !unlisted.has(name))
      .map(([name, { description }]) => ({ name, description, agent: subAgent })),
    ...memoryNames(agent).tools.map((name) => ({ name, agent: subAgent })),
    ...below.flatMap((list) => list.tools),
  ]
  return {
    // A name turns off every tool that has it.
    tools: [...new Map(all.toReversed().map((tool) => [tool.name, tool])).values()].sort((a, b) =>
      a.name.localeCompare(b.name),
    ),
    unlistedToolsets: [
      ...listings.flatMap(([name, listing]) => (listing === 'unreachable' ? name : [])),
      ...below.flatMap((list) => list.unlistedToolsets),
    ],
  }
}
