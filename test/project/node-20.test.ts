import { spawnSync } from 'node:child_process'
import { join } from 'node:path'

const root = join(__dirname, '..', '..')

test('lint refuses what Node 20 lacks', () => {
  const input = `import { globSync } from 'node:fs'
    console.log(Map.groupBy(globSync('*'), String), Promise.withResolvers(), [].toSorted())`
  const args = ['node_modules/eslint/bin/eslint.js', '--stdin', '--stdin-filename', 'test/example.test.ts']
  const { stdout } = spawnSync(process.execPath, args, { cwd: root, input, encoding: 'utf8' })
  for (const name of [/globSync/, /groupBy/i, /withResolvers/i]) expect(stdout).toMatch(name)
  expect(stdout).not.toMatch(/toSorted/i)
})
