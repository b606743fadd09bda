import { defineAgent } from 'turnkeep'
import { instructions, lookUp } from './parts.mjs'

export default defineAgent({
  instructions,
  tools: {
    quick: { ...lookUp, timeoutSeconds: 1 },
    // Its timeout does not fit a request, so it is handed over to the queue worker.
    slow: { ...lookUp, timeoutSeconds: 60 },
    plain: lookUp,
    safe: { ...lookUp, replay: 'safe' },
    guarded: { ...lookUp, needsApproval: true },
  },
})
