import { matchRoute } from '../../src/cli/local-host/route-match'
import { collides } from '../../src/functions/exported-agent'
import { httpFunctions } from '../../src/functions/http-functions'
import { expectLeanFirstReply } from '../support/first-reply'
import { registeredApp } from '../support/registered-app'

const agent = { onMessage() {} }
const namesIn = ({ functions }) => functions.map(({ name }) => name)

test("a bot's first reply loads no other routes", () => expectLeanFirstReply())

test('a second call of registerFunctions changes nothing, and points to "agents"', () => {
  const app = registeredApp((turnkeep) => {
    turnkeep.registerFunctions(agent, { omit: ['users'] })
    turnkeep.registerFunctions(agent)
  })
  expect(namesIn(app)).toEqual([...new Set(namesIn(app))])
  expect(namesIn(app)).not.toContain('users')
  expect(app.logs).toMatchObject([
    { level: 'error', event: 'register.repeated', detail: expect.stringContaining('"agents"') },
  ])
})

test('an app that registers its functions has those of an exported agent, less what it omits', () => {
  const served = (options) => namesIn(registeredApp((turnkeep) => turnkeep.registerFunctions(agent, options)))
  const all = namesIn(registeredApp(agent))
  expect(served({})).toEqual(all)
  expect(served({ omit: ['chat', 'controls'] })).toEqual(all.filter((name) => !['chat', 'controls'].includes(name)))
  expect(() => served({ omit: ['Chat'] })).toThrow('Cannot omit "Chat". The routes are: messages, ')
})

describe('an exported agent', () => {
  const http = (name, route) => ({ name, trigger: { type: 'httpTrigger', route } })
  const rows = [
    { name: 'chat', route: 'chat/{*rest}' },
    { name: 'requests', route: 'requests/{requestId?}' },
    { name: 'controls', route: '{part:regex(^(controls|usage)$)}' },
  ]

  const usual = httpFunctions.map(({ name }) => name).filter((name) => !/^(tasks|a2a|mcp)/.test(name))

  test('has every function but that of workflows', () => {
    expect(namesIn(registeredApp(agent))).toEqual([...usual, 'turnWorker', 'turnkeepTick', 'journalCleanup'])
  })

  test.each([
    [http('orders', 'orders/chat'), []],
    [http('chatter', undefined), []],
    [{ name: 'usage', trigger: { type: 'timerTrigger' } }, []],
    [{ name: 'Chat', trigger: { type: 'timerTrigger' } }, ['chat']],
    [http('talk', '/Chat/{room}'), ['chat']],
    [http('usage', undefined), ['controls']],
    [http('site', '{*path}'), ['chat', 'requests', 'controls']],
  ])("gives way to the app's own %j in %j", (own, taken) => {
    expect(rows.filter((row) => collides(row, own)).map(({ name }) => name)).toEqual(taken)
    const served = namesIn(registeredApp(agent, {}, [own]))
    expect(usual.filter((name) => !served.includes(name))).toEqual(taken)
  })

  test('can have one function for two words, on the local host too', () => {
    const paths = ['/usage', '/Controls', '/threads', '/usages']
    expect(paths.map((path) => matchRoute(rows[2].route, path)?.part)).toEqual([
      'usage',
      'Controls',
      undefined,
      undefined,
    ])
  })
})
