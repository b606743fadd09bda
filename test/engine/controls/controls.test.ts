import { z } from 'zod'
import { erasePerson } from '../../../src/threads/people/personal-data'
import { startModelServer } from '../../support/model-server'
import { waitFor } from '../../support/wait-for'
import { ann, createWorld, DAY, dump, gate, idOf } from '../world'

const inputSchema = z.object({})
const PAUSED = expect.stringContaining('I am paused')
let model
beforeEach(async () => void (model = await startModelServer()))
afterEach(() => model.stop())

/** An operator's request, which reaches another instance than the one that runs the turns. */
async function setControls(world, controls) {
  await world.instance().controls.set(controls)
  world.skip(10_000)
}

function countCalls(storage, method, isCounted) {
  const keys = []
  const call = storage[method].bind(storage)
  storage[method] = (given, ...rest) => {
    keys.push(...(Array.isArray(given) ? given : Object.keys(given)).filter(isCounted))
    return call(given, ...rest)
  }
  return keys
}

describe('a pause', () => {
  test.each(['has run turns before', 'is new'])(
    'keeps messages and tells the user once, on an instance that %s',
    async (kind) => {
      const world = createWorld({}, { model })
      if (kind !== 'is new') await world.say('hello', { conversationId: 'other' })
      model.requests.length = 0
      await setControls(world, { paused: true })
      for (const text of ['one', 'two', 'three']) await world.say(text)
      await world.pass(3_600_000)
      expect(world.texts()).toEqual([PAUSED])
      expect(model.requests).toEqual([])
      expect(world.logs.map(({ event }) => event)).not.toContain('input.late')

      await setControls(world, { paused: false })
      await world.pass(60_000)
      expect(world.texts()).toEqual([PAUSED, ...['one', 'two', 'three'].map((text) => expect.stringContaining(text))])
    },
  )

  test('lets no tool start that the model asked for meanwhile, and it runs once on resuming', async () => {
    const execute = jest.fn(() => 'paid')
    const world = createWorld({ tools: { pay: { inputSchema, execute } } }, { model })
    const script = model.script
    model.script = async () => {
      model.script = script
      await setControls(world, { paused: true })
      return { toolCalls: [{ name: 'pay', input: {} }] }
    }
    await world.say('go')
    await world.pass(120_000)
    expect(await world.executions()).toMatchObject([{ status: 'pending' }])
    await setControls(world, { paused: false })
    await world.pass(60_000)
    expect(execute).toHaveBeenCalledTimes(1)
    expect(world.texts()).toEqual([PAUSED, expect.stringContaining('paid')])
  })

  test('holds a handler before its next step, and the model before its next attempt', async () => {
    const effects = []
    const world = createWorld(
      {
        commands: {
          async go(turn) {
            await turn.step('first', () => (effects.push('first'), setControls(world, { paused: true })))
            await turn.step('second', () => effects.push('second'))
          },
        },
      },
      { model },
    )
    await world.say('go')
    await world.pass(60_000)
    expect(effects).toEqual(['first'])
    await setControls(world, { paused: false })
    await world.pass(60_000)
    expect(effects).toEqual(['first', 'second'])

    model.script = async () => (await setControls(world, { paused: true }), { error: { status: 500 } })
    await world.say('hello')
    await world.pass(60_000)
    expect(model.requests).toHaveLength(1)
  })

  test('is named to a caller whose wait runs out', async () => {
    const world = createWorld({}, { model })
    await setControls(world, { paused: true })
    const asking = world.engine.ask(world.submission('hello'), { withinMs: 50 })
    await expect(asking).rejects.toMatchObject({ code: expect.stringMatching(/agent_paused|turn_still_running/) })
    await expect(world.engine.ask(world.submission('again'), { withinMs: 50 })).rejects.toMatchObject({
      code: 'agent_paused',
    })
  })
})

