import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { defineAgent, tool } from 'turnkeep'
import { checkCrashes, scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'

const safe = { replay: 'safe', timeoutSeconds: 5 } as const

/** The bank makes one charge for each key, and one for each call without. */
const charging = (agentFor, script = []) =>
  async function scenario() {
    const charges = new Set()
    const charge = (key = Symbol()) => (charges.add(key), 'R-1')
    const chat = testAgent(defineAgent(agentFor(charge)), { model: scriptedModel(script) })
    assert.deepEqual(await chat.say('pay 7'), ['Paid.'])
    assert.equal(charges.size, 1, `The card was charged ${charges.size} times.`)
    assert.deepEqual(await chat.state(), { receipt: 'R-1' }, 'The receipt is missing.')
  }
const handling = (pay) =>
  charging((charge) => ({
    async onMessage(turn) {
      await pay(turn, charge)
      turn.reply('Paid.')
    },
  }))
const calling = (keyOf) =>
  charging(
    (charge) => ({
      tools: {
        pay: tool({
          ...{ inputSchema: z.object({}), replay: 'safe' },
          execute: (_input, context) => context.setState({ receipt: charge(keyOf(context)) }),
        }),
      },
    }),
    [{ tool: 'pay' }, 'Paid.'],
  )
const failureOf = (...call) => checkCrashes(...call).then(assert.fail, ({ message }) => message)

test.each([
  {
    fault: 'an effect outside a step',
    scenario: handling((turn, charge) => (turn.state.receipt = charge())),
    where: 'just before saving the end of the turn',
    broke: 'The card was charged 2 times.',
  },
  {
    fault: 'a safe tool that ignores its idempotency key',
    scenario: calling(() => undefined),
    where: 'just before saving the result of "pay"',
    broke: 'The card was charged 2 times.',
  },
  {
    fault: 'a step that changes state',
    scenario: handling((turn, charge) =>
      turn.step('charge', ({ idempotencyKey }) => void (turn.state.receipt = charge(idempotencyKey)), safe),
    ),
    where: 'just after saving the result of "charge"',
    broke: 'The receipt is missing.',
  },
])('finds $fault, and names a case that fails alone', async ({ scenario, where, broke }) => {
  const message = await failureOf(scenario)
  expect(message).toContain(`Where: During the turn for "pay 7", the process crashed ${where}.`)
  expect(message).toContain(`What broke: ${broke}`)
  expect(message).toContain('A new process took the turn over.')

  const counted = jest.fn(scenario)
  expect(await failureOf(counted, { only: /only: '(.*)'/.exec(message)[1] })).toBe(message)
  expect(counted).toHaveBeenCalledTimes(2)
})

test.each([
  [
    'handler',
    handling(async (turn, charge) => {
      turn.state.receipt = await turn.step('charge', ({ idempotencyKey }) => sleep(1, charge(idempotencyKey)), safe)
    }),
  ],
  ['tool', calling(({ idempotencyKey }) => idempotencyKey)],
])('passes the mended %s', async (_what, scenario) => {
  expect((await checkCrashes(scenario)).cases).toBeGreaterThan(20)
})

test('explains an outcome that became unknown', async () => {
  const scenario = handling(async (turn, charge) => (turn.state.receipt = await turn.step('charge', () => charge())))
  expect(await failureOf(scenario)).toContain('Nobody can tell whether "charge" had its effect')
})

test("finds a repeated write to the agent's own storage after its answer was lost", async () => {
  const onMessage = (turn) =>
    turn.step(
      'note',
      ({ idempotencyKey }) =>
        turn.storage.write({ [idempotencyKey]: {} }).catch(() => turn.storage.write({ again: {} })),
      safe,
    )
  const message = await failureOf(async () => {
    const chat = testAgent(defineAgent({ onMessage }))
    await chat.say('hi')
    assert.equal((await chat.storage.list('')).keys.length, 1)
  })
  expect(message).toContain('the answer was lost while your own storage.write()')
})

test('exact replies, approvals, operations, sign-ins, reminders and deployments all hold through every fault', async () => {
  const execute = async (_input, { getToken, schedule, inProgress }) => {
    await getToken('shop')
    schedule({ inSeconds: 3600, text: 'Still there?' })
    return inProgress()
  }
  const agent = defineAgent({ tools: { order: { inputSchema: z.object({}), approvers: ['boss'], ...safe, execute } } })
  await checkCrashes(async () => {
    const chat = testAgent(agent, {
      model: scriptedModel([{ tool: 'order' }, 'Asked.', 'Sign in.', 'Ordered.', 'Here.']),
    })
    const boss = chat.as('boss')
    assert.deepEqual(await chat.say('order'), ['Asked.'])
    await boss.approve()
    await chat.deploy(agent)
    assert.deepEqual(await chat.signIn('shop'), ['Ordered.'])
    assert.deepEqual(await chat.complete((await chat.executions())[0].operationId, { result: 1 }), ['Here.'])
    assert.deepEqual(await chat.advance({ hours: 1 }), ['Still there?'])
    assert.equal(boss.replies.length, 1)
  })
})

test('a mistake in the scenario is not blamed on a crash', async () => {
  const agent = defineAgent({ instructions: 'Hello.' })
  const model = scriptedModel(['Once.'])
  const outside = testAgent(agent, { model: scriptedModel(() => 'Hi.') })
  expect(await failureOf(() => assert.fail('Always.'))).toBe('Always.')
  expect(await failureOf(() => outside.say('hi'))).toContain('Call testAgent() inside the scenario')
  expect(await failureOf(() => testAgent(agent, { model }).say('hi'))).toContain('fails when it runs again')
  expect(
    await failureOf(
      calling(() => 'key'),
      { only: 'crashBefore@999' },
    ),
  ).toContain('has no case')
})
