// What the contenders have in common.
import { z } from 'zod'

export const instructions = 'You are the help desk of a small firm. Answer briefly.'

export const lookUp = {
  description: 'Look something up in the knowledge base.',
  inputSchema: z.object({ query: z.string() }),
  execute: async ({ query }) => ({ found: `An article about ${query}.` }),
}

/** The benchmark's payment service honours a key if it gets one. */
export const payment = {
  description: 'Pay for the order.',
  inputSchema: lookUp.inputSchema,
  async execute({ query: order }, key) {
    const headers = { 'content-type': 'application/json' }
    await fetch(process.env.PAYMENTS_URL, { method: 'POST', headers, body: JSON.stringify({ order, key }) })
    return 'Paid.'
  },
}

/** A peer's tools. Each takes its input and an idempotency key, which only `keyedPay` passes on. */
export const peerTools = Object.entries({
  ...Object.fromEntries(['quick', 'slow', 'plain', 'read', 'guarded'].map((name) => [name, lookUp])),
  pay: { ...payment, execute: (input) => payment.execute(input) },
  keyedPay: payment,
})
