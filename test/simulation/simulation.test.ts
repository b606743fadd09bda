import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

const root = join(__dirname, '..', '..')

/** Gives all that it printed. It is stopped as soon as that holds `enough`. */
function simulate(args, { build = join(root, 'dist'), enough = undefined } = {}) {
  const child = spawn(process.execPath, [join(__dirname, 'simulate.js'), ...args], { env: { SIMULATED_BUILD: build } })
  let output = ''
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      output += text
      if (enough?.test(output)) child.kill()
    })
  }
  return once(child, 'close').then(([code]) => ({ code, output }))
}

test('the promises hold with faults all along the tour, and in random mixes', async () => {
  expect((await simulate(['--quick'])).output).toMatch(/^1000 schedules, \d+ faults, 0 failed\.\n$/)
}, 600_000)

test('they hold for stops, interruptions and afterTurn', async () => {
  expect((await simulate(['--stops', '--quick'])).output).toMatch(/^80 schedules, \d+ faults, 0 failed\.\n$/)
}, 600_000)

test('the tour uses every part of the protocol, and a seed gives the same schedule each time', async () => {
  const [tour, first, second] = await Promise.all(['tour', '7', '7'].map((seed) => simulate(['--seed', seed])))
  const signs = [
    ...['turn.takeover', 'execution.unknown', 'operation.overdue', 'reply.undelivered', 'thread.blocked'],
    ...['"approved"', '"denied"', '"expired"', '"action":"operation"', '"action":"resolution"', 'send reminder'],
    ...['tool vote', 'tool assign', 'tool cut', 'send assign has not run yet', 'send settle did not run'],
    ...['model_filtered', 'handler_failed', 'worker_lost', 'model summary', 'tool mail', 'storage delete items/'],
  ]
  expect(signs.filter((sign) => !tour.output.includes(sign))).toEqual([])
  expect(first.output).toContain('<<<')
  expect(first).toEqual(second)
})

// Each row breaks one line of a copy of the compiled code. The conversation still works until a fault meets it.
test.each([
  {
    without: 'the wake-up behind an acknowledgement',
    file: 'engine/intake/accept.js',
    from: /else if \(.*dueAt\)\(thread.head\) !== void 0\) \{/,
    to: 'else if (false) {',
    broken: /Promise 1: turn \d+ was stranded/,
  },
  {
    without: 'the order of the inbox',
    file: 'protocol/inbox.js',
    from: 'head.inbox.waiting.push(input)',
    to: 'head.inbox.waiting.unshift(input)',
    broken: /Promise 2: j\d+ ran before j\d+/,
  },
  {
    without: 'the duplicate check',
    file: 'protocol/inbox.js',
    from: /isUnderWay\(head, fields.key\) \|\| await .*hasBegun\)\(draft, fields.key\)/,
    to: 'false',
    broken: /Promise 3: .* had 2 turns/,
  },
  {
    without: 'the write of an intent',
    file: 'record/head-store.js',
    from: 'async replace(threadId, base, head) {',
    to: `$& if (head.ledger.open.some((e) => e.status === 'inFlight')) return this.#remember(threadId, snapshotOf(head, base.version)), true;`,
    broken: /Promise 4: .* was repeated/,
  },
  {
    without: 'the fence',
    file: 'protocol/lease.js',
    from: /if \(head\.work\.lease\?\.token !== token\) throw .*/,
    to: 'head.work.lease ??= { token };',
    broken: /Promise 4: .* was repeated/,
  },
  {
    without: 'the state change of a late result',
    file: 'engine/tools/attempt.js',
    from: 'if (input) input.patch =',
    to: 'if (input) input.dropped =',
    broken: /Promise 5: the state after turn \d+ differs/,
  },
  {
    without: 'the check of who approved',
    file: 'engine/tools/check-call.js',
    from: '(consent) => !terms ||',
    to: '(consent) => true ||',
    broken: /Promise 4: assign j\d+ ran without the consent/,
  },
  {
    without: 'counting a person once',
    file: 'protocol/approval-terms.js',
    from: 'if (!first) return',
    to: 'return',
    broken: /Promise 4: vote j\d+ ran without the consent/,
  },
  {
    without: 'the check for a stop before a call starts',
    file: 'engine/handlers/steps.js',
    from: /\(0, \w+\.assertNotStopped\)\(draft\);/,
    to: '',
    broken: /Stops: a call started in turn \d+ after its stop/,
    flags: ['--stops'],
  },
  {
    without: 'the retries of the outbox',
    file: 'protocol/outbox.js',
    from: 'MAX_ATTEMPTS = 12',
    to: 'MAX_ATTEMPTS = 1',
    broken: /Promise 6: .* was never delivered/,
  },
  {
    without: "the sweep's look into segments",
    file: 'threads/cleanup/sweep.js',
    from: 'if (segment) await mark(',
    to: 'if (false) await mark(',
    broken: /Promise 7: the thread cannot be read back/,
  },
])(
  'it fails without $without, and prints a seed that fails again',
  async ({ file, from, to, broken, flags = [] }) => {
    // Within the project, so that the copy finds its packages.
    mkdirSync(join(root, '.cache'), { recursive: true })
    const copy = mkdtempSync(join(root, '.cache', 'broken-'))
    try {
      for (const layer of ['errors.js', 'storage', 'record', 'agent', 'protocol', 'threads', 'engine', 'testing']) {
        cpSync(join(root, 'dist', layer), join(copy, layer), { recursive: true })
      }
      const code = readFileSync(join(copy, file), 'utf8')
      expect(code).toMatch(from)
      writeFileSync(join(copy, file), code.replace(from, to))
      const { output } = await simulate([...flags, '--mixes', '3000'], { build: copy, enough: broken })
      const report = output.split('FAILED').find((text) => broken.test(text))
      expect(report).toBeDefined()

      const again = await simulate(['--seed', /--seed (s?\d+)/.exec(report)[1]], { build: copy })
      expect(again.output.slice(-5000)).toMatch(broken)
      expect(again.code).toBe(1)
    } finally {
      rmSync(copy, { recursive: true })
    }
  },
  300_000,
)
