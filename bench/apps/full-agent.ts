// The agent whose features are timed through each interface.
import { defineAgent, workflow } from 'turnkeep'
import { z } from 'zod'
import agent from './agent'

const job = workflow({
  inputSchema: z.object({ steps: z.int(), waits: z.boolean() }),
  async run({ steps, waits }, flow) {
    for (let n = 0; n < steps; n++) await flow.step(`step ${n}`, () => ({ n }))
    if (waits) await flow.waitFor('delivered', { timeout: { days: 1 } })
  },
})

export default defineAgent({
  ...agent,
  agents: { helper: { description: 'Looks into one order.', instructions: agent.instructions } },
  workflows: { job },
  description: 'The help desk of a small firm.',
  serve: ['a2a', 'mcp'],
})
