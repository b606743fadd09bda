import { tool } from 'turnkeep'
import { z } from 'zod'
import { fromFormat2 } from '../../src/record/format/format-2'
import { emptyHead } from '../../src/record/head'
import { createFleet, HOUR, MINUTE, refusal, SECOND, words } from './fleet'
import { idOf } from './world'

const DELAYED = expect.stringContaining('My answer is delayed')
const FAILED = expect.stringContaining('could not reach the language model')
const thread = (fleet) => fleet.engine().threads.get(idOf('ann'))
const callOf = (toolName) => ({
  text: '',
  message: { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', toolName, input: {} }] },
  calls: [{ callId: 'c', toolName, input: {} }],
})

function downFor(ms, agent = {}, retryAfterMs = undefined) {
  const fleet = createFleet(agent)
  fleet.model = ({ model }) => (!model && fleet.now() < ms ? refusal(503, retryAfterMs) : undefined)
  return fleet
}

test('a held thread says so in the list, is logged once it is long, and is not logged as late', async () => {
  const fleet = downFor(15 * MINUTE)
  fleet.say('hi')
  await fleet.pass(9 * MINUTE)
  expect((await fleet.engine().threads.list({})).items).toMatchObject([
    { status: 'running', hold: { reason: 'model' } },
  ])
  expect([fleet.logged('hold.begun').length, fleet.logged('hold.long')]).toEqual([1, []])
  await fleet.pass(9 * MINUTE)
  expect(fleet.logged('hold.long')[0]).toMatchObject({ reason: 'model', threadId: idOf('ann') })
  expect([fleet.logged('input.late'), (await thread(fleet)).hold]).toEqual([[], undefined])
})

test('no instance asks before Retry-After, though the person writes again', async () => {
  const fleet = downFor(SECOND, {}, 5 * MINUTE)
  for (let n = 0; n < 6; n++) fleet.say(`m${n}`, { afterMs: n * 20 * SECOND })
  await fleet.pass(6 * MINUTE)
  expect(fleet.calls[1].at).toBeGreaterThanOrEqual(5 * MINUTE)
  expect(fleet.texts()).toEqual([DELAYED, ...[0, 1, 2, 3, 4, 5].map((n) => `Echo: m${n}`)])
})

test('a person is told once, though each step of the turn is held', async () => {
  const fleet = createFleet({ tools: { act: tool({ inputSchema: z.object({}), execute: () => 'done' }) } })
  const answers = [refusal(429, 20 * SECOND), callOf('act'), refusal(429, 20 * SECOND), words('Done.')]
  fleet.model = () => answers.shift()
  fleet.say('hi')
  await fleet.pass(2 * MINUTE)
  expect(fleet.texts()).toEqual([DELAYED, 'Done.'])
})

test('messages wait an hour each, then fail, and an operator runs one again and dismisses the other', async () => {
  const fleet = downFor(2 * HOUR)
  fleet.say('one')
  fleet.say('two', { afterMs: 10 * MINUTE })
  await fleet.pass(59 * MINUTE)
  expect([fleet.texts(), await fleet.concerns()]).toEqual([[DELAYED], []])
  await fleet.pass(2 * MINUTE)
  expect(fleet.texts()).toEqual([DELAYED, FAILED])
  await fleet.pass(10 * MINUTE)
  expect(await fleet.concerns()).toMatchObject([
    { kind: 'unansweredTurn', turn: 1, reason: 'model', text: 'one' },
    { kind: 'unansweredTurn', turn: 2, reason: 'model', text: 'two' },
  ])

  await fleet.pass(HOUR)
  const settle = (turn, action) =>
    fleet.act((engine) => engine.settle(idOf('ann'), { kind: 'unansweredTurn', turn, action }))
  await settle(1, 'dismiss')
  await settle(2, 'retry')
  await expect(settle(2, 'retry')).rejects.toMatchObject({ code: 'unanswered_turn_not_found' })
  expect([fleet.texts(), await fleet.concerns()]).toEqual([[DELAYED, FAILED, FAILED, 'Echo: two'], []])
})

test("a reminder's prompt waits a day in silence, and is then kept for an operator", async () => {
  const fleet = downFor(25 * HOUR, {}, 50 * MINUTE)
  fleet.say('Revoke access', { kind: 'prompt' })
  await fleet.pass(23 * HOUR)
  expect([fleet.texts(), await fleet.concerns()]).toEqual([[], []])
  await fleet.pass(2 * HOUR)
  await fleet.act((engine) => engine.settle(idOf('ann'), { kind: 'unansweredTurn', turn: 1, action: 'retry' }))
  expect(fleet.texts()).toEqual([FAILED, 'Echo: [Turnkeep] Revoke access'])
})

test.each(['stop', ' Stop! ', '/stop'])(
  'a person who writes %j stops their held turn and their waiting messages',
  async (text) => {
    const fleet = downFor(5 * MINUTE)
    fleet.say('one')
    fleet.say('two', { afterMs: MINUTE })
    fleet.say('three', { afterMs: MINUTE + SECOND, from: 'bob', chat: 'ann' })
    fleet.say(text, { afterMs: 2 * MINUTE })
    await fleet.pass(2 * MINUTE + 2 * SECOND)
    expect(fleet.texts().slice(0, 2)).toEqual([DELAYED, 'Stopped.'])
    await fleet.pass(10 * MINUTE)
    expect(fleet.texts().filter((said) => said.startsWith('Echo'))).toEqual([expect.stringContaining('three')])
  },
)

test('outside a hold, "stop" is a message like any other', async () => {
  const fleet = createFleet()
  fleet.say('one')
  fleet.say('stop', { afterMs: 100 })
  await fleet.pass(MINUTE)
  expect(fleet.texts()).toEqual(['Echo: one', 'Echo: stop'])
})

test.each([
  [30 * SECOND, { status: 'completed', replies: [{ text: 'Echo: hi' }] }],
  [HOUR, { status: 'failed', error: { code: 'model_unavailable' } }],
])('a caller who waits through an outage of %i ms hears in time, and needs no operator', async (ms, answer) => {
  const fleet = downFor(ms)
  const asking = (engine) => engine.ask(fleet.submission('hi'), { withinMs: 200 * SECOND })
  expect(await fleet.act(asking, 190 * SECOND)).toMatchObject(answer)
  expect([fleet.texts(), await fleet.concerns()]).toEqual([[], []])
})

test('the fallbacks are tried in order before a hold, also by a sub-agent, and usage names the one that answered', async () => {
  const fallbackModels = ['first', 'second'].map((modelId) => ({ modelId, doStream() {} }))
  const fleet = createFleet({ fallbackModels, agents: { helper: { description: 'Helps.' } } }, { size: 1 })
  const asksHelper = { ...callOf('helper'), calls: [{ callId: 'c', toolName: 'helper', input: { task: 'Help.' } }] }
  fleet.model = ({ model, text }) =>
    model?.modelId !== 'second' ? refusal(503) : text === 'hi' ? asksHelper : words('Done.')
  fleet.say('hi')
  await fleet.pass(MINUTE)
  expect([fleet.texts(), fleet.logged('hold.begun')]).toEqual([['Done.'], []])
  expect(fleet.calls.slice(0, 5).map(({ request }) => request.model?.modelId)).toEqual([
    undefined,
    undefined,
    'first',
    'first',
    'second',
  ])
  const usage = await fleet.act((engine) =>
    engine.controls.usage.report({ from: '2030-01-07', to: '2030-01-07', by: 'model' }),
  )
  expect(usage).toMatchObject([{ key: 'second', inputTokens: 30 }])
})

test('one prompt that the model always fails on holds up no other conversation', async () => {
  const fleet = createFleet({}, { size: 1 })
  fleet.model = ({ text }) => (text === 'poison' ? refusal(500) : undefined)
  fleet.say('poison')
  for (let n = 0; n < 60; n++) fleet.say('hi', { from: `p${n}`, afterMs: n * 3 * SECOND })
  await fleet.pass(4 * MINUTE)
  expect(fleet.logged('hold.begun')).toMatchObject([{ threadId: idOf('ann') }])
})

describe('past the budget', () => {
  async function spent() {
    const commands = { '/ping': (turn) => turn.reply('pong') }
    const fleet = createFleet({ budget: { tokensPerUserPerDay: 20 }, commands }, { size: 1 })
    fleet.say('hi')
    fleet.say('Revoke access', { kind: 'prompt', afterMs: MINUTE })
    await fleet.pass(HOUR)
    expect([fleet.texts(), (await thread(fleet)).hold.reason]).toEqual([['Echo: hi'], 'budget'])
    return fleet
  }

  test("a reminder's prompt waits, and runs just after midnight", async () => {
    const fleet = await spent()
    await fleet.pass(15 * HOUR + 2 * MINUTE)
    expect(fleet.texts()).toEqual(['Echo: hi', 'Echo: [Turnkeep] Revoke access'])
  })

  test('it keeps no command and no other person waiting', async () => {
    const fleet = await spent()
    fleet.say('/ping', { runForMs: 0 })
    fleet.say('mine', { from: 'bob', chat: 'ann', afterMs: SECOND })
    await fleet.pass(10 * SECOND)
    expect(fleet.texts().slice(1)).toEqual(['pong', expect.stringContaining('mine')])
    await fleet.pass(16 * HOUR)
    expect(fleet.texts().slice(3)).toEqual(['Echo: [Turnkeep] Revoke access'])
  })
})

const times = { since: 1, retryAt: 2 }
test.each([
  [{ paused: { ...times, told: true } }, { reason: 'paused', ...times, notified: true }],
  [{ awaitsBuild: times }, { reason: 'otherBuild', ...times }],
  [
    { paused: { since: 5, retryAt: 6, told: false }, blocked: { missingTypes: ['T'], ...times, told: true } },
    { reason: 'missingTypes', missingTypes: ['T'], ...times, notified: true },
  ],
])('what format 2 stored as %j is one hold', (work, hold) => {
  expect(fromFormat2({ ...emptyHead(0), work: { ...work, busySince: 1 } }).work).toEqual({ hold, busySince: 1 })
})
