import { z } from 'zod'
import { workflow } from '../../../src'
import { createCredential } from '../../../src/functions/clients/credential'
import { StorageQueue } from '../../../src/functions/clients/storage-queue'
import { decodeMessage, storageWakeQueue } from '../../../src/functions/clients/wake-queue'
import { createWorld } from '../../engine/world'
import { startStorage, waitFor } from '../../support/host'

let storage
beforeAll(async () => void (storage = await startStorage('blob')))
afterAll(() => storage.stop())

function queueNamed(name) {
  const account = { connectionString: storage.settings.AzureWebJobsStorage }
  const real = new StorageQueue(name, account, createCredential({ local: true }))
  return { real, queue: storageWakeQueue(real) }
}

test('a plain turn leaves no message in the queue', async () => {
  const { real, queue } = queueNamed('plain')
  let before
  const onMessage = async (turn) => {
    before = await waitFor(() => real.count())
    turn.reply('hello')
  }
  await createWorld({ onMessage }, { queue }).say('hello')
  expect(before).toBe(1)
  await waitFor(async () => (await real.count()) === 0, 'the deletion')
})

test('a receipt serves once, and not after a worker has taken the message', async () => {
  const { real, queue } = queueNamed('receipts')
  const hidden = await queue.send({ threadId: 'hidden' }, 3600)
  await queue.replace(hidden, { threadId: 'moved' }, 0)
  await expect(queue.replace(hidden, { threadId: 'moved again' }, 3600)).rejects.toThrow()
  const due = await queue.send({ threadId: 'due' }, 0)
  const taken = await real.receive(32, 60)
  expect(taken.map(({ messageText }) => decodeMessage(messageText).threadId).sort()).toEqual(['due', 'moved'])
  await expect(queue.delete(due)).rejects.toThrow()
  expect(await real.count()).toBe(2)
})

test("an event brings its timeout's two messages forward, and adds none", async () => {
  const { real, queue } = queueNamed('timers')
  const job = workflow({ inputSchema: z.any(), run: (_, flow) => flow.waitFor('go', { timeout: { days: 1 } }) })
  const { engine } = createWorld({ workflows: { job } }, { queue, leaseSeconds: 600 })
  async function work() {
    for (const message of await real.receive(32, 60)) {
      await engine.wake(decodeMessage(message.messageText))
      await real.delete(message)
    }
  }
  const { id } = await engine.tasks.start('job', null, { key: 'k' })
  await work()
  const waiting = await real.count()
  await engine.tasks.signal(id, 'go', 7)
  expect(await real.count()).toBe(waiting)
  await work()
  expect(await engine.tasks.get(id)).toMatchObject({ status: 'completed', result: { value: 7 } })
})
