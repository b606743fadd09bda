import { tool as aiTool, jsonSchema } from 'ai'
import { defineAgent, tool } from 'turnkeep'
import { z } from 'zod'
import { openHead } from '../../src/record/format/stored-head'
import { startModelServer } from '../support/model-server'
import { waitFor } from '../support/wait-for'
import { ann, createWorld, DAY, gate, idOf } from './world'

let model
beforeEach(async () => void (model = await startModelServer()))
afterEach(() => model.stop())

const inputSchema = z.object({ n: z.number().default(1) })
const worldWith = (definition, more = {}) =>
  createWorld({ tools: { act: tool({ inputSchema, ...definition }), ...more } }, { model })
const told = () => model.requests.at(-1).last.text

/** Runs a tool that never returns on one instance, and has another take the turn over. */
async function interrupted(definition = {}) {
  const [keys, stall] = [[], gate()]
  const world = worldWith({
    execute: (_input, { idempotencyKey, setState }) => {
      setState({ runs: keys.push(idempotencyKey) })
      return keys.length === 1 ? stall.opened : 'again'
    },
    ...definition,
  })
  const first = world.say('act {}')
  await waitFor(() => keys.length === 1)
  await world.pass(31_000, world.instance())
  const release = (result) => (stall.open(result), first)
  return { world, keys, release }
}

