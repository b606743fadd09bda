// The sample agent. Replace this folder with your own.
import { defineAgent, tool } from 'turnkeep'
import { z } from 'zod'
import { folderOf, openTicket, ticketsOf } from './tickets'

export default defineAgent<{ count?: number }>({
  instructions:
    'You run the IT help desk. You open and list tickets, grant access to systems, order laptops and set reminders. ' +
    'Be brief, and never say that something is done unless a tool said so.',
  welcome: 'Hello! I am the IT help desk. I can open a ticket, get you access, order a laptop or remind you of things.',
  attachments: true,

  tools: {
    create_ticket: tool({
      title: 'Open a ticket',
      description: 'Open a ticket for the user.',
      inputSchema: z.object({ title: z.string().trim().min(1).max(500) }),
      // Short enough to run within the request, and so not to wait for the queue worker.
      timeoutSeconds: 5,
      execute: ({ title }, context) => openTicket(context, title, context.idempotencyKey),
    }),

    list_tickets: tool({
      title: 'List tickets',
      description: "List the user's own tickets.",
      inputSchema: z.object({}),
      readOnly: true,
      execute: (_input, context) => ticketsOf(context),
    }),

    grant_access: tool({
      title: 'Grant access',
      description: 'Give the user access to a system. It must be approved first.',
      inputSchema: z.object({ system: z.string().trim().min(1).max(200) }),
      needsApproval: true,
      timeoutSeconds: 5,
      async execute({ system }, context) {
        const grant = { system, grantedAt: new Date().toISOString() }
        await context.storage.write({ [`${folderOf(context)}access/${context.idempotencyKey}`]: grant })
        return grant
      },
    }),

    order_laptop: tool({
      title: 'Order a laptop',
      description: 'Order a laptop from the supplier, who answers in a few days.',
      inputSchema: z.object({ model: z.string().trim().min(1).max(200) }),
      timeoutSeconds: 5,
      async execute({ model }, context) {
        // A real supplier would be given the operation id, and would call POST /api/operations/{operationId}.
        const { operationId, idempotencyKey, storage } = context
        await storage.write({ [`${folderOf(context)}orders/${idempotencyKey}`]: { model, operationId } })
        return context.inProgress({ model }, { dueInSeconds: 5 * 86_400 })
      },
    }),

    remind_me: tool({
      title: 'Set a reminder',
      description: 'Send the user a reminder after some time.',
      inputSchema: z.object({ text: z.string().trim().min(1).max(500), inSeconds: z.number().min(0).max(1e9) }),
      // The reminder is stored with the result, so an interrupted call has set none.
      replay: 'safe',
      execute({ text, inSeconds }, { schedule }) {
        schedule({ inSeconds, text: `Reminder: ${text}` })
        return { text, at: new Date(Date.now() + inSeconds * 1000) }
      },
    }),
  },

  commands: {
    '/count': (turn) => {
      turn.state.count = (turn.state.count ?? 0) + 1
      turn.reply(`${turn.state.count}`)
    },
    '/delete': (turn) => {
      turn.clearHistory()
      turn.state = {}
      turn.reply('I have cleared the history and state of this conversation.')
    },
  },
})
