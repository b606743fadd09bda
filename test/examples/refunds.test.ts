import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'

const root = join(__dirname, '../..')

const node = (...args) =>
  new Promise((resolve) =>
    execFile(process.execPath, args, { cwd: root }, (error, stdout, stderr) =>
      resolve({ status: error ? (error.code ?? error.signal) : 0, output: stdout + stderr }),
    ),
  )

test('the demo kills a host in the middle of a refund, and prints what the README shows', async () => {
  const [, shown] = /^\$ npm ci && npm run demo\n(.*?)^```/ms.exec(readFileSync(join(root, 'README.md'), 'utf8'))
  expect(shown).toContain('Payment requests: 1.')
  expect(await node('node_modules/jiti/lib/jiti-cli.mjs', 'examples/refunds/demo/main.ts')).toEqual({
    status: 0,
    output: shown,
  })
})

test("the example's own tests pass", async () => {
  const { status, output } = await node('dist/cli/main.js', 'test', 'examples/refunds')
  expect(output).toMatch(/pass [1-9]\d*\n.*fail 0\n/)
  expect(status).toBe(0)
}, 300_000)
