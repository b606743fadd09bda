// On a real host with a 300 MB heap. MEMORY_TURNS sets how often the large state changes.
import { join } from 'node:path'
import { startHost, startStorage } from '../support/host'
import { startModelServer } from '../support/model-server'

const TURNS = Number(process.env.MEMORY_TURNS ?? 70)
jest.setTimeout(600_000)

let host, model, storage
beforeAll(async () => {
  const toolCalls = Array.from({ length: 100 }, (_, n) => ({ name: 'look', input: { n } }))
  model = await startModelServer(({ last }) => (last.role === 'tool' ? { text: 'done' } : { toolCalls }))
  storage = await startStorage('blob')
  const settings = { ...storage.settings, ...model.settings, NODE_OPTIONS: '--max-old-space-size=300' }
  host = await startHost({ agent: join(__dirname, 'large-state-agent.js'), settings })
})
afterAll(async () => {
  await host.kill()
  await Promise.all([model.stop(), storage.stop()])
})

async function ask(input, previous = undefined) {
  const response = await (await host.post('/api/v1/responses', { input, previous_response_id: previous?.id })).json()
  expect(response).toMatchObject({ status: 'completed' })
  return response
}
const read = async (response, path) => (await host.get(`/api/threads/${response.thread_id}/${path}`)).json()

test('100 calls of one step all complete on a state of 5 MB', async () => {
  const { executions } = await read(await ask('go', await ask('/5mb')), 'executions')
  expect(executions.map(({ status, result }) => [status, result])).toEqual(Array(100).fill(['completed', 5000]))
})

test('a state of 4 MB that changed in every turn is exported and listed', async () => {
  let last
  for (let turn = 0; turn < TURNS; turn++) last = await ask('/4mb', last)
  let [bytes, end] = [0, '']
  for await (const chunk of (await host.get(`/api/threads/${last.thread_id}/export`)).body) {
    bytes += chunk.length
    end = (end + Buffer.from(chunk.subarray(-40))).slice(-40)
  }
  expect(bytes).toBeGreaterThan((TURNS + 1) * 4_000_000)
  expect(end).toMatch(/"unsentReplies":\[\]\}$/)

  const page = await read(last, 'checkpoints?limit=200')
  expect(page).toMatchObject({ checkpoints: [{ turn: 1 }, { turn: 2 }], cursor: '3' })
})
