// The compiled package, as a user's project has it, under each runner with no configuration.
import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { projectFolder, repository } from '../support/project-folder'

const body = `
  const agent = defineAgent({
    tools: {
      keep: tool({ inputSchema: z.object({ n: z.number() }), replay: 'safe', execute: ({ n }, { setState }) => setState({ seen: new Set([n]) }) }),
    },
    commands: { '/ping': (turn) => turn.reply('pong') },
  })
  test('the kit works', async () => {
    const chat = testAgent(agent, { model: scriptedModel([{ status: 503 }, { tool: 'keep', input: { n: 1 } }, 'Kept.']) })
    assert.deepEqual(await chat.say('Keep 1'), ['Kept.'])
    assert.ok((await chat.state()).seen.has(1))
    await checkCrashes(async () => assert.deepEqual(await testAgent(agent).say('/ping'), ['pong']), { only: 'crashAfter@3' })
  })`
const names = {
  'node:assert/strict': 'assert',
  turnkeep: '{ defineAgent, tool }',
  'turnkeep/testing': '{ checkCrashes, scriptedModel, testAgent }',
  zod: '{ z }',
}
const source = (kind, runner) =>
  Object.entries({ ...names, ...(runner && { [runner]: '{ test }' }) })
    .map(([from, what]) => (kind === 'mjs' ? `import ${what} from '${from}'` : `const ${what} = require('${from}')`))
    .join('\n') + body

let project
beforeAll(() => {
  project = projectFolder({ 'package.json': '{}' })
  const modules = join(project.path, 'node_modules')
  mkdirSync(modules)
  for (const name of readdirSync(join(repository, 'node_modules')).filter((name) => !name.startsWith('.'))) {
    symlinkSync(join(repository, 'node_modules', name), join(modules, name))
  }
  for (const part of ['dist', 'package.json']) {
    cpSync(join(repository, part), join(modules, 'turnkeep', part), { recursive: true })
  }
})

const jestCli = 'node_modules/jest/bin/jest.js'
const vitest = 'node_modules/vitest/vitest.mjs'
test.each([
  ['node:test', 'cjs', 'node:test', ['--test'], /pass 1/],
  ['node:test', 'mjs', 'node:test', ['--test'], /pass 1/],
  ['Jest', 'cjs', undefined, [jestCli], /Tests: +1 passed/],
  ['Jest', 'mjs', undefined, ['--experimental-vm-modules', jestCli], /Tests: +1 passed/],
  ['Vitest', 'cjs', undefined, [vitest, 'run', '--globals'], /Tests +1 passed/],
  ['Vitest', 'mjs', 'vitest', [vitest, 'run'], /Tests +1 passed/],
])(
  'under %s, from a .%s file',
  async (name, kind, runner, args, passed) => {
    const file = `${name.replace(':', '-')}.test.${kind}`
    project.write(file, source(kind, runner))
    // The machine may be busy, which is not what this tests.
    const patience = name === 'node:test' ? [] : ['--testTimeout=60000']
    const { status, stdout, stderr } = await project.run(process.execPath, [...args, ...patience, file], {
      NO_COLOR: '1',
    })
    expect({ status, output: stdout + stderr }).toEqual({ status: 0, output: expect.stringMatching(passed) })
  },
  120_000,
)
