import { mkdirSync, renameSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { startConnector } from '../../support/connector'
import { startHost, waitFor } from '../../support/host'
import { projectFolder, repository } from '../../support/project-folder'

let connector, dev
beforeAll(async () => (connector = await startConnector()))
afterAll(() => connector.stop())
afterEach(() => dev?.stop())

// A step with no timeout runs in the worker, so each reply also shows that wake-ups reach the newest build.
const definition = `defineAgent({ async onMessage(turn) {
  const said = await turn.step('speak', () => word)
  turn.state.count = (turn.state.count ?? 0) + 1
  turn.reply(said + ' ' + turn.state.count)
} })`
const esm = (extension, last = `export default ${definition}`) => ({
  agent: `import { defineAgent, registerFunctions } from 'turnkeep'\nimport { word } from './lib/word.${extension}'\n${last}`,
  saying: (word) => `export const word = '${word}'`,
})
const cjs = {
  agent: `const { defineAgent } = require('turnkeep'), { word } = require('./lib/word.cjs')\nmodule.exports = ${definition}`,
  saying: (word) => `exports.word = '${word}'`,
}

async function develop(extension, { agent, saying }, STORAGE_PROVIDER = 'memory') {
  const project = projectFolder({ [`agent.${extension}`]: agent, [`lib/word.${extension}`]: saying('one') })
  mkdirSync(join(project.path, 'node_modules'))
  symlinkSync(repository, join(project.path, 'node_modules/turnkeep'))
  dev = await startHost({
    command: 'dev',
    agent: `agent.${extension}`,
    cwd: project.path,
    settings: { STORAGE_PROVIDER },
  })
  const conversation = crypto.randomUUID()
  return {
    /** As many editors do: beside it, and then renamed. Gives what was printed. */
    async save(file, text, outcome = /Reloaded/) {
      const { length } = dev.logs()
      project.write(`${file}~`, text)
      renameSync(join(project.path, `${file}~`), join(project.path, file))
      await waitFor(() => outcome.test(dev.logs().slice(length)), `${outcome}`).catch(() => {})
      expect(dev.logs().slice(length)).toMatch(outcome)
    },
    async say() {
      const { length } = connector.texts(conversation)
      await dev.post('/api/messages', connector.activity(conversation, 'hi'))
      await connector.waitForMessages(conversation, length + 1)
      return connector.texts(conversation).at(-1)
    },
  }
}

test.each([
  ['TypeScript, on Blob', 'ts', esm('ts'), 'blob'],
  ['an ES module', 'mjs', esm('mjs'), 'memory'],
  ['an ES module with a top-level await', 'mjs', esm('mjs', `export default await ${definition}`), 'memory'],
  ['CommonJS', 'cjs', cjs, 'memory'],
  ['an app that registers its functions', 'ts', esm('ts', `registerFunctions(${definition})`), 'memory'],
])(
  'reloads %s when an imported file is saved, and keeps the conversation',
  async (_kind, extension, source, provider) => {
    const { save, say } = await develop(extension, source, provider)
    expect(await say()).toBe('one 1')
    await save(`lib/word.${extension}`, source.saying('two'))
    expect(await say()).toBe('two 2')
  },
)

test('the last good build goes on through a syntax error, a missing file and an invalid agent', async () => {
  const source = esm('ts')
  const { save, say } = await develop('ts', source)
  await save('lib/word.ts', 'export const word = = 1', /Unexpected token.*word\.ts:1:20.*\nThe last good build goes on/)
  expect(await say()).toBe('one 1')
  await save('lib/word.ts', `export { word } from '../other/new'`, /Cannot find module '..\/other\/new'/)
  await save('other/new.ts', source.saying('two'))
  expect(await say()).toBe('two 2')
  const unsafe = `tools: { pay: { inputSchema: {}, execute() {}, requireApproval: true } }, async onMessage`
  await save('agent.ts', source.agent.replace('async onMessage', unsafe).replace("' '", "'!'"), /last good build/)
  expect(await say()).toBe('two 3')
  await save('agent.ts', source.agent.replace("' '", "'?'"))
  expect(await say()).toBe('two?4')
})
