import { QueueClient } from '@azure/storage-queue'
import { azuriteConnectionString } from '../../support/emulators'
import { startStorage } from '../../support/host'
import { startJsonServer } from '../../support/json-server'
import { echoScript, startModelServer } from '../../support/model-server'
import { projectFolder } from '../../support/project-folder'

let storage, model
beforeAll(async () => {
  ;[storage, model] = await Promise.all([startStorage('blob'), startModelServer()])
})
afterAll(() => Promise.all([storage.stop(), model.stop()]))

beforeEach(() => void (model.script = echoScript))

const doctor = (settings, files = {}, args = []) => projectFolder(files).turnkeep(['doctor', ...args], settings)
const inMemory = (settings) => ({ STORAGE_PROVIDER: 'memory', ...model.settings, ...settings })

test('passes when storage, queues and model answer, and points out poisoned wake-ups', async () => {
  const poison = new QueueClient(storage.settings.AzureWebJobsStorage, 'wakeups-poison')
  await poison.create()
  await poison.sendMessage('failed')
  const { status, stdout } = await doctor({ ...storage.settings, ...model.settings })

  expect(stdout.match(/^\w+ +[^:\n]+(?=:)/gm)).toEqual([
    'ok    Settings',
    'ok    Agent',
    'ok    Blob container "threads"',
    'ok    Blob container "data"',
    'ok    Queue "wakeups"',
    'note  Queue "wakeups-poison"',
    'ok    Model "test-model"',
  ])
  expect(status).toBe(0)
  expect(model.requests.at(-1)).toMatchObject({ stream: true, tools: [{}], last: { role: 'tool' } })
})

test('names every wrong setting', async () => {
  const { status, stdout } = await doctor({ STORAGE_PROVIDER: 'disk', TURN_LEASE_SECONDS: '1' })
  expect(status).toBe(1)
  expect(stdout).toMatch(/FAIL +Settings: STORAGE_PROVIDER .*\nFAIL +Settings: TURN_LEASE_SECONDS /)
})

test('--settings takes the place of local.settings.json, and must exist', async () => {
  const files = {
    'local.settings.json': '{"Values": {"TURN_LEASE_SECONDS": "1"}}',
    'other.json': '{"Values": {"STORAGE_PROVIDER": "memory"}}',
  }
  expect(await doctor({}, files, ['--settings', 'other.json'])).toMatchObject({ status: 0 })
  expect((await doctor({}, files, ['--settings', 'typo.json'])).stdout).toContain('There is no file typo.json')
})

test('goes on past an agent that does not load and storage that does not answer', async () => {
  const dead = await startJsonServer((_body, _request, response) => response.destroy())
  const port = Number(new URL(dead.url).port)
  await dead.stop()
  const AzureWebJobsStorage = azuriteConnectionString({ blobPort: port, queuePort: port })
  const { status, stdout } = await doctor({ AzureWebJobsStorage, ...model.settings }, { 'src/agent.js': 'oops()' })

  expect(status).toBe(1)
  expect(stdout).toMatch(/FAIL +Agent: .*oops is not defined/)
  expect(stdout).toMatch(/FAIL +Queue "wakeups".*\n.*Check the address in AzureWebJobsStorage\./)
  expect(stdout).toMatch(/ok +Model/)
})

test('says when the storage key is refused, without printing it', async () => {
  const AzureWebJobsStorage = storage.settings.AzureWebJobsStorage.replace(/AccountKey=[^;]+/, 'AccountKey=d3Jvbmc=')
  const { stdout, stderr } = await doctor({ AzureWebJobsStorage })
  expect(stdout).toMatch(/FAIL +Blob container "data".*\n.*The key in AzureWebJobsStorage was refused/)
  expect(stdout + stderr).not.toContain('d3Jvbmc')
})

const refusedIf = (holds) => (request) => (holds(request) ? { status: 400 } : echoScript(request))

test.each([
  ['Set MODEL_API=responses', {}, ({ api, tools }) => api === 'chat' && tools],
  ['Set MODEL_API=chat', { MODEL_API: ' Responses' }, ({ api }) => api === 'responses'],
  [
    'Unset MODEL_REASONING_EFFORT',
    { MODEL_REASONING_EFFORT: 'Low' },
    (sent) => sent.reasoning ?? sent.reasoning_effort,
  ],
  ['Set MODEL_REASONING_EFFORT=none', {}, ({ reasoning_effort }) => reasoning_effort !== 'none'],
])('says "%s" when that makes the model take a tool call', async (fix, settings, isRefused) => {
  model.script = refusedIf(isRefused)
  expect(await doctor(inMemory(settings))).toEqual({ status: 1, stdout: expect.stringContaining(fix), stderr: '' })
})

test('points out a model that will not call a tool', async () => {
  model.script = () => 'I would rather talk.'
  expect((await doctor(inMemory())).stdout).toMatch(/note +Model.*did not call the tool.*\n.*MODEL_NAME/)
})

test.each([
  [{ status: 401 }, {}, 'Set MODEL_API_KEY'],
  [{ status: 401 }, { MODEL_API_KEY: 'secret' }, 'refused MODEL_API_KEY'],
  [{ status: 404 }, {}, 'Check MODEL_NAME'],
  [{ status: 429 }, {}, 'quota'],
  [{ text: '' }, {}, 'Chat Completions server'],
])('says what to fix when the model answers %j, given %j', async (answer, settings, fix) => {
  model.script = () => answer
  expect(await doctor(inMemory(settings))).toEqual({ status: 1, stdout: expect.stringContaining(fix), stderr: '' })
})
