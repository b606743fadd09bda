// What `beforeTool` and `memory` mean for an agent and its sub-agents.
import { z } from 'zod'
import type { Agent, BeforeToolContext, ToolRuling } from './agent'

/** It is strict, because `false` or `'deny'` would let through what it was meant to stop. */
const ruling = z.union([z.literal('ask'), z.strictObject({ deny: z.string() })]).nullish()

/** A sub-agent's policy needs its parent's origins, so all agents of an app keep them if one needs them. */
export function needsOrigins({ beforeTool, memory, agents = {} }: Agent): boolean {
  return beforeTool !== undefined || memory === true || (Object.values(agents) as Agent[]).some(needsOrigins)
}

export async function rulingOf(agent: Agent, context: BeforeToolContext): Promise<ToolRuling | undefined> {
  const { data, error } = ruling.safeParse(await agent.beforeTool?.(context))
  if (error) throw new Error(`"beforeTool" must give nothing, 'ask' or { deny: 'the reason' }.`)
  return data ?? undefined
}

/** Makes one policy of those of a sub-agent and the agents above it. The strictest answer counts. */
export function strictestOf(agents: Agent[]): Agent['beforeTool'] {
  if (!agents.some((agent) => agent.beforeTool)) return undefined
  return async (context) => {
    const rulings = await Promise.all(agents.map((agent) => rulingOf(agent, context)))
    return rulings.find((one) => typeof one === 'object') ?? rulings.find((one) => one === 'ask')
  }
}

/** The names that memory adds to an agent. The agent's own tools and commands keep theirs. */
export function memoryNames({ memory, tools, agents, commands }: Agent): { tools: string[]; commands: string[] } {
  if (!memory) return { tools: [], commands: [] }
  const hasOwnCommand = Object.keys(commands ?? {}).some((name) => name.toLowerCase() === '/memory')
  return {
    tools: ['remember', 'forget'].filter((name) => !Object.hasOwn({ ...tools, ...agents }, name)),
    commands: hasOwnCommand ? [] : ['/memory'],
  }
}
