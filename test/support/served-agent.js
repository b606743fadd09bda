// The agent that other agents call in the tests of A2A and MCP. It has the tools of the API's agent, and some more.
const { appendFileSync, readFileSync } = require('node:fs')
const { z } = require('zod')
const base = require('./api-agent')

const { act } = base.tools
const sheet = { name: 'figures.csv', bytes: 'month,total\nMay,12\n' }
const attach = { inputSchema: z.object({}), execute: (_input, context) => context.attach(sheet) }

/** A bank that pays once for each key. Its first answer is held back, so a test can kill the app after the payment. */
function transfer(input, { idempotencyKey }) {
  if (readFileSync(process.env.EFFECTS, 'utf8').includes(`key ${idempotencyKey}\n`)) return 'paid'
  appendFileSync(process.env.EFFECTS, `key ${idempotencyKey}\n`)
  return act.execute(input).then(() => 'paid')
}

const lost = {
  ...act,
  async execute(input, { outcomeUnknown }) {
    await act.execute(input)
    throw outcomeUnknown()
  },
}

module.exports = {
  ...base,
  name: 'Accounts',
  description: 'Pays invoices and reports figures.',
  version: '7',
  serve: ['a2a', 'mcp'],
  output: process.env.WITH_OUTPUT ? z.object({ total: z.number(), id: z.unknown() }) : undefined,
  beforeTurn({ text }) {
    if (text === 'break') throw new Error('SECRET_hook')
  },
  agents: { clerk: { description: 'Does small jobs.', tools: { attach, lost, guarded: base.tools.guarded } } },
  tools: {
    ...base.tools,
    attach,
    transfer: { ...act, replay: 'safe', execute: transfer },
    managed: { ...act, approvers: ['manager'] },
    lost,
    guardedDeposit: { ...base.tools.deposit, needsApproval: true },
  },
}
