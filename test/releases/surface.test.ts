// The routes, settings and commands of each release. Today's build may add to them, and nothing else.
// A release's folder lists all of its routes, and the settings and commands that it added.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { readSettings } from '../../src/functions/settings'
import { runCommand, startHost } from '../support/host'
import { RELEASES } from './recording'
import { functionsOf, operationsOf } from './surface'

const listed = (name: string) =>
  RELEASES.map((release) => JSON.parse(readFileSync(join(__dirname, String(release), `${name}.json`), 'utf8')))
const routes = listed('routes')
const settings = Object.assign({}, ...listed('settings'))
const commands = listed('commands').flatMap((added) => Object.entries<string[]>(added))

test('every function keeps its name, trigger, route, methods and key', () => {
  const functions = functionsOf(join(__dirname, '..', '..'))
  for (const { methods, ...released } of routes.flatMap((release) => release.functions)) {
    expect(functions.find(({ name }) => name === released.name)).toMatchObject({
      ...released,
      ...(methods && { methods: expect.arrayContaining(methods) }),
    })
  }
})

test('every operation takes what it took, and needs nothing more', async () => {
  const host = await startHost()
  try {
    const operations = operationsOf(await (await host.get('/api/openapi.json')).json())
    const released = routes.flatMap((release) => Object.entries<(typeof operations)[string]>(release.operations))
    const breaks = released.flatMap(([name, { takes, needs }]) => {
      const now = operations[name]
      if (!now) return [`${name} is gone`]
      return [
        ...takes.filter((input) => !now.takes.includes(input)).map((input) => `${name} has lost ${input}`),
        ...now.needs.filter((input) => !needs.includes(input)).map((input) => `${name} now needs ${input}`),
      ]
    })
    expect(breaks).toEqual([])
  } finally {
    await host.kill()
  }
})

test.each(Object.keys(settings))('the setting %s takes what it took, and keeps its default', (name) => {
  const others = {
    FUNCTIONS_CORETOOLS_ENVIRONMENT: 'true',
    AzureWebJobsStorage__accountName: 'account',
    COSMOS_ENDPOINT: 'https://cosmos.example',
    MODEL_NAME: 'model',
    AUTH_ISSUER: 'https://issuer.example',
    AUTH_AUDIENCE: 'app',
  }
  const read = (value: string) => readSettings({ ...others, [name]: value })
  const { takes, default: byDefault } = settings[name]
  for (const value of takes) expect(read(value)).not.toEqual(readSettings(others))
  if (byDefault) expect(read(byDefault)).toEqual(readSettings(others))
})

// Arguments are checked in order, so a complaint about the last shows that the rest were taken, and nothing runs.
test.each(commands)('the command %s takes %j', async (command, args) => {
  const { code, stderr } = await runCommand([command, ...args, '--no-such-flag'])
  expect(stderr).toContain("'--no-such-flag'")
  expect(code).toBe(2)
})
