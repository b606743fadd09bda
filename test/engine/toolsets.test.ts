import { setTimeout as sleep } from 'node:timers/promises'
import { mcp } from 'turnkeep'
import { z } from 'zod'
import { breaks } from '../support/breaking-server'
import { startMcpServer } from '../support/mcp-server'
import { startModelServer } from '../support/model-server'
import { ann, createWorld, idOf } from './world'

let model, server
beforeAll(async () => void (model = await startModelServer()))
afterAll(() => model.stop())
afterEach(() => server.stop())

const told = () => model.requests.at(-1).last.text
const offered = () => (model.requests.at(-1).tools ?? []).map((tool) => tool.function.name)
const find = { inputSchema: { who: z.string() }, run: ({ who }) => `Found ${who}` }

async function worldWith(tools, options = {}, agent = {}, more = {}) {
  server = await startMcpServer(tools)
  return createWorld({ toolsets: { crm: mcp({ url: server.url, ...options }) }, ...agent }, { model, ...more })
}
const statuses = async (world) => (await world.executions()).map(({ status }) => status)
const approve = async (world) => {
  await world.engine.settle(idOf(), {
    kind: 'approval',
    executionId: world.cards().at(-1).executionId,
    approved: true,
    by: ann,
  })
  await world.pass()
}

test('it connects when a model first needs it, once, and its calls go through the ledger', async () => {
  const world = await worldWith({ find }, {}, { commands: { '/hi': (turn) => turn.reply('Hi') } })
  await world.say('/hi')
  expect(server.requests).toEqual([])
  await world.say('crm_find {"who":"Bo"}')
  await world.say('again')
  expect(world.texts()[1]).toContain('Found Bo')
  expect(await world.executions()).toMatchObject([{ toolName: 'crm_find', input: { who: 'Bo' }, status: 'completed' }])
  expect(server.requests.slice(server.requests.indexOf('initialize')).join()).toBe(
    'initialize,notifications/initialized,tools/list,tools/call',
  )
})

test('the list of tools is kept for a minute, and then a turn has those that the server has by then', async () => {
  const world = await worldWith({ find })
  await world.say('hello')
  server.setTools({ add: {} })
  world.skip(50_000)
  await world.say('hello')
  expect(offered()).toEqual(['crm_find'])
  world.skip(10_000)
  await world.say('hello')
  expect(offered()).toEqual(['crm_add'])
})

test("one user's list of tools never serves another", async () => {
  const world = await worldWith({ find }, { headers: ({ user }) => ({ authorization: `Bearer ${user.id}` }) })
  const offeredTo = async (id) => (await world.say('hello', { conversationId: id, user: { id } }), offered())
  expect(await offeredTo('a')).toEqual(['crm_find'])
  server.setTools({ add: {} })
  expect([await offeredTo('b'), await offeredTo('a')]).toEqual([['crm_add'], ['crm_find']])
})

test('a call fails, and is not unknown, if its server has gone down since the list was kept', async () => {
  const world = await worldWith({ find })
  await world.say('hello')
  server.stop()
  await sleep(100)
  await world.say('crm_find {"who":"Bo"}')
  expect(await statuses(world)).toEqual(['failed'])
})

test('a server that is down costs its tools, and is used again after a restart', async () => {
  const world = await worldWith({ find }, {}, { tools: { own: { inputSchema: z.object({}), execute: () => 'ok' } } })
  await world.say('hello')
  server.stop()
  world.skip(60_000)
  model.next({ toolCalls: [{ name: 'crm_find', input: { who: 'Bo' } }] })
  await world.say('find Bo')
  expect({ offered: offered(), told: told() }).toEqual({
    offered: ['own'],
    told: 'Its server, crm, cannot be reached.',
  })
  expect(world.logs).toContainEqual(expect.objectContaining({ event: 'toolset.unreachable', toolset: 'crm' }))
  await server.restart()
  await world.say('crm_find {"who":"Bo"}')
  expect(await statuses(world)).toEqual(['completed'])
})

