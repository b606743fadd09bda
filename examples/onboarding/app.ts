// What you deploy: Turnkeep's functions, and two of the app's own that start tasks.
import { app } from '@azure/functions'
import { registerFunctions, TurnkeepError } from 'turnkeep'
import { z } from 'zod'
import { agent, hireSchema, type Hire } from './onboard'

const { tasks } = registerFunctions(agent)

/** Webhooks and queues both repeat themselves. The key gives each employee one task, whichever way they arrive. */
const start = (hire: Hire) => tasks.start('onboard', hire, { key: `hire ${hire.employeeId}` })

app.http('hrWebhook', {
  route: 'hr',
  methods: ['POST'],
  authLevel: 'function',
  async handler(request) {
    const hire = hireSchema.safeParse(await request.json().catch(() => undefined))
    if (!hire.success) return { status: 400, body: z.prettifyError(hire.error) }
    try {
      return { status: 202, jsonBody: await start(hire.data) }
    } catch (error) {
      if (!(error instanceof TurnkeepError) || error.code !== 'idempotency_key_reused') throw error
      return { status: 409, body: `${hire.data.employeeId} already has a task, with other details.` }
    }
  },
})

// If the handler throws, the message comes again, and in the end it goes to the queue `contractors-poison`.
app.storageQueue('contractors', {
  queueName: 'contractors',
  connection: 'AzureWebJobsStorage',
  async handler(message, context) {
    const task = await start(hireSchema.parse(message))
    context.log(`Onboarding a contractor in task ${task.id}.`)
  },
})
