import { defineAgent, tool } from 'turnkeep'
import { z } from 'zod'

export default defineAgent<{ lastNote?: string }>({
  tools: {
    save_note: tool({
      description: 'Save a note.',
      inputSchema: z.object({ text: z.string() }),
      async execute({ text }, { storage, idempotencyKey, setState }) {
        await storage.write({ [`notes/${idempotencyKey}`]: { text } })
        setState({ lastNote: idempotencyKey })
        return 'Saved.'
      },
    }),
  },
})
