import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { openai } from '@ai-sdk/openai'
import { tool as aiTool } from 'ai'
import { defineAgent, mcp } from 'turnkeep'
import { z } from 'zod'
import { optionProblems } from '../../src/agent/tools/options'
import { runCommand } from '../support/host'

const refund = { inputSchema: z.object({}), execute: () => 'done' }
const problemsWith = (options) => optionProblems(defineAgent({ tools: { refund: { ...refund, ...options } } }))

test.each([
  ['needsApproval', true, 'requireApproval requiresApproval needApproval needs_approval NeedsApproval needsAproval'],
  ['needsApproval', true, 'approval approvalRequired approvalNeeded needsApprovals requireConfirmation confirm'],
  ['needsApproval', () => true, 'requireApproval needsApporval needsApprovl requiresApporval humanInTheLoop'],
  ['approvers', ['bo'], 'approver aprovers Approvers approverIds approvedBy approvals'],
  ['selfApproval', false, 'selfApprove allowSelfApproval selfAproval slefApproval'],
  ['approvalsNeeded', 2, 'approvalNeeded approvalsRequired minApprovers requiredApprovals quorum'],
  ['approvalThread', 'abc', 'approvalThreadId approvalChannel aprovalThread'],
  ['approvalSummary', () => '', 'approvalSumary approvalMessage'],
  ['approvalTimeoutSeconds', 60, 'approvalTimeout approvalTimeoutSecond approvalExpiry'],
])('a misspelling of %s (set to %p) is a fault that names it', (meant, value, keys) => {
  for (const key of keys.split(' ')) {
    const fault = `Tool "refund" cannot run: "${key}" is not an option. Write "${meant}".`
    expect(problemsWith({ [key]: value })).toEqual({ faults: [fault], warnings: [] })
  }
})

test.each(['timeout', 'retries', 'approvedVendors', 'confirmationEmail', 'providers'])('%s gets one warning', (key) => {
  expect(problemsWith({ [key]: 5 })).toEqual({ faults: [], warnings: [expect.stringContaining(`"${key}" is not an`)] })
})

test("the agent's own options and a toolset's are checked too", () => {
  const crm = mcp({ url: 'http://127.0.0.1:1', tools: { wipe: { requireApproval: true }, hidden: false } })
  expect(optionProblems(defineAgent({ instruction: 'Hi', toolsets: { crm } }))).toEqual({
    faults: [expect.stringMatching(/crm_wipe.*"needsApproval"/)],
    warnings: [expect.stringContaining('Did you mean "instructions"?')],
  })
  expect(() => mcp({ url: 'http://127.0.0.1:1', needsApproval: true })).toThrow(/under its name in "tools"/)
})

test("the AI SDK's options and a provider's tools pass, unless the provider would skip an approval", () => {
  const look = aiTool({ ...refund, strict: true, providerOptions: {}, outputSchema: z.string(), onInputStart() {} })
  const search = openai.tools.webSearch({})
  expect(optionProblems(defineAgent({ tools: { look, search } }))).toEqual({ faults: [], warnings: [] })
  const { faults } = optionProblems({ tools: { search: { ...search, needsApproval: true } } })
  expect(faults).toEqual([expect.stringContaining('provider runs it')])
})

test.each([{ approvalsNeeded: 0 }, { approvalsNeeded: 1.5 }, { approvalsNeeded: '2' }, { selfApproval: 'false' }])(
  '%j is refused at the start',
  (options) => expect(() => problemsWith(options)).toThrow(Object.keys(options)[0]),
)

describe('the commands', () => {
  let cwd
  beforeEach(() => void (cwd = mkdtempSync(join(tmpdir(), 'turnkeep-options-'))))
  afterEach(() => rmSync(cwd, { recursive: true }))
  const agentWith = (option) => `{ tools: { refund: { ${option}, inputSchema: {}, execute() {} } } }`
  const run = (command, source) => {
    writeFileSync(join(cwd, 'agent.mjs'), source)
    return runCommand([command, 'agent.mjs'], { cwd, settings: { STORAGE_PROVIDER: 'memory', PORT: '0' } })
  }
  const exported = `export default ${agentWith('requireApproval: true')}`
  const registered = `import { registerFunctions } from 'turnkeep'\nregisterFunctions(${agentWith('requireApproval: true')})`

  test.each([
    ['dev', exported],
    ['dev', registered],
    ['build', exported],
    ['build', registered],
  ])('%s fails with the right name: %s', async (command, source) => {
    const { code, stderr } = await run(command, source)
    expect({ code, built: existsSync(join(cwd, 'deploy')) }).toEqual({ code: 1, built: false })
    expect(stderr).toMatch(/^turnkeep: .*"requireApproval".*"needsApproval"/m)
  })

  test('build goes on with a module that loads only where it is deployed', async () => {
    const { code, stderr } = await run('build', `if (!process.env.SECRET) throw new Error('No secret')\n${exported}`)
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/were not checked.*No secret/) })
  })
})
