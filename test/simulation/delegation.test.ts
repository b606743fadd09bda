import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'

// `npm run simulate -- --delegation` runs them all.
const names = ['dtour', ...Array.from({ length: 15 }, (_, index) => `d${index + 1}`)]
const script = `(async () => {
  const { runSchedule } = require(process.argv[1])
  for (const name of process.argv.slice(2)) console.log(name, ...(await runSchedule(name)).problems)
})()`

test('the promises hold for sub-agents and schedules', async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    '-e',
    script,
    join(__dirname, 'schedules.js'),
    ...names,
  ])
  expect(stdout.trim().split('\n')).toEqual(names)
}, 300_000)
