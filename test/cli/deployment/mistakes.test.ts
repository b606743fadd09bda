import { projectFolder } from '../../support/project-folder'

const imports = `const { defineAgent, registerFunctions } = require('turnkeep')\n`
const misspelt = `{ tools: { pay: { inputSchema: {}, execute() {}, needsAproval: true } } }`

async function refusal(command, files) {
  const project = projectFolder(Object.fromEntries(Object.entries(files).map(([name, code]) => [name, imports + code])))
  const { status, stderr } = await project.turnkeep([command, 'app.js'], { STORAGE_PROVIDER: 'memory', PORT: '0' })
  expect(status).toBe(1)
  return stderr.slice(stderr.indexOf('turnkeep: '))
}

test.each(['dev', 'build'])('a second call of registerFunctions fails %s', async (command) => {
  expect(await refusal(command, { 'app.js': 'registerFunctions({}); registerFunctions({})' })).toContain('called twice')
})

test.each([
  [
    'registered by another module',
    { 'app.js': `require('./b')`, 'b.js': `registerFunctions(${misspelt})` },
    'needsAproval',
  ],
  ['registered before the module fails', { 'app.js': `registerFunctions(${misspelt}); oops()` }, 'needsAproval'],
  ['refused by defineAgent', { 'app.js': 'module.exports = defineAgent({ maxSteps: 0 })' }, '"maxSteps"'],
  ['registered with a misspelt route', { 'app.js': `registerFunctions({}, { omit: ['user'] })` }, 'Cannot omit'],
  ['registered too late', { 'app.js': 'setTimeout(() => registerFunctions({}), 9000)' }, 'must export an agent'],
])('build fails for an agent that is %s', async (_how, files, cause) => {
  expect(await refusal('build', files)).toContain(cause)
})

const nested = `z.object({ address: z.object({ street: z.string() }) })`

test.each(['dev', 'build'])('a form that no card can show fails %s, by name', async (command) => {
  const app = `const { z } = require('zod')
    const job = require('turnkeep').workflow({ inputSchema: z.any(), async run({ boss }, flow) {
      await flow.step('first', () => process.exit(7))
      await flow.ask('move', { of: [boss], text: 'Where to?', schema: ${nested} })
    } })
    module.exports = defineAgent({ workflows: { job } })`
  expect(await refusal(command, { 'app.js': app })).toContain('Form "move" (app.js:5): no card can show "address"')
})

test.each([
  ['dev', nested],
  ['build', nested],
  ['build', `{ [Symbol.for('vercel.ai.schema')]: true, validate: undefined, jsonSchema: z.toJSONSchema(${nested}) }`],
])('an editable field that no card can show fails %s, by name (%#)', async (command, schema) => {
  const app = `const { z } = require('zod')
    module.exports = defineAgent({ tools: { ship: { inputSchema: ${schema}, approvalEditable: ['address'], execute() {} } } })`
  expect(await refusal(command, { 'app.js': app })).toContain('"ship", "approvalEditable": no card can show "address"')
})
