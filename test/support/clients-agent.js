// The API tests' agent, with what only some clients show: settings, sources, files and a handler's step.
const { appendFileSync } = require('node:fs')
const base = require('./api-agent')

module.exports = {
  ...base,
  settings: { temperature: 0.25, maxOutputTokens: 500 },
  beforeTurn: ({ text }) =>
    text.startsWith('Cite')
      ? {
          sources: [
            { title: 'Returns', url: 'https://example.com/returns' },
            { title: 'Handbook' },
            { title: 'Unused' },
          ],
        }
      : undefined,
  tools: {
    ...base.tools,
    managed: { ...base.tools.guarded, approvers: ['manager'] },
    report: {
      inputSchema: base.tools.broken.inputSchema,
      execute: (_input, { attach }) => attach({ name: 'sales.csv', bytes: 'Renée,12' }),
    },
  },
  agents: { clerk: { description: 'Does it.', instructions: 'Clerk.', tools: { guarded: base.tools.guarded } } },
  commands: {
    ...base.commands,
    '/chart': (turn) =>
      turn.reply({ attachments: [{ contentType: 'image/png', contentUrl: 'data:image/png;base64,AAAA' }] }),
    async '/pay'(turn) {
      await turn.step('pay', () => appendFileSync(process.env.EFFECTS, `${turn.args}\n`))
      turn.reply('Paid.')
    },
  },
}
