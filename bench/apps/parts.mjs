// What the two contenders have in common.
import { z } from 'zod'

export const instructions = 'You are the help desk of a small firm. Answer briefly.'

export const toolNames = ['quick', 'slow', 'plain', 'read', 'guarded']

export const lookUp = {
  description: 'Look something up in the knowledge base.',
  inputSchema: z.object({ query: z.string() }),
  execute: async ({ query }) => ({ found: `An article about ${query}.` }),
}
