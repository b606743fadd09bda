// The methods and errors of the stores, which the manual describes in prose.
import { createStores, DuplicateOperationError, TypeNotRegisteredError, type ThreadEvent } from 'turnkeep'
import { MemoryStorage } from 'turnkeep/storage'

const { messages, state, events, executions } = createStores(new MemoryStorage(), { types: {} })

await messages.append('t', [{ role: 'user', content: 'Hi' }])
await messages.replaceHistory('t', await messages.getHistory('t'))
await messages.count('t')
await messages.clear('t')

await state.save('t', (await state.load<{ count: number }>('t')) ?? {})
for (const { id } of await state.listCheckpoints('t')) {
  if ((await state.loadCheckpoint('t', id))?.history.length) await state.deleteCheckpoint('t', id)
}
await state.delete('t')

const event: ThreadEvent = { type: 'text', text: 'Sent.' }
const { id, sequence, turn, time } = await events.append('t', 1, { id: 'once', event })
await events.getEvents('t', { turn, after: sequence })
await events.getTurn('t', turn)
await events.getTurns('t', { from: 1, to: turn })
await events.clear('t')

await executions.record('t', { toolName: 'order', input: { time }, operationId: id })
const found = (await executions.findByOperationId(id)) ?? (await executions.get('t', id))
export const statuses = (await executions.list('t'))
  .map(({ status }) => status)
  .concat(['awaitingApproval', 'pending', 'inFlight', 'waiting', 'completed', 'failed', 'denied', 'unknown'])
export const child: string | undefined = found?.childThreadId

export const isExpected = (error: unknown) =>
  error instanceof DuplicateOperationError || error instanceof TypeNotRegisteredError
