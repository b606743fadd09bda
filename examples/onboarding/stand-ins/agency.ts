// Plays a staffing agency's system: it puts whatever is posted to /api/agency on the app's queue.
import { app } from '@azure/functions'
import { QueueClient } from '@azure/storage-queue'

app.http('agency', {
  methods: ['POST'],
  authLevel: 'function',
  async handler(request) {
    const queue = new QueueClient(process.env.AzureWebJobsStorage ?? '', 'contractors')
    await queue.createIfNotExists()
    await queue.sendMessage(Buffer.from(await request.text()).toString('base64'))
    return { status: 202 }
  },
})