test('a turn does not wait for a server that never answers', async () => {
  const world = await worldWith({ find })
  server.intercept = () => true
  await world.say('hello')
  expect({ offered: offered(), texts: world.texts() }).toEqual({ offered: [], texts: ['Echo: hello'] })
})

test.each(['tools/list', 'tools/call'])('a session that is gone at %s is made anew, and one call runs', async (at) => {
  const world = await worldWith({ find })
  await world.say('hello')
  world.skip(60_000)
  server.intercept = (method) => {
    if (method !== at) return
    server.forgetSessions()
    server.intercept = () => false
  }
  await world.say('crm_find {"who":"Bo"}')
  expect({ statuses: await statuses(world), calls: server.calls.length }).toEqual({ statuses: ['completed'], calls: 1 })
})

test('a connection that breaks before the call has left is a failure', async () => {
  const world = await worldWith({ find })
  server.intercept = (method) => {
    if (method !== 'tools/call') return
    server.forgetSessions()
    server.intercept = (_method, response) => breaks.reset(response)
  }
  await world.say('crm_find {"who":"Bo"}')
  expect({ statuses: await statuses(world), calls: server.calls }).toEqual({ statuses: ['failed'], calls: [] })
})

test('with trustHints the server says which tools only read, unless the author says otherwise', async () => {
  const run = (_input, response) => new Promise(() => breaks.reset(response))
  const hinted = { annotations: { readOnlyHint: true }, run }
  const options = { trustHints: true, tools: { pay: { readOnly: false }, refund: { onceKey: () => 'A' } } }
  const world = await worldWith({ look: hinted, pay: hinted, refund: hinted, send: { run } }, options)
  for (const name of ['look', 'pay', 'refund', 'send']) await world.say(`crm_${name} {}`)
  expect(await statuses(world)).toEqual(['failed', 'unknown', 'unknown', 'unknown'])
})

test("a lost answer is unknown whatever the server's hints say, unless the author says that the tool only reads", async () => {
  const annotations = { readOnlyHint: true, idempotentHint: true, destructiveHint: false }
  const lossy = { annotations, run: (_input, response) => new Promise(() => breaks.reset(response)) }
  const refusing = { run: () => ({ isError: true, content: [{ type: 'text', text: 'No such contact' }] }) }
  const world = await worldWith({ pay: lossy, look: lossy, refusing }, { tools: { look: { readOnly: true } } })
  for (const name of ['pay', 'pay', 'look', 'refusing']) await world.say(`crm_${name} {}`)
  expect(await statuses(world)).toEqual(['unknown', 'awaitingApproval', 'failed', 'failed'])
  expect(server.calls.map(({ name }) => name)).toEqual(['pay', 'look', 'refusing'])
  expect(told()).toBe('No such contact')
})

test('a 5xx for a call is unknown', async () => {
  const world = await worldWith({ find })
  server.intercept = (method, response) => method === 'tools/call' && breaks.error(response)
  await world.say('crm_find {"who":"Bo"}')
  expect(await statuses(world)).toEqual(['unknown'])
})

test("one user's headers and session never serve another", async () => {
  const world = await worldWith({ find }, { headers: ({ user }) => ({ authorization: `Bearer ${user.id}` }) })
  const ask = (id) => world.say(`crm_find {"who":"${id}"}`, { conversationId: id, user: { id } })
  for (let round = 0; round < 2; round++) await Promise.all(['a', 'b', 'c'].map(ask))
  expect(server.calls).toHaveLength(6)
  for (const { input, authorization } of server.calls) expect(authorization).toBe(`Bearer ${input.who}`)
  expect(new Set(server.calls.map(({ sessionId }) => sessionId)).size).toBe(3)
  expect(new Set(server.calls.map(({ sessionId, input }) => sessionId + input.who)).size).toBe(3)
})

