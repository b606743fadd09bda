import { defineAgent, tool } from 'turnkeep'
import { z } from 'zod'

export default defineAgent<{ lastNote?: string }>({
  tools: {
    save_note: tool({
      description: 'Save a note.',
      inputSchema: z.object({ text: z.string() }),
      timeoutSeconds: 5,
      async execute({ text }, { storage, idempotencyKey, setState }) {
        await storage.write({ [`notes/${idempotencyKey}`]: { text } })
        setState({ lastNote: idempotencyKey })
        return 'Saved.'
      },
    }),
  },
})
