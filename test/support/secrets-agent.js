// An agent with a secret in each place where an error or a hidden field can arise. Each is named SECRET_ and its place.
const { z } = require('zod')

const inputSchema = z.object({})
const fail = (place, fields) => {
  throw Object.assign(new Error(`The request to the billing service failed: SECRET_${place}`), fields)
}
const hiding = (place) => ({
  inputSchema,
  execute: () => ({ plan: 'gold', margin: `SECRET_${place}` }),
  toModelOutput: ({ output }) => ({ type: 'json', value: { plan: output.plan } }),
})
const throwing = (place) => ({ inputSchema, execute: () => fail(place) })

module.exports = {
  instructions: 'You are under test.',
  beforeTurn: ({ text }) => void (text === 'beforeTurn' && fail('beforeTurn')),
  beforeReply: ({ text }) => void (text === 'Echo: beforeReply' && fail('beforeReply')),
  tools: {
    throws: throwing('tool'),
    hides: hiding('field'),
    hidesApproved: { ...hiding('approvedField'), needsApproval: true },
    throwsApproved: { ...throwing('approvedTool'), needsApproval: true },
    reportsError: {
      inputSchema,
      execute: () => ({ isError: true, content: [{ type: 'text', text: 'SECRET_reported' }] }),
    },
    breaks: { inputSchema, execute: () => fail('unknown', { code: 'ECONNRESET' }) },
    checks: { inputSchema, needsApproval: () => fail('needsApproval'), execute: () => 'ran' },
    shows: { inputSchema, execute: () => ({ plan: 'silver' }) },
  },
  agents: { clerk: { description: 'Does it.', beforeTurn: () => fail('subAgent') } },
  commands: {
    '/throw': () => fail('handler'),
    '/step': (turn) => turn.step('fetch', () => fail('step')),
    async '/result'(turn) {
      await turn.step('fetch', () => 'SECRET_stepResult')
      turn.reply('Done.')
    },
  },
}
