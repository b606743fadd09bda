const { defineAgent, tool } = require('turnkeep')
const { z } = require('zod')

/** The effect is a request to the bank that the chaos run keeps, which counts every one. */
const charging = (timeoutSeconds) =>
  tool({
    inputSchema: z.object({ job: z.string() }),
    timeoutSeconds,
    // Each job is an act of its own. Otherwise one unknown call would have every later one wait for approval.
    onceKey: ({ job }) => job,
    async execute({ job }) {
      await fetch(process.env.BANK_URL, { method: 'POST', body: JSON.stringify({ job }) })
      return 'charged'
    },
  })

// The first fits a request, and the second is handed to the worker.
module.exports = defineAgent({ tools: { charge: charging(5), charge_slowly: charging(60) } })
