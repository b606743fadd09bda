import { readdirSync } from 'node:fs'
import { join, sep } from 'node:path'
import long from '../long'

test('each entry in the list of long tests names a test file, so that a rename cannot slow npm test down', () => {
  const files = readdirSync(join(__dirname, '..'), { recursive: true, encoding: 'utf8' })
  const tests = files.filter((file) => file.endsWith('.test.ts')).map((file) => file.replaceAll(sep, '/'))
  expect(long.filter((start) => !tests.some((file) => file.startsWith(start)))).toEqual([])
})
