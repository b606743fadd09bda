import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { mutations } from './mutations'
import { root, simulate } from './run-simulation'

let copy, build
beforeAll(() => {
  copy = mkdtempSync(join(tmpdir(), 'turnkeep-broken-'))
  build = join(copy, 'dist')
  for (const name of ['dist', 'package.json']) cpSync(join(root, name), join(copy, name), { recursive: true })
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'), 'junction')
})
afterAll(() => rmSync(copy, { recursive: true }))

/** What it printed, without the calls. */
async function failureOf(seed) {
  const { output, code } = await simulate(['--seed', seed], { build })
  return code === 1 ? output.replace(/^ *\d+\.\d{3} .*\n/gm, '') : ''
}

async function searchFor({ without, seed, broken }) {
  const [story, part] = seed.split(':')
  const only = `${story}:${/^\d+$/.test(part) ? 'mixes' : part}`
  const args = story === 'search' ? ['--search', '--faults', '0'] : ['--only', only, '--minutes', '4']
  const { output } = await simulate(args, { build, enough: broken })
  const found = /--seed (\S+)/.exec(output.split('FAILED').find((text) => broken.test(text)))?.[1]
  process.stderr.write(`mutations.js: the seed for "${without}" is now ${found}.\n`)
  return found ?? seed
}

test('none of the seeds fails on the code as it is', async () => {
  const seeds = [...new Set(mutations.map(({ seed }) => seed))]
  const { output, code } = await simulate(seeds.flatMap((seed) => ['--seed', seed]))
  expect(output.match(/^Every promise held/gm)).toHaveLength(seeds.length)
  expect(code).toBe(0)
})

test.each(mutations)(
  'the simulation fails without $without',
  async (mutation) => {
    const edits = [mutation, ...(mutation.and ? [mutation.and] : [])]
    try {
      for (const { file, from, to } of edits) {
        const code = readFileSync(join(build, file), 'utf8')
        expect(code).toMatch(from)
        writeFileSync(join(build, file), code.replace(from, to))
      }
      const known = await failureOf(mutation.seed)
      expect(mutation.broken.test(known) ? known : await failureOf(await searchFor(mutation))).toMatch(mutation.broken)
    } finally {
      for (const { file } of edits) cpSync(join(root, 'dist', file), join(build, file))
    }
  },
  300_000,
)
