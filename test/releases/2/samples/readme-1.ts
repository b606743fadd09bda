import { defineAgent, tool } from 'turnkeep'
import { z } from 'zod'

export default defineAgent({
  instructions: 'You handle refunds.',
  tools: {
    refund: tool({
      description: 'Refund an order.',
      inputSchema: z.object({ order: z.string(), cents: z.number().int() }),
      needsApproval: ({ cents }) => cents > 5000,
      async execute(input, { idempotencyKey, abortSignal, outcomeUnknown }) {
        const response = await fetch('https://payments.example.com/refunds', {
          method: 'POST',
          headers: { 'idempotency-key': idempotencyKey },
          body: JSON.stringify(input),
          signal: abortSignal,
        })
        // A 5xx may come after the money has moved. A broken connection is unknown without being told.
        if (response.status >= 500) throw outcomeUnknown(`Payments answered ${response.status}.`)
        if (!response.ok) throw new Error(`Payments refused with ${response.status}.`)
        return { refunded: true }
      },
    }),
  },
})
