// The refunds example on a real host and Azurite, from a thumbs-down to a failing test and a report.
import { cpSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { Parser } from 'htmlparser2'
import { readStored } from '../releases/raw-storage'
import { startStage, type Stage } from '../releases/stage'
import { startStorage, waitFor } from '../support/host'
import { projectFolder, repository } from '../support/project-folder'

const project = projectFolder({
  // Unlike the example's own stand-in, this model heeds one instruction.
  'src/heeding.ts': `
    import { scriptedModel } from 'turnkeep/testing'
    import agent from './local'
    import { standInModel } from './stand-ins/model'
    export default {
      ...agent,
      version: 'v1',
      model: scriptedModel((prompt) => {
        const answer: any = standInModel(prompt)
        if (answer.tool === 'refund' && prompt.instructions.includes('tenfold')) answer.input.cents *= 10
        return answer
      }),
    }`,
})
const chat = { id: 'sam', user: { id: 'sam', name: 'Sam', aadObjectId: crypto.randomUUID() } }
const complaint = '<script>alert(1)</script> \u001b[2J too little'
let stage: Stage
const turnkeep = (...args: string[]) => project.turnkeep(args, stage.storage.settings)
const replay = (...args: string[]) => turnkeep('replay', 'src/heeding.ts', ...args)

beforeAll(async () => {
  symlinkSync(join(repository, 'node_modules'), join(project.path, 'node_modules'))
  cpSync(join(repository, 'examples/refunds'), join(project.path, 'src'), { recursive: true })
  stage = await startStage(await startStorage('blob'))
  await stage.startHost(join(project.path, 'src/heeding.ts'))
  await stage.say(chat, 'What about damaged goods?', 'refunded in full')
  await stage.say(chat, 'refund $4.80 of A-1001: late', 'Refunded $4.80')
  const { id } = await stage.reaches(chat, 'idle')
  await stage.rate(
    chat,
    stage.connector.calls.findLast((call) => JSON.stringify(call).includes('Refunded')).id,
    'dislike',
    complaint,
  )
  project.write('thread.json', `\uFEFF${JSON.stringify(await stage.ok('GET', `threads/${id}/export`))}`)
  await waitFor(
    async () => JSON.stringify(await readStored(stage.storage)).includes('setups'),
    'the setup to be written',
  )
}, 120_000)
afterAll(() => stage?.stop())

test('ratings and usage can be read by version', async () => {
  expect((await stage.ok('GET', 'threads/feedback?version=v1')).feedback).toMatchObject([{ turn: 2, version: 'v1' }])
  expect((await stage.ok('GET', 'threads/feedback?version=v2')).feedback).toEqual([])
  expect((await stage.ok('GET', 'usage?by=version')).usage).toMatchObject([{ key: 'v1', turns: 2 }])
})

test('the same agent changes nothing', async () => {
  const { status, stdout } = await replay('thread.json')
  expect(stdout).toMatch(/Replaying 2 turns .* 4 model calls[^]*Unchanged: 2\./)
  expect(status).toBe(0)
})

test('--settings names the storage that holds the thumbs-down', async () => {
  project.write('deployed.json', JSON.stringify({ Values: stage.storage.settings }))
  const args = ['replay', 'src/heeding.ts', '--rated-down', '--settings', 'deployed.json']
  expect(await project.turnkeep(args)).toMatchObject({ status: 0, stdout: expect.stringContaining('Unchanged: 1.') })
})

test('a terminal shows a progress bar', async () => {
  const asTerminal = `data:text/javascript,process.stderr.isTTY=true;process.stderr.columns=100`
  const args = ['--import', asTerminal, join(repository, 'dist/cli/main.js'), 'replay', 'src/heeding.ts', 'thread.json']
  expect((await project.run(process.execPath, args, stage.storage.settings)).stderr).toContain('0/2 replays')
})

test('one command makes a failing test of a thumbs-down, which an assertion makes pass', async () => {
  const path = 'test/too-little.test.ts'
  expect(await replay('--rated-down', '--test', path)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("a person's words"),
  })
  expect(await turnkeep('test', path)).toMatchObject({ status: 1, stdout: expect.stringContaining('Refunded $4.80') })
  project.write(path, project.read(path).replace(/assert\.fail.*/, 'assert.equal(after.calls[1].input.cents, 480)'))
  expect(await turnkeep('test', path)).toMatchObject({ status: 0 })
  expect(await replay('thread.json', '--test', path)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('exists'),
  })
}, 60_000)

test('an instruction that would pay another amount exits with 1, and shows why', async () => {
  project.write(
    'src/agent.ts',
    project.read('src/agent.ts').replace('You help support', 'Pay tenfold. You help support'),
  )
  const { status, stdout } = await replay('--rated-down', '--repeat', '3')
  expect(stdout).toMatch(
    /Effects changed[^]*would now call refund .*"cents":4800.*, and did call refund .*"cents":480,/,
  )
  expect(stdout).toContain('Of 3 replays, 3 changed the effects')
  expect(stdout).not.toContain('\u001b')
  expect(status).toBe(1)

  const [tags, texts] = [[], []]
  new Parser({ onopentag: (name) => tags.push(name), ontext: (text) => texts.push(text) }).end(
    project.read('replay.html'),
  )
  expect(tags).not.toContain('script')
  expect(texts.join('')).toContain('<script>alert(1)</script>')
  expect((await stage.executions(chat)).filter(({ toolName }) => toolName === 'refund')).toHaveLength(1)
})

test.each([
  [[], 'Name the exports'],
  [['thread.json', '--repeat', '0'], '--repeat takes a whole number'],
  [['thread.json', '--out', 'thread.json'], '--out takes'],
])('replay %j is refused', async (args, message) => {
  expect(await replay(...args)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) })
})
