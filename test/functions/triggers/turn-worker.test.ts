import { join } from 'node:path'
import { QueueClient } from '@azure/storage-queue'
import { conversationPrefix } from '../../../src/record/names'
import { startConnector } from '../../support/connector'
import { azuriteConnectionString } from '../../support/emulators'
import { startFaultProxy } from '../../support/fault-proxy'
import { startHost, startStorage, waitFor } from '../../support/host'
import { startModelServer } from '../../support/model-server'

const agent = join(__dirname, 'fixtures', 'fragile-agent.cjs')
let storage, connector, model, queue, host

beforeAll(async () => {
  ;[storage, connector, model] = await Promise.all([startStorage('blob'), startConnector(), startModelServer()])
  queue = await startFaultProxy({ service: 'queue', port: storage.azurite.queuePort })
})
afterEach(() => host.kill())
afterAll(() => Promise.all([storage, connector, model, queue].map((part) => part.stop())))

function start() {
  const AzureWebJobsStorage = azuriteConnectionString({ ...storage.azurite, queuePort: queue.port })
  const settings = { ...storage.settings, ...model.settings, AzureWebJobsStorage, TURN_LEASE_SECONDS: '4' }
  return startHost({ agent, settings })
}
const say = (chat, text) => host.post('/api/messages', connector.activity(chat, text))

test('an input that kills the process fails alone, and the turns that were running beside it finish', async () => {
  const neighbours = ['a', 'b', 'c', 'd']
  host = await start()
  for (const chat of [...neighbours, 'killer']) await say(chat, 'hello')
  await Promise.allSettled([...neighbours.map((chat) => say(chat, 'slow')), say('killer', 'kill')])

  const answered = Promise.all([...neighbours, 'killer'].map((chat) => connector.waitForMessages(chat, 2, 150_000)))
  while ((await Promise.race([answered, host.exited.then(() => 'died')])) === 'died') host = await start()
  expect(neighbours.map((chat) => connector.texts(chat)[1])).toEqual(neighbours.map(() => 'Done.'))
  expect(connector.texts('killer')[1]).toContain('Something went wrong')
})

test('a reminder that falls due while the queue refuses sends goes out with the next tick', async () => {
  host = await start()
  await say('reminded', 'remind {}')
  queue.inject(({ method }) => method === 'POST', { status: 503 }, Infinity)
  // A thread that the test before left unfinished may fail to be woken first.
  const isReminded = ({ threadId }) => threadId.startsWith(conversationPrefix('reminded'))
  await waitFor(() => host.events('wakeup.failed').some(isReminded))
  // As when every attempt has failed, and the messages are out of the worker's reach.
  await new QueueClient(storage.settings.AzureWebJobsStorage, 'wakeups').clearMessages()
  queue.reset()

  await host.post('/admin/functions/turnkeepTick')
  expect((await connector.waitForMessages('reminded', 2))[1].text).toBe('It is time.')
})
