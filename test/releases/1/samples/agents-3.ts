import { defineAgent } from 'turnkeep'

export default defineAgent<{ pages?: number }>({
  commands: {
    '/page': async (turn) => {
      const status = await turn.step(
        'page',
        async ({ abortSignal: signal }) => {
          const response = await fetch('https://pager.example.com', { method: 'POST', body: turn.args, signal })
          return response.status
        },
        { timeoutSeconds: 5 },
      )
      turn.state.pages = (turn.state.pages ?? 0) + 1
      turn.reply(`The pager answered ${status}.`)
    },
  },
})
