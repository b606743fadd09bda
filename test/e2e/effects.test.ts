// Ways in which a model, a client or a person asks again, on running hosts. The backend pays once for each key.
import { randomUUID } from 'node:crypto'
import OpenAI from 'openai'
import { z } from 'zod'
import { startStack } from '../support/api-stack'
import { breaks } from '../support/breaking-server'
import { startJsonServer } from '../support/json-server'
import { startMcpServer } from '../support/mcp-server'
import { call, plan, planningScript } from '../support/planning-model'
import { waitFor } from '../support/wait-for'

const requests = []
let stack, backend, bank, host, other, account

const requestsFor = () => requests.filter((request) => request.account === account)
const payments = () => new Set(requestsFor().map(({ key }) => key)).size
const asked = ({ output }) => output.filter(({ type }) => type === 'mcp_approval_request')
/** `first` is how the backend fails to answer the account's first request, after it has paid. */
const tool = (name, input = {}) => call(name, { account, ...input })

beforeAll(async () => {
  backend = await startJsonServer<{ account: string; first?: string }>(async (body, { url }, response) => {
    const earlier = requests.filter((request) => request.account === body.account)
    if (url === '/total') return void response.end(String(earlier.reduce((sum, { cents }) => sum + cents, 0)))
    requests.push(body)
    breaks[(earlier.length === 0 && body.first) || 'answer'](response)
  })
  bank = await startMcpServer({ pay: { inputSchema: { account: z.string() } } })
  stack = await startStack('blob', '../e2e/fixtures/effects-agent.cjs')
  stack.model.script = planningScript()
  const settings = { BACKEND_URL: backend.url, MCP_URL: bank.url }
  ;[host, other] = await Promise.all([stack.startHost(settings), stack.startHost(settings)])
})
afterAll(() => Promise.all([stack.stop(), backend.stop(), bank.stop()]))
beforeEach(() => void (account = randomUUID()))

async function chat(text, trigger = 'submit-message') {
  const messages = [{ id: 'first', role: 'user', parts: [{ type: 'text', text }] }]
  return (await host.post('/api/chat', { id: account, messages, trigger })).text()
}

async function command(name) {
  await host.say(account, `${name} ${account}`)
  return (await stack.connector.waitForMessages(account))[0].text
}

test.each(['reset', 'hang'])(
  'a safe tool whose first answer is lost by a %s pays once, under one key',
  async (first) => {
    const response = await host.ask(plan(tool('pay_safe', { first }), tool('pay_safe', { first })))
    expect([payments(), requestsFor().length > 1, asked(response)]).toEqual([1, true, []])
  },
)

test('a safe tool that has paid does not pay again on Regenerate, and the model is told', async () => {
  await chat(plan(tool('pay_safe')))
  expect(await chat(plan(tool('pay_safe')), 'regenerate-message')).toContain('tool-approval-request')
  expect(payments()).toBe(1)
  expect(JSON.stringify(stack.model.requests.at(-1).messages)).toContain('you made these calls: pay_safe')
})

test('a reminder is not set again on Regenerate', async () => {
  await chat(plan(tool('remind')))
  expect(await chat(plan(tool('remind')), 'regenerate-message')).toContain('tool-approval-request')
  const reminders = async () =>
    JSON.stringify(await host.read(`chat/${account}`)).split(`Stretch, ${account}`).length - 1
  expect(await waitFor(reminders)).toBe(1)
})

test.each(['reset', 'error'])('after a %s, a call that is reworded needs approval', async (first) => {
  const response = await host.ask(plan(tool('pay', { first, why: 'Broken' }), tool('pay', { why: 'broken' })))
  expect([payments(), asked(response).length]).toEqual([1, 1])
})

test("after a sub-agent's unknown call, a new child's needs approval", async () => {
  const first = await host.ask(plan(call('clerk', { task: plan(tool('pay', { first: 'reset' })) })))
  const again = await other.ask(plan(call('clerk', { task: plan(tool('pay')) })), first)
  expect([payments(), asked(again)]).toMatchObject([1, [{ name: 'pay' }]])
})

