import { defineAgent, tool } from 'turnkeep'
import { z } from 'zod'

export default defineAgent({
  tools: {
    my_profile: tool({
      description: "Read the user's profile.",
      inputSchema: z.object({}),
      replay: 'safe',
      async execute(_input, { getToken, abortSignal }) {
        const headers = { authorization: `Bearer ${await getToken('graph')}` }
        const response = await fetch('https://graph.microsoft.com/v1.0/me', { headers, signal: abortSignal })
        return response.json()
      },
    }),
  },
})
