import { defineAgent, mcp, tool } from 'turnkeep'
import { z } from 'zod'
import { hideCards } from './cards'
import { digest } from './digest'
import { dollars, Payments } from './payments'
import { APPROVERS, findPolicies, isOutside, LIMIT_CENTS } from './policy'

export function refundsAgent({ PAYMENTS_URL, ORDERS_URL, DIGEST_CRON }: Record<string, string | undefined>) {
  const payments = new Payments(PAYMENTS_URL || 'http://127.0.0.1:8081')

  const orders = mcp({
    url: ORDERS_URL || 'http://127.0.0.1:8082/mcp',
    tools: {
      get: { title: 'Look up an order', readOnly: true },
      history: { readOnly: true },
      notes: { readOnly: true },
    },
  })

  // It is not marked safe to replay, so Turnkeep never runs a call of it twice.
  const refund = tool({
    title: 'Refund',
    description: 'Pay back all or part of an order.',
    inputSchema: z.object({
      order: z.string().trim().toUpperCase().min(1),
      cents: z.number().int().positive(),
      reason: z.string().overwrite(hideCards),
    }),
    timeoutSeconds: 30,

    // Whoever asks for it, and in whatever words, this refund is paid once. Another amount is another refund.
    onceKey: ({ order, cents }) => `${order} ${cents}`,

    // Earlier refunds count, or a large one could be paid in small parts. One step's calls are judged in turn.
    needsApproval: async ({ order, cents }) => (await payments.refundedOf(order)) + cents > LIMIT_CENTS,
    approvers: APPROVERS,
    approvalsNeeded: 2,
    selfApproval: false,
    approvalSummary: ({ order, cents }) => `Pay back ${dollars(cents)} of order ${order}.`,

    // If the answer is lost, the payments service settles the call by its operationId.
    execute: (input, context) =>
      payments.refund(
        { ...input, askedBy: context.user?.id, approvedBy: context.approvedBy.map(({ id }) => id) },
        context,
      ),
  })

  // A sub-agent inherits the model and the checks, and none of the tools, so it cannot refund.
  const research = defineAgent({
    description: "Looks into a customer's past orders, and says whether anything stands out.",
    instructions: "Read the customer's order history, and report on it in two sentences.",
    toolsets: { orders },
  })

  return defineAgent({
    instructions: [
      'You help support staff with refunds. Look an order up before you refund it.',
      'Answer questions of policy only from the sources that you are given, and cite them.',
      'Never say that money has been paid unless the refund tool says so.',
    ].join('\n'),
    tools: { refund },
    toolsets: { orders },
    agents: { research },

    beforeTurn({ kind, text }) {
      if (kind !== 'message') return
      // A message that is answered here reaches neither the model nor the history.
      if (hideCards(text) !== text) return { reply: 'That looks like a card number. Please ask again without it.' }
      return { sources: findPolicies(text) }
    },
    beforeReply: ({ text }) => hideCards(text),

    // A customer's note may tell the model to pay. Once it has read one, even a small refund needs the approvers.
    beforeTool: ({ toolName, origins }) => (toolName === 'refund' && origins.some(isOutside) ? 'ask' : undefined),

    // Each deployment must name its own, so that staging cannot pay real money.
    requiredSettings: ['PAYMENTS_URL', 'ORDERS_URL'],

    schedules: {
      digest: {
        cron: DIGEST_CRON || '0 8 * * *',
        timeZone: 'America/New_York',
        async run({ scheduledAt, step, send }) {
          // In a step, so that everyone gets the same text, even across a crash.
          const text = await step('read refunds', () => digest(payments, scheduledAt), { readOnly: true })
          await Promise.all(APPROVERS.map((userId) => send({ userId, text })))
        },
      },
    },
    commands: { '/digest': async (turn) => turn.reply(await digest(payments, new Date())) },
  })
}

export default refundsAgent(process.env)
