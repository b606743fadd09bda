import { simulate } from './run-simulation'

const passed = /^(\d+) schedules.*, \d+ faults, 0 failed\.$/m

test('the promises hold with faults along the tour of each act, and in random mixes', async () => {
  const { output } = await simulate(['--quick'])
  expect(output).toMatch(passed)
  expect(Number(passed.exec(output)[1])).toBeGreaterThan(300)
}, 600_000)

test.each([
  ['1', '0', 30],
  ['0', '1', 200],
])(
  'they hold in every schedule of the small world with %s switches and %s faults',
  async (switches, faults, least) => {
    const { output } = await simulate(['--search', '--switches', switches, '--faults', faults])
    expect(output).toMatch(passed)
    expect(Number(passed.exec(output)[1])).toBeGreaterThan(least)
  },
  600_000,
)

test.each([
  [
    'chat:all',
    [
      ...['turn.takeover', 'execution.unknown', 'operation.overdue', 'reply.undelivered', 'thread.blocked'],
      ...['"approved"', '"denied"', '"expired"', '"action":"operation"', '"action":"resolution"', 'send reminder'],
      ...['tool vote', 'tool assign', 'tool cut', 'send assign has not run yet', 'send settle did not run'],
      ...['model_filtered', 'handler_failed', 'worker_lost', 'model instructed', 'tool mail', 'storage delete items/'],
    ],
  ],
  ['crowd:pause', ['send I am paused', 'tool j2']],
  ['crowd:parts', ['j1 is longer, part 3']],
  ['erasure:retention', ['storage delete items/', 'storage delete heads/']],
])('the tour %s reaches what it is meant to', async (seed, signs) => {
  const { output } = await simulate(['--seed', seed])
  expect(signs.filter((sign) => !output.includes(sign))).toEqual([])
})

test('a run says how many schedules needed each excuse, and names one that shows it', async () => {
  const { output } = await simulate(['--only', 'crowd:once', '--workers', '1'])
  expect(output).toMatch(/^ +0 {2}A turn failed at a step .* ran\.$/m)
  const [, seed] = /^ +[1-9]\d* {2}Work stood still whose sender .* (crowd:once:\S+)$/m.exec(output)
  expect((await simulate(['--seed', seed])).output).toContain('Excused: Work stood still whose sender')
})

test('a seed gives the same schedule each time', async () => {
  const [first, second] = await Promise.all([1, 2].map(() => simulate(['--seed', 'crowd:7'])))
  expect(first.output).toContain('<<<')
  expect(first).toEqual(second)
})

test('the parts of a run add up to the whole, however many workers each has', async () => {
  const tally = async (...args) => {
    const { output } = await simulate(['--only', 'chat', '--mixes', '11', ...args])
    return /^(\d+) schedules, (\d+) faults/m.exec(output).slice(1).map(Number)
  }
  const first = await tally('--part', '1/2', '--workers', '2')
  const second = await tally('--part', '2/2', '--workers', '1')
  expect([first[0], second[0]]).toEqual([6, 5])
  expect(await tally()).toEqual([11, first[1] + second[1]])
}, 120_000)

test.each(['0/2', '3/2', '2', ''])('--part "%s" is refused', async (part) => {
  expect(await simulate(['--part', part])).toEqual({ code: 1, output: expect.stringContaining('as in 2/4') })
})
