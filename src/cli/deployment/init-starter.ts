export const starterAgent = `import { defineAgent, tool } from 'turnkeep'
import { z } from 'zod'

export default defineAgent({
  instructions: 'You are a helpful assistant. Keep your answers short.',
  tools: {
    current_time: tool({
      description: 'Tell the time in a time zone.',
      inputSchema: z.object({ timeZone: z.string().describe('An IANA name, such as Europe/Paris') }),
      // Reading a clock changes nothing, so an interrupted call may run again.
      readOnly: true,
      timeoutSeconds: 5,
      execute: ({ timeZone }) => new Date().toLocaleString('en-GB', { timeZone }),
    }),
  },
  commands: {
    '/ping': (turn) => {
      turn.reply('pong')
    },
    '/note': async (turn) => {
      const save = () => turn.storage.write({ ['notes/' + crypto.randomUUID()]: { text: turn.args } })
      // After a crash a handler runs again, but a step does not. Call save() without it, and "npm test" shows why.
      await turn.step('save', save, { timeoutSeconds: 5 })
      turn.reply('Noted.')
    },
  },
})
`

/** For the editor and for `tsc`. Turnkeep itself runs and bundles TypeScript without it. */
export function starterTsconfig(agent: string): string {
  const compilerOptions = {
    target: 'es2023',
    module: 'preserve',
    moduleResolution: 'bundler',
    types: ['node'],
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  }
  return `${JSON.stringify({ compilerOptions, include: agent.startsWith('src/') ? ['src'] : [agent] }, null, 2)}\n`
}
