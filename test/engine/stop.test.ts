import { tool } from 'turnkeep'
import { scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'
import { inputKey } from '../../src/record/names'
import { startModelServer } from '../support/model-server'
import { waitFor } from '../support/wait-for'
import { ann, createWorld, gate, idOf } from './world'

let model
beforeEach(async () => void (model = await startModelServer()))
afterEach(async () => {
  expect(model.refusals).toEqual([])
  await model.stop()
})

const hang = () => new Promise(() => undefined)
const inputSchema = z.object({})
const worldWith = (definition, more = {}) =>
  createWorld({ tools: { act: tool({ inputSchema, ...definition }) }, ...more }, { model })
const endings = async (world) =>
  (await world.events()).filter(({ type }) => type === 'turnEnd').map((end) => end.stopped ?? end.status)
const asked = (count) => waitFor(() => model.requests.length === count)
const prompt = () => JSON.stringify(model.requests.at(-1).messages)

describe('a stop', () => {
  test('aborts a model call, leaves waiting inputs, and cannot hit the next turn', async () => {
    const world = createWorld({}, { model })
    model.next({ text: 'never', delayMs: 600_000 })
    const first = world.say('one')
    await asked(1)
    await world.say('two', { runForMs: 0 })
    const second = gate()
    model.script = () => second.opened
    expect(await world.engine.cancel(idOf(), { input: 1 })).toBe(true)
    await asked(2)
    expect(await world.engine.cancel(idOf(), { input: 1 })).toBe(false)
    second.open('answer')
    await first
    expect(world.texts()).toEqual(['answer'])
    expect(await endings(world)).toEqual(['user', 'completed'])
    expect(prompt()).toMatch(/one.*The user stopped this turn.*two/)
    expect(await world.engine.cancel(idOf())).toBe(false)
    await expect(world.engine.cancel('nowhere')).rejects.toMatchObject({ code: 'thread_not_found' })
  })

  test.each([
    ['an answer', 'too late'],
    ['a call', { toolCalls: [{ name: 'act' }] }],
    ['a failure', { status: 400 }],
  ])('from another instance wins over %s that had not been committed', async (_what, answer) => {
    const execute = jest.fn()
    const world = worldWith({ execute })
    model.script = async () => (await world.instance().cancel(idOf(), { by: 'operator' }), answer)
    await world.say('one')
    expect(execute).not.toHaveBeenCalled()
    expect(world.texts()).toEqual(['Stopped.'])
    expect(await endings(world)).toEqual(['operator'])
    expect(JSON.stringify([await world.history(), await world.events()])).not.toContain('too late')
  })

  test('from another instance aborts a model call by the next renewal of the lease', async () => {
    const world = createWorld({}, { model, leaseSeconds: 1 })
    model.script = hang
    const asking = world.engine.ask(world.submission('one'), { withinMs: 60_000 })
    await asked(1)
    await world.instance().cancel(idOf())
    expect(await asking).toMatchObject({ status: 'stopped', stopped: 'user', replies: [] })
  })

  test('ends the pause before a retry', async () => {
    const world = createWorld({}, { model })
    model.next({ status: 429, retryAfterSeconds: 150 })
    const saying = world.say('one')
    await waitFor(async () => (await world.events()).some(({ type }) => type === 'retry'))
    await world.engine.cancel(idOf())
    await saying
    expect([model.requests.length, await endings(world)]).toEqual([1, ['user']])
  })

  test('during compaction leaves the history as it was', async () => {
    const world = createWorld({ contextTokens: 2000 }, { model })
    const content = 'word '.repeat(500)
    await world.say('hello')
    for (const role of ['user', 'assistant', 'user', 'assistant'])
      await world.stores.messages.append(idOf(), { role, content })
    const before = await world.history()
    model.script = hang
    const saying = world.say('one')
    await asked(2)
    expect(prompt()).toMatch(/summar/i)
    await world.engine.cancel(idOf())
    await saying
    expect((await world.history()).slice(0, -2)).toEqual(before)
    expect([model.requests.length, await endings(world)]).toEqual([2, ['completed', 'user']])
  })

  test('aborts a readOnly tool, even one that does not heed its signal', async () => {
    let signal
    const world = worldWith({ readOnly: true, execute: (_input, { abortSignal }) => ((signal = abortSignal), hang()) })
    const saying = world.say('act {}')
    await waitFor(() => signal)
    await world.engine.cancel(idOf())
    await saying
    expect(signal.aborted).toBe(true)
    expect(await world.executions()).toMatchObject([{ status: 'failed' }])
    await world.say('next')
    expect(world.texts()).toEqual(['Echo: next'])
  })

  test.each(['never', 'safe'])(
    'lets a replay %s tool finish, keeps its state, and tells the user and the model',
    async (replay) => {
      const done = gate()
      let signal
      const world = worldWith({
        title: 'Refund',
        replay,
        execute: (_input, { abortSignal, setState }) => ((signal = abortSignal), setState({ paid: 1 }), done.opened),
      })
      const saying = world.say('act {}')
      await waitFor(() => signal)
      expect([await world.engine.cancel(idOf()), await world.engine.cancel(idOf())]).toEqual([true, true])
      done.open('receipt 7')
      await saying
      expect([signal.aborted, model.requests.length]).toEqual([false, 1])
      expect(world.texts()).toEqual(['Stopped. "Refund" had already begun, and it completed.'])
      expect(await world.stores.state.load(idOf())).toEqual({ paid: 1 })
      await world.say('next')
      expect(prompt()).toContain('receipt 7')
    },
  )

  test('ends a turn that was handed over at once, and its pending call never runs', async () => {
    const execute = jest.fn()
    const world = worldWith({ timeoutSeconds: 120, execute })
    await world.say('act {}', { runForMs: 60_000 })
    await world.instance().cancel(idOf())
    expect(await endings(world)).toEqual(['user'])
    await world.pass(60_000)
    await world.say('next')
    expect(execute).not.toHaveBeenCalled()
    expect(world.texts()).toEqual(['Echo: next'])
  })

  test.each(['never', 'safe'])('holds when the worker died in a tool whose replay is %s', async (replay) => {
    const texts = [expect.stringContaining('I do not know whether it took effect')]
    const stall = gate()
    const execute = jest.fn(() => stall.opened)
    const world = worldWith({ replay, execute })
    const saying = world.say('act {}')
    await waitFor(() => execute.mock.calls.length)
    const other = world.instance()
    await other.cancel(idOf())
    await world.pass(32_000, other)
    expect(await world.executions()).toMatchObject([{ status: 'unknown' }])
    expect([execute.mock.calls.length, model.requests.length, world.texts()]).toEqual([1, 1, texts])
    stall.open()
    await saying
  })

  test("withdraws its turn's requests for approval, and leaves earlier ones", async () => {
    const world = worldWith({ inputSchema: z.looseObject({}), needsApproval: true, execute: () => 'ran' })
    await world.say('act {}')
    model.next({ toolCalls: [{ name: 'act', input: { other: true } }] })
    model.script = hang
    const saying = world.say('again')
    await asked(4)
    await world.engine.cancel(idOf())
    await saying
    expect(await world.executions()).toMatchObject([{ status: 'awaitingApproval' }, { status: 'failed' }])
    expect(world.cards()).toHaveLength(1)
    expect((await world.history()).at(-1).content).toContain('withdrawn, and will not run: act')
  })

  test('finds a waiting input by its key, whose turn then never reaches the model', async () => {
    const world = createWorld({}, { model })
    const key = inputKey('m1')
    await world.say('one', { id: 'm1', runForMs: 0, body: { text: 'one', meta: {} } })
    await world.say('two', { runForMs: 0 })
    expect(await world.engine.cancel(idOf(), { input: key })).toBe(true)
    expect(await world.engine.read({ threadId: idOf(), input: key })).toMatchObject({
      status: 'queued',
      stopped: 'user',
    })
    await world.pass(1000)
    expect(await world.engine.read({ threadId: idOf(), input: key })).toMatchObject({
      status: 'stopped',
      stopped: 'user',
    })
    expect([model.requests.length, world.texts()]).toEqual([1, ['Echo: two']])
    expect(await world.engine.cancel(idOf(), { input: key })).toBe(false)
  })

  test.each(['here', 'elsewhere'])("made %s lets a handler's step finish, and begins no other", async (where) => {
    const second = jest.fn()
    const run = async (turn) => {
      turn.state.begun = true
      await turn.step('charge', () => (where === 'here' ? world.engine : world.instance()).cancel(idOf()))
      await turn.step('ship', second).catch(() => undefined)
      turn.reply('done')
    }
    const world = createWorld({ commands: { buy: run } })
    await world.say('buy')
    expect(second).not.toHaveBeenCalled()
    expect(world.texts()).toEqual(['Stopped. "charge" had already begun, and it completed.'])
    expect([await world.history(), await world.stores.state.load(idOf())]).toEqual([[], undefined])
  })

  test.each([
    ['run', true, 0],
    ['apply', false, 1],
  ])("during a hosted bot's %s answers %s", async (phase, stops, applied) => {
    let stopped
    const stopIn = async (name) => void (name === phase && (stopped = await world.instance().cancel(idOf())))
    const apply = jest.fn(async () => (await stopIn('apply'), 'applied'))
    const run = async (turn) => (await stopIn('run'), turn.reply('hi'), { shared: {} })
    const world = createWorld({ hosted: { run, apply } })
    await world.say('one')
    expect([stopped, apply.mock.calls.length, world.texts().length]).toEqual([stops, applied, applied])
    expect(await world.history()).toEqual([])
  })

  test("can come from the channel's stream, which is then ended", async () => {
    const [sent, execute] = [[], jest.fn()]
    const channel = {
      render: async (reply) => [{ body: reply }],
      send: async (_address, reply) => (sent.push(reply), {}),
      live: async (_address, { onStop }) => ({ update: onStop, hold: async () => 'stream 1', resume() {}, close() {} }),
    }
    const world = createWorld({ tools: { act: tool({ inputSchema, execute }) } }, { model, channel })
    model.next({ text: 'Let me see.', toolCalls: [{ name: 'act' }] })
    await world.say('one')
    expect(execute).not.toHaveBeenCalled()
    expect(sent).toEqual([{ kind: 'text', text: 'Stopped.', stream: 'stream 1' }])
  })

  test('is an action of the test kit', async () => {
    const asking = gate()
    const chat = testAgent({}, { model: scriptedModel(() => (asking.open(), hang())) })
    expect(await chat.stop()).toEqual([])
    const saying = chat.say('one')
    await asking.opened
    expect([await chat.stop(), await saying]).toEqual([[], []])
    expect((await chat.events()).at(-1)).toMatchObject({ type: 'turnEnd', stopped: 'user' })
  })
})

describe("whenBusy: 'interrupt'", () => {
  test('gives one answer to many fragments, on whichever instance they arrive', async () => {
    const world = createWorld({ whenBusy: 'interrupt' }, { model })
    const slow = gate()
    model.script = ({ userText }) => (userText === 'd' ? 'one answer' : slow.opened)
    const saying = world.say('a', { id: 'a' })
    await asked(1)
    for (const text of ['b', 'c', 'd', 'd', 'a']) await world.say(text, { id: text, engine: world.instance() })
    slow.open('too early')
    await saying
    expect([model.requests.length, world.texts()]).toEqual([2, ['one answer']])
    expect(prompt()).toMatch(/"a".*"b".*"c".*"d"/)
    expect(await endings(world)).toEqual(['interrupt', 'interrupt', 'interrupt', 'completed'])
  })

  test.each([
    ['a command', 'WAIT now', {}, 'two', {}],
    ['a turn for a command', 'one', {}, 'wait', {}],
    ["another person's turn", 'one', { isGroup: true }, 'two', { isGroup: true, user: { id: 'bob' } }],
    ["a card's turn", '', { body: { text: '', value: { size: 2 } } }, 'two', {}],
    ['a prompt', 'one', { kind: 'prompt', user: ann }, 'two', {}],
  ])('never stops %s', async (_what, first, firstFields, second, secondFields) => {
    const [begun, slow] = [gate(), gate()]
    const wait = () => (begun.open(), slow.opened)
    const world = createWorld({ whenBusy: 'interrupt', commands: { wait } }, { model })
    model.script = wait
    const saying = world.say(first, firstFields)
    await begun.opened
    await world.say(second, secondFields)
    slow.open('answer')
    await saying
    expect(await endings(world)).toEqual(['completed', 'completed'])
  })
})
