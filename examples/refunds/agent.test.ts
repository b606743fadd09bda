// Run with: npx turnkeep test examples/refunds
import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { checkCrashes, scriptedModel, testAgent, type Script } from 'turnkeep/testing'
import { refundsAgent } from './agent'
import { hideCards } from './cards'
import { standInModel } from './stand-ins/model'
import { startOrders } from './stand-ins/orders'
import { startPayments } from './stand-ins/payments'

const [orders, payments] = await Promise.all([startOrders(), startPayments()])
after(() => [orders, payments].forEach((server) => server.close()))

const agent = refundsAgent({ ORDERS_URL: orders.url, PAYMENTS_URL: payments.url })

/** A new app and empty books, at noon in New York. Sam is no approver. */
function desk(script: Script = standInModel, build = agent) {
  const model = scriptedModel(script)
  const app = testAgent(build, { model, now: new Date('2027-03-01T17:00:00Z') })
  Object.assign(payments, { requests: [], paid: [], now: () => app.now, beforeAnswer: () => 201 })
  return { model, sam: app.as('sam'), ada: app.as('ada'), grace: app.as('grace') }
}

const paid = () => payments.paid.map(({ order, cents, approvedBy }) => [order, cents, ...approvedBy].join(' '))

test('it answers from the policy, and cites it', async () => {
  const { sam, model } = desk()
  assert.match(`${await sam.say('What about DAMAGED goods?')}`, /refunded in full.*\[1\]$/)
  assert.match(JSON.stringify(model.prompts), /\[1\] Damaged goods/)
})

test("it reads an order over MCP, and hides the order's card", async () => {
  const { sam } = desk()
  assert.deepEqual(await sam.say('show a-1003'), ["A-1003 is Noor's desk, $950.00, paid with [card hidden]."])
})

test('a card number that someone types never reaches the model', async () => {
  const { sam, model } = desk()
  assert.match(`${await sam.say('refund A-1001 to 4242424242424242')}`, /looks like a card number/)
  await sam.say('hello')
  assert.doesNotMatch(JSON.stringify(model.prompts), /4242/)
})

test('card numbers are found however they are spaced, and dates and amounts are not', () => {
  for (const card of ['4242-4242-4242-4242', '4242\u00a04242  4242\n4242', '3782 822463 10005', '378282246310005']) {
    assert.equal(hideCards(`Card ${card}, 12/29`), 'Card [card hidden], 12/29')
  }
  const harmless = 'A-1001 of 2027-03-01 2027-03-02, $1,250.00'
  assert.equal(hideCards(harmless), harmless)
})

test('a small refund is paid at once, until the parts pass the limit', async () => {
  const { sam } = desk()
  assert.deepEqual(await sam.say('refund $100 of A-1002'), ['Refunded $100.00 of A-1002, as R-1.'])
  assert.match(`${await sam.say('refund $0.01 of A-1002')}`, /needs two approvers/)
  assert.deepEqual(paid(), ['A-1002 10000'])
})

test('a large refund needs two approvers other than the asker', async () => {
  const { ada, grace } = desk()
  const linus = ada.as('linus')
  await ada.say('refund A-1002: arrived broken')
  const { id } = (await ada.executions()).at(-1)!
  await assert.rejects(ada.approve(id), { code: 'not_an_approver' })
  await grace.approve()
  await grace.approve(id)
  assert.deepEqual(paid(), [])
  await linus.approve()
  assert.deepEqual(paid(), ['A-1002 48000 grace linus'])
  assert.equal(ada.replies.at(-1), 'Refunded $480.00 of A-1002, as R-1.')
})

test('one denial ends a request', async () => {
  const { sam, ada, grace } = desk()
  await sam.say('refund A-1002')
  await ada.approve()
  await grace.deny()
  assert.match(`${sam.replies.at(-1)}`, /denied/)
  assert.deepEqual(payments.requests, [])
})

test('after a 5xx the refund is unknown, until the payments service reports it', async () => {
  const { sam } = desk()
  payments.beforeAnswer = () => 502
  assert.match(`${await sam.say('refund $10 of A-1001')}`, /may have gone through/)
  const [result] = payments.paid
  assert.deepEqual(await sam.complete(result!.operationId, { result }), ['Refunded $10.00 of A-1001, as R-1.'])
  assert.equal(payments.requests.length, 1)
})

test('research goes to a sub-agent, which cannot refund and passes on no card number', async () => {
  const { sam, model } = desk()
  assert.match(`${await sam.say('research Kim')}`, /^Research says: A-1001 .* A-1002 /)
  assert.deepEqual(model.prompts[1]?.tools.toSorted(), ['orders_get', 'orders_history'])
  assert.doesNotMatch(JSON.stringify(await sam.history()), /4242 4242/)
})

test('the approvers get a digest at 8 each morning', async () => {
  const { sam, ada, grace } = desk()
  await sam.say('refund $15 of A-1001')
  assert.deepEqual(await ada.advance({ hours: 19, minutes: 59 }), [])
  const digest = 'Refunds in the last 25 hours: $15.00.\n- A-1001: $15.00, within the limit'
  assert.deepEqual(await ada.advance({ minutes: 2 }), [digest])
  assert.deepEqual(grace.replies, [digest])
})

test('wherever a crash comes, an approved refund is paid at most once, and the asker hears of it', async () => {
  const large = { tool: 'refund', input: { order: 'A-1002', cents: 200_00, reason: 'dented' } }
  const script: Script = (prompt) => (prompt.messages.length === 1 ? large : standInModel(prompt))
  // Each part that is left out spares its calls in every case, and the cases that would crash them.
  const paying = { ...agent, toolsets: {}, schedules: undefined }
  await checkCrashes(async () => {
    const { sam, ada, grace } = desk(script, paying)
    await sam.say('Pay back $200')
    await ada.approve()
    assert.deepEqual(paid(), [])
    await grace.approve()
    assert.ok(payments.requests.length <= 1, `Payments got ${payments.requests.length} requests.`)
    // A crash just as the call begins leaves it unknown, though nothing was sent.
    assert.match(`${sam.replies.at(-1)}`, paid().length === 1 ? /^Refunded|may have gone/ : /may have gone/)
  })
})
