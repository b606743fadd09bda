import { matchRoute } from '../../src/cli/local-host/route-match'
import { collides } from '../../src/functions/exported-agent'
import { httpFunctions, optionalNames } from '../../src/functions/http-functions'
import { expectLeanFirstReply } from '../support/first-reply'
import { registeredApp } from '../support/registered-app'

const agent = { onMessage() {} }
const optional = httpFunctions.map(({ name }) => name).filter((name) => optionalNames.includes(name))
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

test('an app that registers its functions has the optional ones only if it includes them', () => {
  const optionalIn = (options) =>
    namesIn(registeredApp((turnkeep) => turnkeep.registerFunctions(agent, options))).filter((name) =>
      optionalNames.includes(name),
    )
  expect(optionalIn({})).toEqual([])
  expect(optionalIn({ include: ['chat', 'controls'] })).toEqual(optional)
  expect(optionalIn({ include: ['chat', 'controls'], omit: ['chat', 'controls'] })).toEqual([])
  expect(() => optionalIn({ include: ['Chat'] })).toThrow('Cannot include "Chat". The routes are: chat, controls.')
})

describe('an exported agent', () => {
  const http = (name, route) => ({ name, trigger: { type: 'httpTrigger', route } })
  const rows = [
    { name: 'chat', route: 'chat/{*rest}' },
    { name: 'controls', route: '{part:regex(^(controls|usage)$)}' },
  ]

  test('has every function', () => {
    expect(namesIn(registeredApp(agent))).toEqual([
      ...httpFunctions.map(({ name }) => name),
      'turnWorker',
      'turnkeepTick',
      'journalCleanup',
    ])
  })

  test.each([
    [http('orders', 'orders/chat'), []],
    [http('chatter', undefined), []],
    [{ name: 'usage', trigger: { type: 'timerTrigger' } }, []],
    [{ name: 'Chat', trigger: { type: 'timerTrigger' } }, ['chat']],
    [http('talk', '/Chat/{room}'), ['chat']],
    [http('usage', undefined), ['controls']],
    [http('site', '{*path}'), ['chat', 'controls']],
  ])("gives way to the app's own %j in %j", (own, taken) => {
    expect(rows.filter((row) => collides(row, own)).map(({ name }) => name)).toEqual(taken)
    const served = namesIn(registeredApp(agent, {}, [own]))
    expect(optional.filter((name) => !served.includes(name))).toEqual(optional.filter((name) => taken.includes(name)))
  })

  test('can have one function for two words, on the local host too', () => {
    const paths = ['/usage', '/Controls', '/threads', '/usages']
    expect(paths.map((path) => matchRoute(rows[1].route, path)?.part)).toEqual([
      'usage',
      'Controls',
      undefined,
      undefined,
    ])
  })
})
