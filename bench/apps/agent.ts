import { defineAgent } from 'turnkeep'
import { instructions, lookUp, payment } from './parts.mjs'

export default defineAgent({
  instructions,
  tools: {
    // A read starts in the request whatever its timeout. The other tools stand for ones that have effects.
    read: { ...lookUp, readOnly: true },
    quick: { ...lookUp, timeoutSeconds: 1 },
    // Its timeout does not fit a request, so it is handed over to the queue worker.
    slow: { ...lookUp, timeoutSeconds: 60 },
    plain: lookUp,
    guarded: { ...lookUp, needsApproval: true },
    pay: { ...payment, execute: (input) => payment.execute(input) },
    keyedPay: { ...payment, replay: 'safe', execute: (input, call) => payment.execute(input, call.idempotencyKey) },
  },
})