test('the intent is stored before a tool runs, and its result and state with one commit after', async () => {
  let seen
  const world = worldWith({
    title: 'Act',
    async execute({ n }, { idempotencyKey, user, threadId, isGroup, setState }) {
      seen = { user, isGroup, execution: await world.stores.executions.get(threadId, idempotencyKey) }
      setState({ n })
      return { done: n }
    },
  })
  await world.say('act {}')
  expect(seen).toMatchObject({ user: ann, isGroup: false, execution: { status: 'inFlight', input: { n: 1 } } })
  expect(await world.executions()).toMatchObject([{ displayName: 'Act', status: 'completed', result: { done: 1 } }])
  expect(await world.stores.state.load(idOf())).toEqual({ n: 1 })
  expect(world.texts()).toEqual(['Result: {"done":1}'])
  expect((await world.history()).map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant'])
  expect((await world.events()).map(({ type }) => type).join()).toBe('input,step,toolStart,toolEnd,step,text,turnEnd')
})

test('a tool does not run if its intent cannot be stored', async () => {
  const execute = jest.fn()
  const world = worldWith({ execute })
  const write = world.threadStorage.write.bind(world.threadStorage)
  world.threadStorage.write = (changes, options) => {
    const heads = Object.entries(changes).flatMap(([key, value]) =>
      key.startsWith('heads/') ? openHead(value, '') : [],
    )
    if (!JSON.stringify(heads).includes('inFlight')) return write(changes, options)
    world.skip(60_000)
    throw new Error('down')
  }
  await world.say('act {}')
  expect(execute).not.toHaveBeenCalled()
  expect(world.logs).toContainEqual(expect.objectContaining({ event: 'run.interrupted' }))
})

test('calls of one step run side by side, and each keeps its change to the state', async () => {
  const both = gate()
  let started = 0
  const world = worldWith({
    async execute({ n }, { setState }) {
      if (++started === 2) both.open()
      await both.opened
      setState({ [`n${n}`]: n })
      return n
    },
  })
  model.next({ toolCalls: [1, 2].map((n) => ({ name: 'act', input: { n } })) })
  await world.say('both')
  expect(await world.stores.state.load(idOf())).toEqual({ n1: 1, n2: 2 })
  expect(new Set((await world.executions()).map(({ id }) => id)).size).toBe(2)
})

test.each([
  ['a tool that throws', { name: 'act' }, /no printer/],
  ['an unknown tool', { name: 'constructor' }, /no such tool.*act/],
  ['invalid arguments', { name: 'act', input: { n: 'x' } }, /invalid[^]*number/],
  ['broken JSON', { name: 'act', input: '{"n":' }, /not valid JSON/],
])('%s gives the model an error that it can act on', async (_name, call, error) => {
  const world = worldWith({ execute: () => Promise.reject(new Error('no printer')) })
  model.next({ toolCalls: [call] })
  await world.say('go')
  expect(told()).toMatch(error)
  await world.say('next')
  expect(world.texts().at(-1)).toBe('Echo: next')
})

test('AI SDK tools stand unchanged, and a schema may turn the input into more than JSON', async () => {
  const streaming = aiTool({
    inputSchema: jsonSchema({ type: 'object' }),
    async *execute() {
      yield* ['half', 'whole']
    },
    toModelOutput: ({ output }) => ({ type: 'text', value: `<${output}>` }),
  })
  const dated = z.object({ on: z.string().transform((text) => new Date(text)) })
  const world = worldWith({ inputSchema: dated, execute: ({ on }) => on.getUTCFullYear() }, { streaming })
  await world.say('streaming {}')
  await world.say('act {"on":"2031-05-05"}')
  expect(world.texts()).toEqual(['Result: <whole>', 'Result: 2031'])
})

test('a tool whose timeout does not fit the request starts in the worker, and the model is asked once', async () => {
  const execute = jest.fn(() => 'ok')
  const world = worldWith({ execute })
  await world.say('act {}', { runForMs: 30_000 })
  expect(await world.executions()).toMatchObject([{ status: 'pending' }])
  await world.pass()
  expect([execute.mock.calls.length, model.requests.length, world.texts()]).toEqual([1, 2, ['Result: ok']])
})

test('an interrupted safe call runs again under the same key', async () => {
  const { world, keys, release } = await interrupted({ replay: 'safe' })
  await release('stale')
  expect(keys).toEqual([keys[0], keys[0]])
  expect(world.texts()).toEqual(['Result: again'])
})

test('any other becomes unknown, and its late result settles it with its change to the state', async () => {
  const { world, keys, release } = await interrupted()
  expect(told()).toContain('"status":"unknown"')
  expect((await world.engine.threads.attention()).items[0].concerns).toMatchObject([{ kind: 'unknownExecution' }])
  await release('late')
  await world.pass()
  expect(keys).toHaveLength(1)
  expect(await world.executions()).toMatchObject([{ status: 'completed', result: 'late', resolvedBy: 'lateResult' }])
  expect(told()).toMatch(/^\[Turnkeep\].*act.*completed.*late/)
  expect(await world.stores.state.load(idOf())).toEqual({ runs: 1 })
  expect((await world.engine.threads.attention()).items).toEqual([])
})

test('asking again for an unknown call needs approval, whatever its input', async () => {
  const { world, keys, release } = await interrupted()
  await world.say('act {"n":2}')
  await world.say('act {"n":1}')
  expect(keys).toHaveLength(1)
  expect(world.cards()).toMatchObject([2, 1].map((n) => ({ input: { n }, repeatsUnknown: true })))
  await release()
})

test('an operator can have an unknown call run again, once', async () => {
  const { world, keys, release } = await interrupted()
  await world.engine.settle(idOf(), { kind: 'call', executionId: keys[0], resolution: { retry: true } })
  await expect(
    world.engine.settle(idOf(), { kind: 'call', executionId: keys[0], resolution: { retry: true } }),
  ).rejects.toThrow(/pending/)
  await world.pass()
  await release('stale')
  expect(keys).toEqual([keys[0], keys[0]])
  expect(await world.executions()).toMatchObject([{ status: 'completed', result: 'again' }])
})

test.each([
  [{ replay: 'never' }, 'unknown'],
  [{ replay: 'safe' }, 'unknown'],
  [{ readOnly: true }, 'failed'],
])('a timeout of a tool with %j is %s, though it throws when aborted', async (options, status) => {
  const execute = (_input, { abortSignal }) => new Promise((_, reject) => (abortSignal.onabort = reject))
  const world = worldWith({ ...options, timeoutSeconds: 0.05, execute })
  await world.say('act {}')
  await world.pass(60_000)
  expect(await world.executions()).toMatchObject([{ status }])
})

test('a result that cannot be saved is still a call that ran', async () => {
  const world = worldWith({ execute: () => 'x'.repeat(17 * 2 ** 20) })
  await world.say('act {}')
  expect(await world.executions()).toMatchObject([{ status: 'completed', error: expect.stringContaining('16 MB') }])
})

test('a result at the limit of nesting does not stop its thread', async () => {
  const world = worldWith({ execute: () => Array.from({ length: 250 }).reduce((inner) => [inner], 1) })
  await world.say('act {}')
  await world.say('next')
  expect(world.texts()).toEqual([expect.stringContaining('Result: [[['), 'Echo: next'])
})

test('the model gets the plain result if toModelOutput never answers', async () => {
  const world = worldWith({ execute: () => 'plain', toModelOutput: () => gate().opened })
  await world.say('act {}')
  expect(world.texts()).toEqual(['Result: plain'])
})

describe('an approved call on an instance that must first load the history', () => {
  async function approved(beforeFirstLoad) {
    const execute = jest.fn(() => 'done')
    const world = worldWith({ needsApproval: true, execute })
    for (const text of ['x'.repeat(9000), 'act {}']) await world.say(text)
    await world.pass(60_000)
    await world.engine.settle(idOf(), {
      kind: 'approval',
      executionId: world.cards()[0].executionId,
      approved: true,
      by: ann,
    })
    const read = world.threadStorage.read.bind(world.threadStorage)
    world.threadStorage.read = async (keys) => {
      if (!keys[0].startsWith('items/')) return read(keys)
      world.threadStorage.read = read
      await beforeFirstLoad(world)
      return read(keys)
    }
    await world.pass(0, world.instance())
    return { execute, status: (await world.executions())[0].status }
  }

  test('runs although a read fails', async () => {
    const { execute, status } = await approved(() => Promise.reject(new Error('down')))
    expect([execute.mock.calls.length, status]).toEqual([1, 'completed'])
  })

  test('does not begin after a stall in which it became unknown', async () => {
    const { execute, status } = await approved((world) => world.pass(62_000))
    expect([execute.mock.calls.length, status]).toEqual([0, 'unknown'])
  })
})

describe('approvals', () => {
  const boss = { id: '29:boss', aadObjectId: 'aaaaaaaa-0000-0000-0000-00000000000b' }

  test('the asker decides, two clicks run the tool once, and the conversation goes on meanwhile', async () => {
    const execute = jest.fn(() => 'granted')
    const world = worldWith({ needsApproval: ({ n }) => n > 1, execute })
    await world.say('act {"n":5}')
    await world.say('hello')
    const [{ executionId }] = world.cards()
    await expect(
      world.engine.settle(idOf(), { kind: 'approval', executionId, approved: true, by: boss }),
    ).rejects.toThrow(/Someone else/)
    await expect(
      world.engine.settle(idOf(), {
        kind: 'approval',
        executionId,
        approved: true,
        by: { operator: { actor: 'operator' } },
      }),
    ).rejects.toThrow(/Someone else/)
    const clicks = [world.engine, world.instance()].map((engine) =>
      engine.settle(idOf(), { kind: 'approval', executionId, approved: true, by: ann }),
    )
    expect((await Promise.all(clicks)).filter(({ changed }) => changed)).toHaveLength(1)
    await world.pass()
    expect(execute).toHaveBeenCalledTimes(1)
    expect(world.texts()).toEqual([expect.stringContaining('pending'), 'Echo: hello', expect.stringMatching(/granted/)])
    expect(await world.executions()).toMatchObject([
      { requestedBy: ann, approval: { decision: 'approved', decidedBy: ann, decidedAt: expect.any(String) } },
    ])
  })

  test('named approvers get the card in their own chat, and only they decide', async () => {
    const execute = jest.fn()
    const world = worldWith({ approvers: [` ${boss.aadObjectId.toUpperCase()} `], execute })
    await world.say('act {}')
    expect(told()).toContain('no approver could be reached')
    await world.say('hi', { conversationId: 'boss', user: boss })
    await world.say('act {}')
    const [{ to, executionId }] = world.cards()
    expect(to).toBe('boss')
    await expect(
      world.engine.settle(idOf(), { kind: 'approval', executionId, approved: true, by: ann }),
    ).rejects.toThrow(/Someone else/)
    await world.engine.settle(idOf(), { kind: 'approval', executionId, approved: false, by: boss })
    await world.pass()
    expect(told()).toContain('denied')
    expect(execute).not.toHaveBeenCalled()
  })

  test('a request expires, and a click after that runs nothing', async () => {
    const execute = jest.fn()
    const world = worldWith({ needsApproval: true, execute })
    await world.say('act {}')
    await world.pass(DAY + 2000)
    expect(told()).toContain('expired')
    expect(
      await world.engine.settle(idOf(), {
        kind: 'approval',
        executionId: world.cards()[0].executionId,
        approved: true,
        by: ann,
      }),
    ).toMatchObject({ changed: false })
    expect(execute).not.toHaveBeenCalled()
  })

  test('past 100 unsettled calls the tool is refused, and the model is told why', async () => {
    const world = worldWith({ needsApproval: true, execute: jest.fn() })
    await world.say('act {"n":-1}')
    model.next({ toolCalls: Array.from({ length: 100 }, (_, n) => ({ name: 'act', input: { n } })) })
    await world.say('many')
    expect(told()).toContain('100 unsettled')
    expect(await world.executions()).toHaveLength(100)
  })
})

describe('waiting', () => {
  test('an operation is completed days later, once, after showing as overdue', async () => {
    const world = worldWith({ execute: (_input, { inProgress }) => inProgress('ordered', { dueInSeconds: 60 }) })
    await world.say('act {}')
    await world.pass(40 * DAY)
    await world.engine.cleanup()
    expect(await world.engine.threads.concerns(idOf())).toMatchObject([{ kind: 'overdueOperation' }])
    const [{ operationId }] = await world.executions()
    expect(await world.stores.executions.findByOperationId(operationId)).toMatchObject({ status: 'waiting' })
    expect(await world.engine.completeOperation(operationId, { result: 'shipped' })).toMatchObject({ changed: true })
    expect(await world.engine.completeOperation(operationId, { error: 'no' })).toMatchObject({ changed: false })
    await world.pass()
    expect(world.texts()).toEqual([expect.stringContaining(operationId), expect.stringContaining('shipped')])
  })

  test("a completion that overtakes the tool's return is its result", async () => {
    const world = worldWith({
      async execute(_input, { operationId, inProgress }) {
        await world.instance().completeOperation(operationId, { result: 'quick' })
        return inProgress()
      },
    })
    await world.say('act {}')
    await world.pass(DAY)
    expect(world.texts()).toEqual(['Result: quick'])
  })

  test('each reminder is sent at its own time, in whatever order one call or several have set them', async () => {
    const execute = (_input, { schedule }) =>
      [3, 1].forEach((days) => schedule({ inSeconds: days * 86_400, text: `Day ${days}` }))
    const world = worldWith({ execute })
    await world.say('act {}')
    await world.pass(DAY / 2)
    await world.say('act {}')
    const sent = []
    for (let day = 0; day < 3; day++) {
      await world.pass(DAY + 5000)
      sent.push(world.texts().slice(2).join())
    }
    expect(sent).toEqual(['Day 1,Day 1', 'Day 1,Day 1', 'Day 1,Day 1,Day 3,Day 3'])
  })

  test('a reminder 30 days off is sent then, by wake-ups of under seven days', async () => {
    const world = worldWith({ execute: (_input, { schedule }) => schedule({ inSeconds: 30 * 86_400, text: 'Now' }) })
    await world.say('act {}')
    for (let day = 0; day < 29; day++) {
      await world.pass(DAY)
      expect(world.queued.map(({ delay }) => delay < 7 * 86_400)).toEqual([true, true])
    }
    expect(world.texts()).toHaveLength(1)
    await world.pass(DAY + 5000)
    expect(world.texts().slice(1)).toEqual(['Now'])
  })
})

test.each([
  [{ tools: { 'a b': { inputSchema, execute() {} } } }, /names/],
  [{ tools: { a: { inputSchema } } }, /execute/],
  [{ tools: { a: { inputSchema, execute() {}, replay: 'Safe' } } }, /replay/],
  [{ model: 'gpt' }, /MODEL_NAME/],
])('a mistake in an agent is named at once: %j', (agent, message) => {
  expect(() => defineAgent(agent)).toThrow(message)
})