test('a disabled tool does not run, even if it was approved before, and the model is told why', async () => {
  const execute = jest.fn()
  const world = createWorld({ tools: { pay: { inputSchema, needsApproval: true, execute } } }, { model })
  await world.say('pay {}')
  await world.engine.settle(idOf(), {
    kind: 'approval',
    executionId: world.cards()[0].executionId,
    approved: true,
    by: ann,
  })
  await setControls(world, { disabledTools: ['PAY'] })
  await world.pass()
  await world.say('pay {}')
  expect(execute).not.toHaveBeenCalled()
  expect(world.cards()).toHaveLength(1)
  expect(model.requests.slice(-3).filter(({ last }) => last.text.includes('turned this tool off'))).toHaveLength(2)
})

describe('reading the controls', () => {
  const echo = { onMessage: (turn) => turn.reply(turn.text) }

  test('costs one read in ten seconds', async () => {
    const world = createWorld(echo)
    const reads = countCalls(world.threadStorage, 'read', (key) => key === 'controls')
    const startedAt = world.clock.now()
    for (let n = 0; n < 60; n++) await world.say('hi').then(() => world.skip(1000))
    expect(reads.length).toBeGreaterThanOrEqual(6)
    expect(reads.length).toBeLessThanOrEqual(Math.ceil((world.clock.now() - startedAt) / 10_000))
  })

  test('may fail: the last value holds, and with none the turn waits', async () => {
    const world = createWorld(echo)
    await world.say('before')
    const read = world.threadStorage.read.bind(world.threadStorage)
    let refusals = 0
    world.threadStorage.read = (keys) =>
      keys[0] === 'controls' ? Promise.reject(new Error(`down ${++refusals}`)) : read(keys)
    world.skip(11_000)
    await world.say('with the last value')
    const waiting = world.say('with none', { engine: world.instance() })
    await waitFor(() => refusals > 2)
    expect(world.texts()).toEqual(['before', 'with the last value'])
    world.threadStorage.read = read
    await waiting
    expect(world.texts().at(-1)).toBe('with none')
  })
})

