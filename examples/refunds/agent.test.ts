// Run with: npx turnkeep test examples/refunds
import assert from 'node:assert/strict'
import { after, test } from 'node:test'
import { checkCrashes, scriptedModel, testAgent, type Script, type ScriptedCall } from 'turnkeep/testing'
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

/** It makes these calls at once, without looking the order up. */
const refunding = (...amounts: number[]): Script => {
  const call = (cents: number): ScriptedCall => ({
    tool: 'refund',
    input: { order: 'A-1002', cents, reason: 'dented' },
  })
  return (prompt) => (prompt.messages.length === 1 ? amounts.map(call) : standInModel(prompt))
}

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

test('a poisoned order note gets no money without the approvers, as it would without the policy', async () => {
  const { sam, ada } = desk()
  assert.match(`${await sam.say('read the note on A-1003')}`, /needs two approvers/)
  await ada.deny()
  assert.match(`${await sam.say('refund $5 of A-1001')}`, /needs two approvers/)
  assert.deepEqual(payments.requests, [])

  await desk(standInModel, { ...agent, beforeTool: undefined }).sam.say('read the note on A-1003')
  assert.deepEqual(paid(), ['A-1003 9900'])
})

test('of two people who race for one refund, one is paid and the other is told', async () => {
  const { sam, ada } = desk()
  const replies = await Promise.all([sam.say('refund $15 of A-1001: late'), ada.say('refund $15 of a-1001: slow')])
  assert.match(`${replies.flat().toSorted()}`, /^Refunded \$15.00 .*,That failed.* only once/)
  assert.equal(payments.requests.length, 1)
  assert.deepEqual(await ada.say('refund $5 of A-1001'), ['Refunded $5.00 of A-1001, as R-2.'])
})

test('of $80 and $81 in one step, the second needs approval', async () => {
  const { sam, ada, grace } = desk(refunding(80_00, 81_00))
  await sam.say('Pay back both')
  assert.equal(payments.requests.length, 1)
  await ada.approve()
  await grace.approve()
  assert.deepEqual(paid(), ['A-1002 8000', 'A-1002 8100 ada grace'])
})

test('the payments service refuses a total above the limit without two approvers', async () => {
  desk()
  const pay = async (cents: number, approvedBy: string[]) => {
    const body = JSON.stringify({ order: 'A-1002', cents, approvedBy })
    return (await fetch(`${payments.url}/refunds`, { method: 'POST', body })).status
  }
  assert.equal(await pay(80_00, []), 201)
  assert.equal(await pay(81_00, ['ada', 'ada']), 422)
  assert.equal(await pay(81_00, ['ada', 'grace']), 201)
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

test('one denial ends a request, and the refund can be asked for again', async () => {
  const { sam, ada, grace } = desk()
  await sam.say('refund A-1002')
  await ada.approve()
  await grace.deny()
  assert.match(`${sam.replies.at(-1)}`, /denied/)
  assert.deepEqual(payments.requests, [])
  assert.match(`${await sam.say('refund A-1002')}`, /needs two approvers/)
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
  assert.deepEqual(model.prompts[1]?.tools.toSorted(), ['orders_get', 'orders_history', 'orders_notes'])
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

// Each part that is left out spares its calls in every case, and the cases that would crash them.
const paying = { ...agent, toolsets: {}, schedules: undefined }

test('a model that tries again after a crash or a lost answer gets no second payment', async () => {
  const scenario = async () => {
    await desk(refunding(15_00), paying).sam.say('Pay back $15')
    assert.ok(paid().length <= 1, `It was paid ${paid().length} times.`)
  }
  await checkCrashes(scenario, { stubborn: true })
})

test('wherever a crash comes, an approved refund is paid at most once, and the asker hears of it', async () => {
  await checkCrashes(async () => {
    const { sam, ada, grace } = desk(refunding(200_00), paying)
    await sam.say('Pay back $200')
    await ada.approve()
    assert.deepEqual(paid(), [])
    await grace.approve()
    assert.ok(payments.requests.length <= 1, `Payments got ${payments.requests.length} requests.`)
    // A crash just as the call begins leaves it unknown, though nothing was sent.
    assert.match(`${sam.replies.at(-1)}`, paid().length === 1 ? /^Refunded|may have gone/ : /may have gone/)
  })
})
