import { existsSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'

const imports = (module: string): string => `import assert from 'node:assert/strict'
import { test } from 'node:test'
import { checkCrashes, scriptedModel, testAgent } from 'turnkeep/testing'
import agent from ${JSON.stringify(module).replace(/^"([^']*)"$/, "'$1'")}
`

const ofStarter = `
test('the model can use a tool', async () => {
  const model = scriptedModel([{ tool: 'current_time', input: { timeZone: 'Europe/Paris' } }, 'It is noon.'])
  const chat = testAgent(agent, { model })

  assert.deepEqual(await chat.say('What time is it in Paris?'), ['It is noon.'])
  const [call] = await chat.executions()
  assert.equal(call.status, 'completed')
})

test('a note is saved', async () => {
  const chat = testAgent(agent)

  assert.deepEqual(await chat.say('/note Buy milk'), ['Noted.'])
  assert.equal((await chat.storage.list('notes/')).keys.length, 1)
})

test('no crash saves a note twice', async () => {
  await checkCrashes(async () => {
    const chat = testAgent(agent)
    await chat.say('/note Buy milk')

    const { keys } = await chat.storage.list('notes/')
    assert.ok(keys.length <= 1, \`The note was saved \${keys.length} times.\`)
  })
})
`

const ofAnyAgent = `
test('a message gets one turn, wherever a crash comes', async () => {
  await checkCrashes(async () => {
    const chat = testAgent(agent, { model: scriptedModel(() => 'Hello!') })
    await chat.say('Hello')

    const ends = (await chat.events()).filter((event) => event.type === 'turnEnd')
    assert.equal(ends.length, 1)
  })
})
`

/** By its path. A hosted bot, or an app that registers its own functions, is not for the kit and gets none. */
export function firstTest(project: string, agent: string): Record<string, string> {
  const source = existsSync(join(project, agent)) ? readFileSync(join(project, agent), 'utf8') : undefined
  if (source && /\b(hostBot|registerFunctions)\b/.test(source)) return {}
  const path = agent.replace(/\.[^.]+$/, /ts$/i.test(agent) ? '.test.ts' : '.test.mjs')
  const module = `./${basename(agent)
    .replace(/\.ts$/, '')
    .replace(/\.([cm])ts$/, '.$1js')}`
  return { [path]: imports(module) + (source === undefined ? ofStarter : ofAnyAgent) }
}
