import { createStores } from 'turnkeep'
import { MemoryStorage } from 'turnkeep/storage'

const { messages, state, events, executions } = createStores(new MemoryStorage())

export async function sendInvoice(threadId: string, send: (key: string) => Promise<string>): Promise<void> {
  await messages.append(threadId, { role: 'user', content: 'Send the invoice.' })
  const { id } = await executions.record(threadId, { toolName: 'send_invoice', input: {}, status: 'inFlight' })
  await executions.update(threadId, id, { status: 'completed', result: await send(id) })
  await state.save(threadId, { sentAt: new Date() })
  await events.append(threadId, 1, { event: { type: 'text', text: 'Sent.' } })
  await events.finishTurn(threadId, 1)
}
