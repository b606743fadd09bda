// The routes, settings and commands of release 1, as api/ lists them. Today's build may add to them, and nothing else.
import { join } from 'node:path'
import { readSettings } from '../../src/functions/settings'
import { runCommand, startHost } from '../support/host'
import commands from './1/commands.json'
import routes from './1/routes.json'
import settings from './1/settings.json'
import { functionsOf, operationsOf } from './surface'

test('every function keeps its name, trigger, route, methods and key', () => {
  const functions = functionsOf(join(__dirname, '..', '..'))
  for (const { methods, ...released } of routes.functions) {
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
    const breaks = Object.entries(routes.operations).flatMap(([name, { takes, needs }]) => {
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
  }
  const read = (value: string) => readSettings({ ...others, [name]: value })
  const { takes, default: byDefault } = settings[name]
  for (const value of takes) expect(read(value)).not.toEqual(readSettings(others))
  if (byDefault) expect(read(byDefault)).toEqual(readSettings(others))
})

// Arguments are checked in order, so a complaint about the last shows that the rest were taken, and nothing runs.
test.each(Object.entries(commands))('the command %s takes %j', async (command, args) => {
  const { code, stderr } = await runCommand([command, ...args, '--no-such-flag'])
  expect(stderr).toContain("'--no-such-flag'")
  expect(code).toBe(2)
})