test.each([
  ['whole', (item) => item],
  ['without their status', ({ status: _status, ...item }) => item],
  ['by reference', ({ id }) => ({ type: 'item_reference', id })],
])('a history whose items are resent %s keeps its doubt, also later in that thread', async (_name, resend) => {
  const { output } = await host.ask(plan(tool('pay', { first: 'reset' })))
  const next = await host.ask([
    { role: 'user', content: 'pay' },
    ...output.map(resend),
    { role: 'user', content: 'hi' },
  ])
  expect([asked(await host.ask(plan(tool('pay')), next)).length, payments()]).toEqual([1, 1])
})

test('a request that branches off before an unknown call keeps its doubt', async () => {
  const start = await host.ask('hello')
  await host.ask(plan(tool('pay', { first: 'reset' })), start)
  expect([asked(await other.ask(plan(tool('pay')), start)).length, payments()]).toEqual([1, 1])
})

test("the openai client's own retry pays only with approval", async () => {
  let isFirst = true
  const losing = async (url, init) => {
    const response = await fetch(url, init)
    if (!isFirst) return response
    isFirst = false
    throw new TypeError('fetch failed')
  }
  const openai = new OpenAI({ baseURL: `${host.url}/api/v1`, apiKey: 'unused', fetch: losing })
  const response = await openai.responses.create({ input: plan(tool('pay')) })
  expect([payments(), asked(response).length]).toEqual([1, 1])
  await host.ask(
    [{ type: 'mcp_approval_response', approval_request_id: asked(response)[0].id, approve: true }],
    response,
  )
  expect(payments()).toBe(2)
})

test("an MCP server's internal error is unknown", async () => {
  let calls = 0
  bank.intercept = (method, response, id) =>
    method === 'tools/call' &&
    ++calls &&
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ jsonrpc: '2.0', id, error: { code: -32603, message: 'Internal error' } }))
  const response = await host.ask(plan(tool('bank_pay'), tool('bank_pay')))
  expect([calls, response.output[0].status, asked(response).length]).toEqual([1, 'incomplete', 1])
})

test('three identical calls in one answer pay once', async () => {
  await host.ask(plan([tool('pay'), tool('pay'), tool('pay')]))
  expect(requestsFor()).toHaveLength(1)
})

test('the same call at two steps has one card and one payment', async () => {
  const response = await host.ask(plan(tool('pay_approved'), tool('pay_approved')))
  const answers = asked(response).map(({ id }) => ({
    type: 'mcp_approval_response',
    approval_request_id: id,
    approve: true,
  }))
  await host.ask(answers, response)
  expect([answers.length, payments()]).toEqual([1, 1])
})

test('a currency that has no limit needs approval', async () => {
  const response = await host.ask(plan([tool('pay_in', { currency: 'NOK' }), tool('pay_in', { currency: 'EUR' })]))
  expect([requestsFor(), asked(response).length]).toMatchObject([[{ currency: 'EUR' }], 1])
})

test('of 80 and 81 in one step, the second needs approval', async () => {
  const response = await host.ask(plan([80, 81].map((cents) => tool('pay_up_to', { cents }))))
  expect([requestsFor(), asked(response)]).toMatchObject([
    [{ cents: 80 }],
    [{ arguments: expect.stringContaining('81') }],
  ])
  expect(response.output.filter(({ type }) => type === 'mcp_call')).toHaveLength(1)
})

test('people who race for one act on two hosts get it once', async () => {
  const people = ['ann', 'bob', 'cy', 'di', 'ed', 'flo'].map((id) => ({ id, conversation: `${account} ${id}` }))
  await Promise.all(
    people.map(({ id, conversation }, index) =>
      [host, other][index % 2].say(conversation, plan(tool('pay_once', { by: id })), { from: { id } }),
    ),
  )
  const replies = await Promise.all(people.map(({ conversation }) => stack.connector.waitForMessages(conversation)))
  expect([payments(), replies.filter(([{ text }]) => text.includes('only once')).length]).toEqual([1, 5])
})

test("a handler that catches a step's code refunds, though it goes on in the worker", async () => {
  expect([await command('/order'), payments()]).toEqual(['paid', 1])
})

test('a step whose result contains itself is not tried again', async () => {
  expect([await command('/retry'), payments()]).toEqual(['paid', 1])
})

test('a name that two branches use is refused before the second runs', async () => {
  expect([await command('/branches'), payments()]).toEqual([expect.stringContaining('"charge" did complete'), 1])
})