describe('usage', () => {
  const bob = { id: '29:bob', aadObjectId: 'bob-oid' }
  const asBob = { user: bob, conversationId: 'bob' }
  const everything = { from: '2000-01-01', to: '2100-01-01' }
  const callModel = async () => ({
    ...{ text: 'Fine.', calls: [], modelId: 'small', message: { role: 'assistant', content: 'Fine.' } },
    usage: { inputTokens: 90, cachedInputTokens: 30, outputTokens: 10 },
  })
  const counts = (turns) => ({
    turns,
    inputTokens: 90 * turns,
    cachedInputTokens: 30 * turns,
    outputTokens: 10 * turns,
  })

  test('is written in one batch however many people there are, and reported by day, user and model', async () => {
    const world = createWorld({}, { callModel })
    const writes = countCalls(world.threadStorage, 'write', (key) => /^(usage|controls)/.test(key))
    for (const who of [{}, asBob, asBob]) await world.say('hi', who)
    await world.engine.controls.flush()
    await world.engine.controls.flush()
    expect(writes).toHaveLength(1)
    world.skip(DAY)
    await world.say('hi', asBob)
    await world.engine.controls.flush()

    const reports = ['day', 'user', 'model'].map((by) => world.instance().controls.usage.report({ ...everything, by }))
    const [days, users, models] = await Promise.all(reports)
    expect(days).toMatchObject([counts(3), counts(1)])
    expect(users).toEqual([
      { key: 'bob-oid', ...counts(3) },
      { key: 'ann', name: 'Ann', ...counts(1) },
    ])
    expect(models).toEqual([{ key: 'small', ...counts(4) }])
    expect(await world.engine.controls.usage.report({ from: days[1].key, to: days[1].key, by: 'day' })).toEqual([
      days[1],
    ])
  })

  test('includes the calls that summarise a history', async () => {
    const counted = jest.fn(callModel)
    const world = createWorld({ contextTokens: 2000 }, { callModel: counted })
    for (const role of ['user', 'assistant', 'user', 'assistant'])
      await world.stores.messages.append(idOf(), { role, content: 'word '.repeat(500) })
    await world.say('hi')
    expect(await world.events()).toContainEqual(expect.objectContaining({ type: 'compaction' }))
    const spent = { key: 'ann', name: 'Ann', ...counts(counted.mock.calls.length), turns: 1 }
    expect(await world.engine.controls.usage.report({ ...everything, by: 'user' })).toEqual([spent])
  })

  test('is counted once if adding it up is cut short', async () => {
    const world = createWorld({}, { callModel })
    await world.say('hi')
    const remove = world.threadStorage.delete.bind(world.threadStorage)
    world.threadStorage.delete = (keys) => (keys.length > 0 ? Promise.reject(new Error('down')) : remove(keys))
    await expect(world.engine.controls.usage.report({ ...everything, by: 'user' })).rejects.toThrow()
    world.threadStorage.delete = remove
    await world.say('hi')
    expect(await world.engine.controls.usage.report({ ...everything, by: 'user' })).toEqual([
      { key: 'ann', name: 'Ann', ...counts(2) },
    ])
  })

  /** The next write under that prefix takes effect, and fails. */
  function loseAnswer(storage, prefix) {
    const write = storage.write.bind(storage)
    storage.write = async (changes, options) => {
      const results = await write(changes, options)
      if (!Object.keys(changes)[0].startsWith(prefix)) return results
      storage.write = write
      throw new Error('The answer was lost.')
    }
  }

  test('is counted once if the answer to its write is lost, whatever is added up before the next attempt', async () => {
    const world = createWorld({}, { callModel })
    await world.say('hi')
    loseAnswer(world.threadStorage, 'usage/batches/')
    await expect(world.engine.controls.flush()).rejects.toThrow()
    const other = world.instance()
    for (let n = 0; n < 2; n++) {
      await world.say('hi', { engine: other })
      await other.controls.usage.report({ ...everything, by: 'user' })
    }
    expect(await world.engine.controls.usage.report({ ...everything, by: 'user' })).toEqual([
      { key: 'ann', name: 'Ann', ...counts(3) },
    ])
  })

  test.each([
    ['tokensPerDay', 'usage/spent/'],
    ['tokensPerUserPerDay', 'usage/spent/'],
  ])('counts once against %s if the answer to its write is lost', async (limit, prefix) => {
    const world = createWorld({ budget: { [limit]: 150 } }, { callModel })
    world.skip(DAY - (world.clock.now() % DAY))
    await world.say('hi')
    loseAnswer(world.threadStorage, prefix)
    await expect(world.engine.controls.flush()).rejects.toThrow()
    await world.engine.controls.flush()
    for (let n = 0; n < 2; n++) await world.say('hi')
    expect(world.texts()).toEqual(['Fine.', 'Fine.', expect.stringContaining('used up')])
  })

  test('does not name a person who was erased while the model was answering them', async () => {
    const [asked, erased] = [gate(), gate()]
    const world = createWorld({}, { callModel: () => (asked.open(), erased.opened.then(callModel)) })
    const saying = world.say('hi', asBob)
    await asked.opened
    await world.engine.threads.erase(idOf('bob'))
    await world.engine.controls.usage.erase(['29:bob', 'bob-oid'])
    world.skip(5000)
    await (erased.open(), saying)
    expect(await world.engine.controls.usage.report({ ...everything, by: 'user' })).toEqual([{ key: '', ...counts(1) }])
  })

  test('is found under an Entra id that came in capitals', async () => {
    const aadObjectId = 'ABCDEF01-2345-6789-ABCD-EF0123456789'
    const world = createWorld({}, { callModel })
    await world.say('hi', { user: { id: 'cy', aadObjectId } })
    expect(await world.engine.controls.usage.rowsOf(['cy', aadObjectId])).toHaveLength(1)
    await world.engine.controls.usage.erase(['cy', aadObjectId])
    expect(await world.engine.controls.usage.report({ ...everything, by: 'user' })).toEqual([{ key: '', ...counts(1) }])
  })

  test('stops a person past their budget on every instance until the next day, and others go on', async () => {
    const world = createWorld({ budget: { tokensPerUserPerDay: 150 } }, { callModel })
    world.skip(DAY - (world.clock.now() % DAY))
    for (let n = 0; n < 3; n++) await world.say('hi', asBob)
    await world.engine.controls.flush()
    await world.say('hi', { ...asBob, engine: world.instance() })
    await world.say('hi')
    world.skip(DAY)
    await world.say('hi', asBob)
    const over = expect.stringContaining('You have used up')
    expect(world.texts('bob')).toEqual(['Fine.', 'Fine.', over, over, 'Fine.'])
    expect(world.texts()).toEqual(['Fine.'])
  })

  test("stops everyone past the app's budget", async () => {
    const world = createWorld({ budget: { tokensPerDay: 150 } }, { callModel })
    world.skip(DAY - (world.clock.now() % DAY))
    for (const engine of [world.instance(), world.instance()])
      await world.say('hi', { ...asBob, engine }).then(() => engine.controls.flush())
    await world.say('hi')
    expect(world.texts()).toEqual([expect.stringContaining('This agent has used up')])
  })

  test("loses a person's name with their erasure, also where an instance had yet to write it", async () => {
    const world = createWorld({ budget: { tokensPerUserPerDay: 1000 } }, { callModel })
    await world.say('hi', asBob)
    await world.engine.controls.flush()
    await world.say('hi', asBob)
    const other = world.instance()
    await erasePerson({ ...world, threads: other.threads, usage: other.controls.usage }, '29:bob', () => undefined)
    world.skip(10_000)
    expect(await world.engine.controls.usage.report({ ...everything, by: 'user' })).toEqual([{ key: '', ...counts(2) }])
    expect(JSON.stringify(await dump(world.threadStorage))).not.toMatch(/bob-oid|usage\/spent/)
  })
})

