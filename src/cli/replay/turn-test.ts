// Writes a test, and its fixture, from a recorded turn.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { basename, dirname, relative, resolve, sep } from 'node:path'
import { TurnkeepError } from '../../errors'
import { exportOfTurn, type RecordedTurn } from '../../testing/replay/recorded-turn'

const TEST_NAME = /\.test\.(m?ts|mjs)$/

export function fixtureOf(path: string): string {
  if (!TEST_NAME.test(path)) {
    throw new TurnkeepError(
      'invalid_arguments',
      '--test takes a name like wrong-amount.test.ts, or one that ends in .test.mjs.',
    )
  }
  const fixture = path.replace(TEST_NAME, '.fixture.json')
  const taken = [path, fixture].find((one) => existsSync(one))
  if (taken) throw new TurnkeepError('invalid_arguments', `${taken} exists already. Give --test another name.`)
  return fixture
}

/** The person's words go only into the fixture, so the test's code holds nothing of theirs. */
export function writeTest(path: string, agentModule: string, recorded: RecordedTurn): void {
  const fixture = fixtureOf(path)
  const literal = (text: string): string => JSON.stringify(text).replace(/^"([^']*)"$/, "'$1'")
  const module = relative(dirname(resolve(path)), agentModule)
    .replaceAll(sep, '/')
    .replace(/\.ts$/, '')
  const code = `// The fixture holds a person's words. Read it before you commit it: erasing that person does not reach it.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { replayTurn } from 'turnkeep/testing'
import agent from ${literal(module.startsWith('../') ? module : `./${module}`)}

const fixture = new URL(${literal(`./${encodeURIComponent(basename(fixture))}`)}, import.meta.url)

test(${literal(basename(path).replace(TEST_NAME, '').replaceAll('-', ' '))}, async () => {
  // This asks the agent's own model, or else the one that MODEL_BASE_URL and MODEL_NAME name. No tool runs.
  const { after } = await replayTurn(agent, JSON.parse(readFileSync(fixture, 'utf8')), { turn: ${recorded.journal.turn} })

  // Say what should have happened, as in assert.match(after.text, /30 days/) or assert.deepEqual(after.calls, []).
  assert.fail(\`Put your assertion here. The agent now gives \${JSON.stringify(after, null, 2)}\`)
})
`
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(fixture, `${JSON.stringify(exportOfTurn(recorded), null, 2)}\n`)
  writeFileSync(path, code)
}
