// The scenarios of MCP's official conformance suite that apply. docs/other-agents.md says why the others do not.
import { execFile } from 'node:child_process'
import { tmpdir } from 'node:os'
import { promisify } from 'node:util'
import { startStack, type ApiHost, type Stack } from '../support/api-stack'

const suite = require.resolve('@modelcontextprotocol/conformance/dist/index.js')
let stack: Stack, host: ApiHost

beforeAll(async () => {
  stack = await startStack('memory', 'served-agent.js')
  host = await stack.startHost()
})
afterAll(() => stack.stop())

test.each(['server-initialize', 'ping', 'tools-list', 'dns-rebinding-protection'])('%s passes', async (scenario) => {
  const args = [suite, 'server', '--url', `${host.url}/api/mcp`, '--scenario', scenario]
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: tmpdir() })
  expect(stdout).toMatch(/Passed: ([1-9])\/\1, 0 failed, 0 warnings/)
})
