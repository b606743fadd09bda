// The agent that the API tests host. Its side effects are lines in the file that EFFECTS names.
const { appendFileSync, readFileSync } = require('node:fs')
const { setTimeout: sleep } = require('node:timers/promises')
const { z } = require('zod')

class Money {
  constructor(cents) {
    this.cents = cents
  }

  format() {
    return `€${(this.cents / 100).toFixed(2)}`
  }
}

const labelled = z.object({ label: z.string() })
const record = (line) => appendFileSync(process.env.EFFECTS, `${line}\n`)

/** Holds a call whose label begins with "held" until the test releases it. */
async function effect(label) {
  record(label)
  while (label.startsWith('held') && !readFileSync(process.env.EFFECTS, 'utf8').includes(`release ${label}\n`)) {
    await sleep(50)
  }
  return { done: label }
}

module.exports = {
  instructions: 'You are under test.',
  tools: {
    act: { inputSchema: labelled, execute: ({ label }) => effect(label) },
    guarded: { inputSchema: labelled, needsApproval: true, execute: ({ label }) => effect(label) },
    broken: {
      inputSchema: z.object({}),
      execute: () => {
        throw new Error('The printer is on fire.')
      },
    },
    order: {
      inputSchema: labelled,
      execute: async ({ label }, { inProgress }) => inProgress(await effect(label)),
    },
    deposit: {
      inputSchema: z.object({ cents: z.number() }),
      execute: ({ cents }, { state, setState }) => {
        setState({ balance: new Money((state.balance?.cents ?? 0) + cents) })
        return 'deposited'
      },
    },
    // Too large for the head, and for a Cosmos item.
    hoard: {
      inputSchema: labelled,
      execute: ({ label }, { setState }) => {
        setState({ hoard: `${label} `.repeat(2_200_000 / label.length) })
        return `${label} `.repeat(2000)
      },
    },
  },
  commands: {
    '/balance': ({ state: { balance }, reply }) => reply(balance instanceof Money ? balance.format() : 'no balance'),
    '/count': (turn) => turn.reply(String((turn.state.count = (turn.state.count ?? 0) + 1))),
    '/files': (turn) => turn.reply(turn.attachments.map(({ contentType }) => contentType).join()),
    '/card': (turn) => {
      turn.reply('Here it is.')
      turn.reply({ type: 'AdaptiveCard', version: '1.5', body: [] })
    },
    '/throw': () => {
      throw new Error('This handler always throws.')
    },
  },
  types: process.env.WITHOUT_MONEY
    ? {}
    : { 'test.Money': { is: (v) => v instanceof Money, encode: (m) => m.cents, decode: (c) => new Money(c) } },
}
