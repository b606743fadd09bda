// To its parent's model, a sub-agent is a tool that takes a task.
import { z } from 'zod'
import type { Agent, RunnableTool } from './agent'

const inputSchema = z.object({
  task: z
    .string()
    .trim()
    .min(1)
    .describe('What to do, with all that it needs to know. It cannot see this conversation.'),
})

const toolOf = new WeakMap<object, RunnableTool>()

/** The engine hands the call to a child thread, so there is no function to run. */
function execute(): never {
  throw new Error('This was a tool when it was called, and is a sub-agent now. Call it again.')
}

export function subAgentTools({ agents = {} }: Agent): [string, RunnableTool][] {
  return Object.entries(agents).map(([name, agent]) => {
    const { description, timeoutSeconds } = agent
    // Safe, because the same call always goes to the same child.
    const tool = toolOf.get(agent) ?? { description, timeoutSeconds, inputSchema, execute, replay: 'safe' }
    toolOf.set(agent, tool)
    return [name, tool]
  })
}
