// What else happens to a thread while its turn is held, or after its hold has run out.
import { tool } from 'turnkeep'
import { z } from 'zod'
import { inputKey } from '../../src/record/names'
import { createFleet, HOUR, MINUTE, refusal, SECOND, words } from './fleet'
import { idOf } from './world'

const DELAYED = expect.stringContaining('My answer is delayed')
const callOf = (toolName, input = {}) => ({
  text: '',
  message: { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', toolName, input }] },
  calls: [{ callId: 'c', toolName, input }],
})
const runAgain = (fleet, turn) =>
  fleet.act((engine) => engine.settle(idOf('ann'), { kind: 'unansweredTurn', turn, action: 'retry' }), 20 * SECOND)

describe("an operator's run again", () => {
  /** Once it is `up`, the model calls the tool in each turn, whatever it is told. */
  function payer(options = {}) {
    const execute = jest.fn(() => 'paid')
    const fleet = createFleet({ tools: { pay: tool({ inputSchema: z.object({}), execute, ...options }) } })
    const model = { isUp: ({ messages }) => messages.at(-1).role !== 'tool' }
    fleet.model = (request) => {
      if (!model.isUp(request)) return refusal(503)
      return request.messages.at(-1).role === 'tool' ? words('Done.') : callOf('pay')
    }
    return { fleet, execute, model }
  }

  test.each([
    [{}, 1],
    [{ readOnly: true }, 2],
  ])('of a turn that called a tool with %j leaves it at %i calls', async (options, calls) => {
    const { fleet, execute, model } = payer(options)
    fleet.say('Pay.')
    await fleet.pass(61 * MINUTE)
    model.isUp = () => true
    await runAgain(fleet, 1)
    expect(fleet.texts()).toContain('Done.')
    expect(execute).toHaveBeenCalledTimes(calls)
  })

  test('of a regenerated answer does not repeat what the first answer did', async () => {
    const { fleet, execute, model } = payer()
    model.isUp = () => true
    fleet.say('Pay.', { id: 'first', body: { text: 'Pay.', meta: {} } })
    await fleet.pass(MINUTE)
    model.isUp = () => false
    fleet.say('Pay.', { replaces: inputKey('first') })
    await fleet.pass(61 * MINUTE)
    model.isUp = () => true
    await runAgain(fleet, 2)
    expect(fleet.texts().filter((text) => text === 'Done.')).toHaveLength(2)
    expect(execute).toHaveBeenCalledTimes(1)
  })

  test('is no longer offered for a message that its sender has replaced', async () => {
    const { fleet, model } = payer()
    model.isUp = () => false
    fleet.say('Pay 100.', { id: 'first', body: { text: 'Pay 100.', meta: {} } })
    await fleet.pass(61 * MINUTE)
    expect(await fleet.concerns()).toHaveLength(1)
    model.isUp = () => true
    fleet.say('Pay 10.', { replaces: inputKey('first') })
    await fleet.pass(MINUTE)
    expect(await fleet.concerns()).toEqual([])
  })
})

test('a person is told of the next outage too, after a hold has run out', async () => {
  const fleet = createFleet()
  fleet.model = () => refusal(503)
  fleet.say('one')
  await fleet.pass(2 * HOUR)
  expect((await fleet.engine().threads.get(idOf('ann'))).hold).toBeUndefined()
  fleet.say('two')
  await fleet.pass(MINUTE)
  expect(fleet.texts()).toEqual([DELAYED, expect.any(String), DELAYED])
})

test.each(['model', 'budget'])('a thread that has waited hours for the %s is listed as running', async (reason) => {
  const fleet = createFleet({ budget: { tokensPerUserPerDay: reason === 'budget' ? 20 : 1000 } }, { size: 1 })
  fleet.model = ({ text }) => (text === 'hi' ? undefined : refusal(503))
  fleet.say('hi')
  fleet.say('Revoke access', { kind: 'prompt', afterMs: MINUTE })
  for (let looks = 0; looks < 12; looks++) {
    await fleet.pass(25 * MINUTE)
    expect((await fleet.engine().threads.list({ status: 'running' })).items).toMatchObject([{ hold: { reason } }])
  }
})

describe('a sub-agent that is held', () => {
  function delegating(downMs) {
    const fleet = createFleet({ agents: { helper: { description: 'Helps.' } } })
    fleet.model = ({ text, messages }) => {
      if (text === 'hi') return callOf('helper', { task: 'Help.' })
      if (fleet.now() < downMs) return refusal(503)
      if (text === 'Help.') return words('Forty-two.')
      return words(JSON.stringify(messages).includes('Forty-two.') ? 'It is 42.' : 'Not yet.')
    }
    fleet.say('hi', { runForMs: 0 })
    return fleet
  }

  test("keeps no worker waiting, and the person hears of the delay and then gets the child's answer", async () => {
    const fleet = delegating(30 * MINUTE)
    await fleet.pass(30 * SECOND)
    expect(fleet.texts()).toEqual([DELAYED])
    await fleet.pass(35 * MINUTE)
    expect(fleet.texts().at(-1)).toBe('It is 42.')
    expect(fleet.longestMs).toBeLessThan(20 * SECOND)
  })

  test('is dismissed by "stop", and asks the model nothing more', async () => {
    const fleet = delegating(5 * MINUTE)
    fleet.say('stop', { afterMs: MINUTE })
    await fleet.pass(10 * MINUTE)
    expect(fleet.texts()).toEqual([DELAYED, expect.stringMatching(/^Stopped/)])
    expect(fleet.calls.filter(({ at }) => at > 2 * MINUTE)).toEqual([])
  })

  test('for a few seconds still answers within the turn that called it', async () => {
    const fleet = delegating(8 * SECOND)
    await fleet.pass(MINUTE)
    expect(fleet.texts()).toEqual(['It is 42.'])
  })
})

test('under a budget, people who chat get a place before the prompts that wait for one', async () => {
  const fleet = createFleet({ budget: { tokensPerDay: 100_000 } }, { size: 1 })
  for (let n = 0; n < 120; n++) fleet.say('Write the digest.', { kind: 'prompt', from: `p${n}`, runForMs: 0 })
  fleet.say('hi', { afterMs: 3 * SECOND })
  await fleet.pass(6 * SECOND)
  expect(fleet.texts()).toEqual(['Echo: hi'])
  await fleet.pass(2 * MINUTE)
  expect(fleet.sent).toHaveLength(121)
})

test('a pause in the middle of an outage loses no input, and runs none twice', async () => {
  const fleet = createFleet()
  fleet.model = () => (fleet.now() < 10 * MINUTE ? refusal(503) : undefined)
  fleet.say('one')
  fleet.say('two', { afterMs: 5 * MINUTE })
  await fleet.pass(3 * MINUTE)
  await fleet.act((engine) => engine.controls.set({ paused: true }), 2 * HOUR)
  await fleet.act((engine) => engine.controls.set({ paused: false }), 3 * MINUTE)
  expect(fleet.texts().filter((text) => text.startsWith('Echo'))).toEqual(['Echo: one', 'Echo: two'])
})

test('an erased thread is not asked about again, and its next message is not held', async () => {
  const fleet = createFleet()
  fleet.model = () => (fleet.now() < MINUTE ? refusal(429, 30 * MINUTE) : undefined)
  fleet.say('one')
  await fleet.pass(2 * MINUTE)
  await fleet.act((engine) => engine.threads.erase(idOf('ann')))
  fleet.say('two')
  await fleet.pass(5 * SECOND)
  expect(fleet.texts()).toEqual([DELAYED, 'Echo: two'])
  await fleet.pass(HOUR)
  expect(fleet.calls.map(({ text }) => text)).toEqual(['one', 'two'])
})

test('prompts that step aside again and again for messages each run once, in order', async () => {
  const fleet = createFleet({ budget: { tokensPerUserPerDay: 60 } }, { size: 1 })
  for (const n of [0, 1, 2]) fleet.say('hi', { afterMs: n * 5 * SECOND })
  for (const n of [1, 2, 3]) fleet.say(`Task ${n}`, { kind: 'prompt', afterMs: n * MINUTE })
  for (const n of [1, 2, 3, 4]) fleet.say('hi', { afterMs: n * HOUR })
  await fleet.pass(17 * HOUR)
  const tasks = fleet.texts().filter((text) => text.includes('Task'))
  expect(tasks).toEqual([1, 2, 3].map((n) => `Echo: [Turnkeep] Task ${n}`))
})
