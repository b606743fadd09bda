import { tool } from 'turnkeep'
import { z } from 'zod'
import { ModelError } from '../../src/agent/model/ports'
import { createFleet, MINUTE, refusal, SECOND } from './fleet'
import { idOf } from './world'

const ANN = idOf('ann')
const callOf = (toolName) => ({
  text: '',
  message: { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', toolName, input: {} }] },
  calls: [{ callId: 'c', toolName, input: {} }],
})
const rejection = () => new ModelError('refused', 'The model answered 401.')
const retry = (fleet, turn) => fleet.act((engine) => engine.settle(ANN, { kind: 'turn', turn }))
const NOT_RETRYABLE = { code: 'turn_not_retryable' }

async function afterSaying(text, answers, agent = {}) {
  const fleet = createFleet(agent)
  fleet.model = () => answers.shift()
  fleet.say(text)
  await fleet.pass(20 * SECOND)
  return fleet
}

describe('running a turn again', () => {
  test('a failed turn runs again once, however often that is asked for', async () => {
    const fleet = await afterSaying('hi', [rejection()])
    expect([await fleet.engine().threads.retryableTurns(ANN), await fleet.concerns()]).toEqual([[1], []])
    const asked = await fleet.act((engine) =>
      Promise.allSettled([engine, fleet.engine()].map((one) => one.settle(ANN, { kind: 'turn', turn: 1 }))),
    )
    expect(asked.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected'])
    expect(fleet.texts().slice(1)).toEqual(['Echo: hi'])
    for (const turn of [1, 2, 3]) await expect(retry(fleet, turn)).rejects.toMatchObject(NOT_RETRYABLE)
  })

  test('a failed turn does not run again once the person has written again', async () => {
    const fleet = await afterSaying('hi', [rejection()])
    fleet.say('hi')
    await fleet.pass(5 * SECOND)
    await expect(retry(fleet, 1)).rejects.toMatchObject(NOT_RETRYABLE)
  })

  test('a tool that acted in the failed turn needs approval to act again, and the model has the whole message', async () => {
    const execute = jest.fn(() => 'paid')
    const text = `Pay. ${'Please. '.repeat(500)}`
    const answers = [callOf('pay'), rejection(), callOf('pay')]
    const fleet = await afterSaying(text, answers, { tools: { pay: tool({ inputSchema: z.object({}), execute }) } })
    await retry(fleet, 1)
    expect(fleet.calls[2].text).toBe(text)
    expect(execute).toHaveBeenCalledTimes(1)
    expect(await fleet.concerns()).toMatchObject([{ kind: 'waitingApproval' }])
  })

  test('a caller who waited may have tried again elsewhere, so every effect needs approval', async () => {
    const execute = jest.fn()
    const fleet = createFleet({ tools: { pay: tool({ inputSchema: z.object({}), execute }) } })
    const answers = [rejection(), callOf('pay')]
    fleet.model = () => answers.shift()
    await fleet.act(
      (engine) => engine.ask(fleet.submission('pay', { address: undefined }), { withinMs: 5 * SECOND }),
      MINUTE,
    )
    await retry(fleet, 1)
    expect([await fleet.concerns(), execute.mock.calls]).toMatchObject([[{ kind: 'waitingApproval' }], []])
  })

  test("a handler's steps do not run again, even after a second failure", async () => {
    const pay = jest.fn(() => 'paid')
    let faults = 2
    const handler = async (turn) => {
      const receipt = await turn.step('pay', pay)
      if (faults-- > 0) throw new Error('A bug.')
      turn.reply(receipt)
    }
    const fleet = await afterSaying('/pay', [], { commands: { '/pay': handler } })
    for (const turn of [1, 2]) await retry(fleet, turn)
    expect([fleet.texts().at(-1), pay.mock.calls.length]).toEqual(['paid', 1])
  })

  test('a held turn asks again at once, and is held again if the model still refuses', async () => {
    const fleet = await afterSaying('hi', [refusal(429, 20 * MINUTE), refusal(429, 20 * MINUTE)])
    await retry(fleet, 1)
    expect([fleet.calls.length, (await fleet.engine().threads.get(ANN)).hold.reason]).toEqual([2, 'model'])
    await retry(fleet, 1)
    expect(fleet.texts().at(-1)).toBe('Echo: hi')
  })

  test('an unanswered turn that was dismissed does not run again', async () => {
    const fleet = await afterSaying('hi', [refusal(429, 120 * MINUTE)])
    expect(await fleet.engine().threads.retryableTurns(ANN)).toEqual([1])
    await fleet.act((engine) => engine.settle(ANN, { kind: 'unansweredTurn', turn: 1, action: 'dismiss' }))
    await expect(retry(fleet, 1)).rejects.toMatchObject(NOT_RETRYABLE)
  })
})

test('a resolution is refused if the call has run again since it was shown', async () => {
  const execute = jest.fn((_input, { outcomeUnknown }) => {
    throw outcomeUnknown('No answer.')
  })
  const fleet = await afterSaying('pay', [callOf('pay')], {
    tools: { pay: tool({ inputSchema: z.object({}), execute }) },
  })
  const [execution] = (await fleet.engine().threads.executions(ANN)).items
  const resolution = { retry: true as const, ifUpdatedAt: Date.parse(execution.updatedAt) }
  const resolve = () =>
    fleet.act((engine) => engine.settle(ANN, { kind: 'call', executionId: execution.id, resolution }))
  await resolve()
  expect(await fleet.concerns()).toMatchObject([{ kind: 'unknownExecution' }])
  await expect(resolve()).rejects.toMatchObject({ code: 'concern_changed' })
  expect(execute).toHaveBeenCalledTimes(2)
})
