import { simulate } from './run-simulation'

test('the promises hold in ten random mixes of each story', async () => {
  const { output } = await simulate(['--mixes', '10', '--workers', '1'])
  expect(output).toMatch(/^\d+0 schedules, [1-9]\d* faults, 0 failed\.$/m)
})
