import { defineAgent, tool } from 'turnkeep'
import { z } from 'zod'

export default defineAgent({
  instructions: 'You handle refunds.',
  tools: {
    refund: tool({
      description: 'Refund an order.',
      inputSchema: z.object({ order: z.string(), cents: z.number().int() }),
      needsApproval: ({ cents }) => cents > 5000,
      async execute(input, { idempotencyKey, abortSignal }) {
        const response = await fetch('https://payments.example.com/refunds', {
          method: 'POST',
          headers: { 'idempotency-key': idempotencyKey },
          body: JSON.stringify(input),
          signal: abortSignal,
        })
        return { refunded: response.ok }
      },
    }),
  },
})
