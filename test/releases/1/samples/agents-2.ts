import { tool } from 'turnkeep'
import { z } from 'zod'

export const orderLaptop = tool({
  inputSchema: z.object({ model: z.string() }),
  async execute({ model }, { operationId, inProgress }) {
    await fetch('https://supplier.example.com/orders', { method: 'POST', body: JSON.stringify({ model, operationId }) })
    return inProgress({ expected: 'next week' }, { dueInSeconds: 10 * 86_400 })
  },
})
