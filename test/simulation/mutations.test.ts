import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { mutations } from './mutations'
import { root, simulate } from './run-simulation'

let build
beforeAll(() => {
  // Within the project, so that the copy finds its packages.
  mkdirSync(join(root, '.cache'), { recursive: true })
  build = mkdtempSync(join(root, '.cache', 'broken-'))
  cpSync(join(root, 'dist'), build, { recursive: true })
})
afterAll(() => rmSync(build, { recursive: true }))

/** What it printed, without the calls. */
async function failureOf(seed) {
  const { output, code } = await simulate(['--seed', seed], { build })
  return code === 1 ? output.replace(/^ *\d+\.\d{3} .*\n/gm, '') : ''
}

async function searchFor({ without, seed, broken }) {
  const [story, part] = seed.split(':')
  const only = `${story}:${/^\d+$/.test(part) ? 'mixes' : part}`
  const { output } = await simulate(['--only', only, '--minutes', '4'], { build, enough: broken })
  const found = /--seed (\S+)/.exec(output.split('FAILED').find((text) => broken.test(text)))?.[1]
  process.stderr.write(`mutations.js: the seed for "${without}" is now ${found}.\n`)
  return found ?? seed
}

test('none of the seeds fails on the code as it is', async () => {
  const seeds = [...new Set(mutations.map(({ seed }) => seed))]
  const { output, code } = await simulate(seeds.flatMap((seed) => ['--seed', seed]))
  expect(output.match(/^Every promise held/gm)).toHaveLength(seeds.length)
  expect(code).toBe(0)
}, 120_000)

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