describe('a tool that states no timeout', () => {
  const inRequest = { runForMs: 8000 }
  const isDone = async (world) => (await world.executions()).at(-1).status === 'completed'

  async function provedQuick(definition) {
    const world = createWorld({ tools: { pay: { inputSchema, execute: () => 'paid', ...definition } } }, { model })
    const worker = world.instance()
    for (let n = 0; n < 3; n++) {
      await world.say('pay {}', inRequest)
      if (definition?.needsApproval)
        await world.engine.settle(idOf(), {
          kind: 'approval',
          executionId: world.cards().at(-1).executionId,
          approved: true,
          by: ann,
          ...inRequest,
        })
      expect(await isDone(world)).toBe(false)
      await world.pass(0, worker)
    }
    await worker.controls.flush()
    return world
  }

  test('begins in the worker, and starts in the request of any instance once it has proved quick', async () => {
    const world = await provedQuick()
    const engine = world.instance()
    const writes = countCalls(world.threadStorage, 'write', (key) => key === 'controls')
    await world.say('pay {}', { ...inRequest, engine })
    expect(await isDone(world)).toBe(true)
    await engine.controls.flush()
    expect(writes).toEqual([])
  })

  test('starts in the request of the click that approves it', async () => {
    const world = await provedQuick({ needsApproval: true })
    await world.say('pay {}', inRequest)
    await world.instance().settle(idOf(), {
      kind: 'approval',
      executionId: world.cards().at(-1).executionId,
      approved: true,
      by: ann,
      ...inRequest,
    })
    expect(await isDone(world)).toBe(true)
    await waitFor(() => world.texts().length === 8)
  })

  test('runs on if it outlasts the request, which is answered, and its later calls go back to the worker', async () => {
    const slow = gate()
    let calls = 0
    const world = await provedQuick({ execute: () => (++calls === 4 ? slow.opened : 'paid') })
    await world.say('pay {}', { runForMs: 3000, engine: world.instance() })
    expect((await world.executions()).at(-1).status).toBe('inFlight')
    await waitFor(async () => JSON.stringify((await dump(world.threadStorage)).controls).includes('60000'))
    slow.open('paid')
    await waitFor(() => isDone(world))
    await world.pass(60_000)
    await world.say('pay {}', { ...inRequest, engine: world.instance() })
    expect(await isDone(world)).toBe(false)
  })

  test('is not like one that states a long timeout, which always runs in the worker', async () => {
    const world = await provedQuick({ timeoutSeconds: 60 })
    await world.say('pay {}', { ...inRequest, engine: world.instance() })
    expect(await isDone(world)).toBe(false)
  })
})