test("a toolset that needs the user's token offers a sign-in, and then its tools", async () => {
  let answer = { card: { text: 'Sign in' } }
  const sent = []
  const channel = {
    render: async (reply) => [{ body: reply }],
    send: async (_address, reply) => ({ id: String(sent.push(reply)) }),
    signIn: async () => answer,
  }
  const headers = async ({ getToken }) => ({ authorization: `Bearer ${await getToken('crm')}` })
  const world = await worldWith({ find }, { headers }, {}, { channel })
  await world.say('crm_sign_in {}')
  expect({ offered: offered(), card: sent.at(-1).activity }).toEqual({ offered: ['crm_sign_in'], card: answer.card })
  answer = { token: 'secret' }
  await world.engine.signedIn(idOf(), 'ann', 'crm')
  await world.pass()
  expect(offered()).toEqual(['crm_find'])
  await world.say('crm_find {"who":"Bo"}')
  expect(await statuses(world)).toEqual(['completed', 'completed'])
  expect(server.calls).toMatchObject([{ authorization: 'Bearer secret' }])
})

test('names are legal and distinct, and each reaches its own tool', async () => {
  const names = ['a.b', 'a_b', 'x.y', 'own', `${'long'.repeat(20)}1`, `${'long'.repeat(20)}2`, 'hidden']
  const own = { inputSchema: z.object({}), execute: () => 'ok' }
  const tools = { hidden: false, gone: { needsApproval: true } }
  const world = await worldWith(
    Object.fromEntries(names.map((name) => [name, {}])),
    { tools },
    { tools: { crm_own: own } },
  )
  await world.say('hello')
  expect(offered()).toEqual(expect.arrayContaining(['crm_own', 'crm_a_b', 'crm_x_y']))
  for (const name of offered()) expect(name).toMatch(/^[\w-]{1,64}$/)
  model.next({ toolCalls: [...offered(), 'crm_hidden'].map((name) => ({ name })) })
  await world.say('all')
  expect(server.calls.map(({ name }) => name).sort()).toEqual(names.slice(0, -1).sort())
  expect(world.logs).toContainEqual({ event: 'toolset.unknownTool', toolset: 'crm', tool: 'gone' })
})

test("the model gets 128 tools at most: the agent's own, and then those that its author named", async () => {
  const many = Object.fromEntries(Array.from({ length: 140 }, (_, n) => [`t${n}`, {}]))
  const own = { inputSchema: z.object({}), execute: () => 'ok' }
  const world = await worldWith(many, { tools: { t139: {} } }, { tools: { own } })
  await world.say('hello')
  expect([offered().length, ...offered().slice(0, 3)]).toEqual([128, 'own', 'crm_t139', 'crm_t0'])
  expect(world.logs).toContainEqual({ event: 'toolset.tooManyTools', leftOut: 13 })
})

describe('an approval', () => {
  const ask = async () => {
    const world = await worldWith({ 'contact.wipe': find }, { tools: { 'contact.wipe': { needsApproval: true } } })
    await world.say('crm_contact_wipe {"who":"Bo"}')
    expect(server.calls).toEqual([])
    return world
  }

  test('runs after the server has restarted', async () => {
    const world = await ask()
    server.stop()
    await server.restart()
    await approve(world)
    expect(server.calls).toMatchObject([{ name: 'contact.wipe', input: { who: 'Bo' } }])
  })

  test.each([
    ['is down', () => server.stop(), /crm, cannot be reached/],
    ['takes other input', () => server.setTools({ 'contact.wipe': { inputSchema: { id: z.string() } } }), /"who"/],
    ['has given its name to another tool', () => server.setTools({ contact_wipe: find }), /means another tool/],
  ])('runs nothing, and says so, if the server %s', async (_name, change, why) => {
    const world = await ask()
    change()
    await approve(world)
    expect({ statuses: await statuses(world), calls: server.calls }).toEqual({ statuses: ['failed'], calls: [] })
    expect(world.texts().at(-1)).toMatch(why)
  })
})

test("a toolset's name in activeTools stands for all of its tools", async () => {
  const tools = { crm_own: { inputSchema: z.object({}), execute: () => 'ok' } }
  const world = await worldWith({ find, add: {} }, {}, { tools, beforeTurn: () => ({ activeTools: ['crm'] }) })
  await world.say('crm_find {"who":"Bo"}')
  expect(offered().sort()).toEqual(['crm_add', 'crm_find'])
  expect(await statuses(world)).toEqual(['completed'])
})
