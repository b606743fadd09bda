import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { defineAgent } from 'turnkeep'
import { checkCrashes, remote, scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'

const inputSchema = z.object({ order: z.string(), why: z.string() })
const PAY = { tool: 'pay', input: { order: 'A-1', why: 'broken' } }
const DELEGATE = { tool: 'clerk', input: { task: 'Pay A-1.' } }
const hideLoss = () => Promise.reject(new Error('The payment failed.'))

/** The bank makes one charge for each key, and one for each call without. */
const paying = (
  toolFor,
  { script = [PAY, 'Paid.'], agentFor = (tools): object => ({ tools }), onEnd = (_) => {} } = {},
) =>
  async function scenario() {
    const charges = new Set()
    const bank = remote(function charge(key = Symbol()) {
      return charges.add(key).size
    })
    const pay = { inputSchema, timeoutSeconds: 5, ...toolFor(bank) }
    const chat = testAgent(defineAgent(agentFor({ pay })), { model: scriptedModel(script) })
    await chat.say('pay')
    await onEnd(chat)
    assert.ok(charges.size <= 1, `Charged ${charges.size} times.`)
  }
const withClerk = (tools) => ({ tools, agents: { clerk: { description: 'Pays.', instructions: 'Pay.', tools } } })
const failureOf = (scenario, options = {}) =>
  checkCrashes(scenario, { stubborn: true, ...options }).then(assert.fail, ({ message }) => message)

test.each([
  {
    fault: 'a tool that turns a lost answer into a plain error',
    toolFor: (bank) => ({ execute: () => bank().catch(hideLoss) }),
    advice: /"pay" turned the lost answer into a plain error.*outcomeUnknown/,
  },
  {
    fault: 'such a tool whose key is made of the wording',
    toolFor: (bank) => ({ execute: ({ why }) => bank(why).catch(hideLoss) }),
    advice: /"pay" turned the lost answer into a plain error/,
  },
  {
    fault: 'a safe tool that ignores its key',
    toolFor: (bank) => ({ replay: 'safe', execute: () => bank() }),
    advice: /"pay" is marked replay: 'safe'.*ignores that key\. Send the key/,
  },
  {
    fault: 'an effect that is marked readOnly',
    toolFor: (bank) => ({ readOnly: true, execute: () => bank() }),
    advice: /"pay" is marked readOnly.*Remove readOnly/,
  },
])('finds $fault, and names the remedy', async ({ toolFor, advice }) => {
  const message = await failureOf(paying(toolFor))
  expect(message).toContain('the answer was lost while "pay" waited for the call of charge.')
  expect(message).toContain('What broke: Charged 2 times.')
  expect(message).toMatch(advice)
  expect(await failureOf(paying(toolFor), { only: /stubborn: true, only: '(.*)'/.exec(message)[1] })).toBe(message)
})

test('the model tries again only if it is asked to be stubborn', async () => {
  await checkCrashes(paying((bank) => ({ execute: () => bank().catch(hideLoss) })))
})

test.each([
  ['lets the error through', (bank) => ({ execute: () => bank() })],
  ['sends its key', (bank) => ({ replay: 'safe', execute: (_input, { idempotencyKey }) => bank(idempotencyKey) })],
  ['has a onceKey', (bank) => ({ onceKey: ({ order }) => order, execute: () => bank() })],
  ['fails before its effect', (bank) => ({ execute: (_input, { storage }) => storage.read(['a']).then(() => bank()) })],
])('passes a tool that %s', async (_what, toolFor) => {
  expect((await checkCrashes(paying(toolFor, { agentFor: withClerk }), { stubborn: true })).cases).toBeGreaterThan(20)
})

test('after a doubt it rewords, repeats in parallel and delegates', async () => {
  let seen
  const onEnd = async (chat) => {
    if ((await chat.executions())[0].status !== 'unknown') return
    assert.deepEqual(chat.replies, ['Paid.'])
    const parts = (await chat.history()).flatMap(({ content }) => content)
    seen ??= parts.filter(({ type }) => type === 'tool-call').map(({ toolName, input }) => input.why ?? toolName)
  }
  const scenario = paying((bank) => ({ execute: () => bank() }), { agentFor: withClerk, onEnd })
  await checkCrashes(scenario, { stubborn: true })
  expect(seen).toEqual(['broken', 'Broken', 'broken', 'broken', 'clerk'])
})

test("checks a sub-agent's tool", async () => {
  const setting = { agentFor: withClerk, script: [DELEGATE, PAY, 'Paid.', 'It is paid.'] }
  const careless = paying((bank) => ({ execute: () => bank().catch(hideLoss) }), setting)
  expect(await failureOf(careless)).toContain('"pay" turned the lost answer into a plain error')
  await checkCrashes(
    paying((bank) => ({ execute: () => bank() }), setting),
    { stubborn: true },
  )
})

test("loses the answer to a step's own fetch, and then puts fetch back", async () => {
  const { fetch: before } = globalThis
  let charges = 0
  const server = createServer((_request, response) => response.end(String(++charges))).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const url = `http://127.0.0.1:${(server.address() as { port: number }).port}/charges`
  const charge = () => fetch(`${url}?key=secret`, { method: 'POST' }).then(({ status }) => status, hideLoss)
  const onMessage = (turn) => turn.step('charge', charge).catch(() => turn.step('charge again', charge))
  const message = await failureOf(async () => {
    charges = 0
    await testAgent(defineAgent({ onMessage })).say('pay')
    assert.ok(charges <= 1)
  }).finally(() => server.close().closeAllConnections())
  expect(message).toContain(`the answer was lost while "charge" waited for POST ${url}.`)
  expect(message).toContain('"charge" turned the lost answer into a plain error')
  expect(globalThis.fetch).toBe(before)
})
