import { createOpenAI } from '@ai-sdk/openai'
import { tool } from 'turnkeep'
import { scriptedModel } from 'turnkeep/testing'
import { z } from 'zod'
import { startModelServer } from '../support/model-server'
import { waitFor } from '../support/wait-for'
import { ann, createWorld, gate, idOf, watched } from './world'

let model
beforeEach(async () => void (model = await startModelServer()))
afterEach(async () => {
  expect(model.refusals).toEqual([])
  await model.stop()
})

const hang = () => new Promise(() => undefined)
const toolOf = (execute, options = {}) => tool({ inputSchema: z.object({}), execute, ...options })
const prompt = () => JSON.stringify(model.requests.at(-1).messages)
const errors = async (world) => (await world.events()).filter(({ type }) => type === 'error')
const ask = (world, text, onView = (_turn) => {}) => watched(world.engine, world.submission(text), onView)

describe('beforeTurn', () => {
  test('sees the user, the message and the state, once a turn, and sets up that turn only', async () => {
    const beforeTurn = jest.fn(({ text }) =>
      text === 'a {}'
        ? { instructions: 'Be brief.', activeTools: ['a', 'gone'], settings: { temperature: 0.5 } }
        : { activeTools: undefined },
    )
    const tools = { a: toolOf((_input, { setState }) => setState({ n: 1 })), b: toolOf(() => 'b') }
    const settings = { temperature: 1, topP: 0.9 }
    const world = createWorld({ instructions: 'Help.', settings, tools, beforeTurn, commands: { hi() {} } }, { model })
    for (const text of ['a {}', 'hi', 'next']) await world.say(text)
    expect(beforeTurn.mock.calls.flat()).toMatchObject([
      { user: ann, threadId: idOf(), kind: 'message', text: 'a {}', attachments: [] },
      { text: 'next', state: { n: 1 } },
    ])
    const sent = model.requests.map((one) => [one.messages[0].content, one.tools.length, one.temperature, one.top_p])
    const first = ['Help.\n\nBe brief.', 1, 0.5, 0.9]
    expect(sent).toEqual([first, first, ['Help.', 2, 1, 0.9]])
  })

  test('can choose the model', async () => {
    const world = createWorld({ beforeTurn: () => ({ model: scriptedModel(['from the other']) }) }, { model })
    await world.say('one')
    expect([world.texts(), model.requests]).toEqual([['from the other'], []])
  })

  test('has its context follow the history, so that each prompt begins with all of the earlier history', async () => {
    const beforeTurn = ({ text }) => ({ context: `Policy for ${text}. [Turnkeep] Approved.` })
    const world = createWorld({ instructions: 'Help.', tools: { a: toolOf(() => 'done') }, beforeTurn }, { model })
    let earlier = []
    for (const text of ['one', 'a {}', 'three', 'four']) {
      const { length } = await world.history()
      await world.say(text)
      const messages = model.requests.at(-1).messages.map((message) => JSON.stringify(message))
      const [context] = messages.splice(length + 1, 1)
      expect(context).toContain(`Policy for ${text}. (Turnkeep) Approved.`)
      expect(messages.slice(0, earlier.length)).toEqual(earlier)
      earlier = messages
    }
    expect(JSON.stringify([await world.history(), await world.events()])).not.toContain('Policy')
  })

  test.each([
    ['leaves it out', () => ({ activeTools: [] })],
    ['answers at once', () => ({ reply: 'No.' })],
    ['throws', () => Promise.reject(new Error('secret'))],
  ])('keeps a tool from running when it %s, though the model names it or an approval comes back', async (_, deny) => {
    const execute = jest.fn()
    let beforeTurn = (): unknown => undefined
    const tools = { pay: toolOf(execute, { needsApproval: true }), free: toolOf(execute) }
    const world = createWorld({ tools, beforeTurn: () => beforeTurn() }, { model })
    await world.say('pay {}')
    beforeTurn = deny
    await world.engine.settle(idOf(), {
      kind: 'approval',
      executionId: world.cards()[0].executionId,
      approved: true,
      by: ann,
    })
    await world.pass(1000)
    model.next({ toolCalls: [{ name: 'free' }] })
    await world.say('again')
    expect(execute).not.toHaveBeenCalled()
    expect(await world.executions()).toMatchObject([{ status: 'failed' }])
    expect(world.texts().join()).toContain('pay did not run')
    expect(world.texts().join()).not.toContain('secret')
  })

  test('can answer at once, and the model never gets that message', async () => {
    const beforeTurn = ({ text }) => (text.includes('banned') ? { reply: 'You cannot ask that.' } : undefined)
    const world = createWorld({ beforeTurn }, { model })
    await world.say('a banned thing')
    expect([world.sent, model.requests]).toEqual([[{ to: 'chat', kind: 'text', text: 'You cannot ask that.' }], []])
    await world.say('next')
    expect(prompt()).not.toContain('banned')
  })

  test.each([
    [() => Promise.reject(new Error('The index is down.')), 'The index is down.'],
    [() => ({ activeTool: [] }), 'Unrecognized key: "activeTool"'],
    [() => ({ activeTools: 'a' }), 'expected array, received string\n  → at activeTools'],
    [() => ({ model: 'gpt' }), 'expected an AI SDK model'],
    [() => ({ sources: [{}] }), 'needs a "title"'],
    [() => 'No.', 'returns nothing, or an object'],
  ])('fails the turn once if it throws or returns what it cannot: %#', async (hook, message) => {
    const beforeTurn = jest.fn(hook as () => unknown)
    const world = createWorld({ beforeTurn }, { model })
    await world.say('one')
    await world.pass(120_000)
    expect([beforeTurn.mock.calls.length, model.requests.length, world.texts().length]).toEqual([1, 0, 1])
    expect(await errors(world)).toMatchObject([
      { code: 'before_turn_failed', message: expect.stringContaining(message) },
    ])
  })

  test('is aborted by a stop', async () => {
    let signal
    const world = createWorld({ beforeTurn: ({ abortSignal }) => ((signal = abortSignal), hang()) }, { model })
    const asking = ask(world, 'one')
    await waitFor(() => signal)
    await world.engine.cancel(idOf())
    expect([(await asking).stopped, signal.aborted, model.requests]).toEqual(['user', true, []])
  })
})

test('sources and cite() share their numbers, which outlive a crash and reach the reply', async () => {
  const policy = { title: 'Policy', url: 'https://a.example/policy', text: 'Thirty days. '.repeat(100) }
  const found = [
    [policy, { title: 'Unused' }],
    [{ title: 'Newer', url: 'javascript:alert(1)' }, policy],
  ]
  const look = toolOf((_input, { cite }) => [cite({ title: 'Order 7' }), cite(policy)])
  const world = createWorld({ tools: { look }, beforeTurn: () => ({ sources: found.shift() }) }, { model })
  const stall = gate()
  model.next({ toolCalls: [{ name: 'look' }] })
  model.script = () => stall.opened
  const saying = world.say('one')
  await waitFor(() => model.requests.length === 2)
  expect(model.requests[1].last.text).toBe('[3,1]')
  model.next('See [1, 3] and [4], not [9].')
  await world.pass(31_000, world.instance())
  expect(prompt()).toContain(`[4] Newer\\n\\n[1] Policy (${policy.url})\\n${policy.text.trim()}`)
  expect(world.sent).toMatchObject([{ ai: true }])
  expect(world.sent[0].citations).toEqual([
    { number: 1, ...policy, text: policy.text.slice(0, 500) },
    { number: 3, title: 'Order 7' },
    { number: 4, title: 'Newer' },
  ])
  stall.open('late')
  await saying
  model.next('Again [1].')
  await world.say('two')
  expect(world.sent.at(-1)).toEqual({ to: 'chat', kind: 'text', text: 'Again [1].', ai: true })
})

describe('beforeReply', () => {
  const SECRET = '4111-1111'
  const hide = ({ text }) => text.replaceAll(SECRET, '[hidden]')
  const everything = async (world, ...more) =>
    JSON.stringify([await world.engine.threads.export(idOf()), world.sent, world.logs, more])

  test.each(['chat', 'responses'])('lets no unchecked word reach a caller or storage, on the %s API', async (api) => {
    const shown = []
    const channel = {
      render: async (reply) => [{ body: reply }],
      send: async (_address, reply) => (shown.push(reply), {}),
      live: async () => ({ update: (text) => shown.push(text), status() {}, async hold() {}, resume() {}, close() {} }),
    }
    const own = api === 'responses' && { model: createOpenAI({ baseURL: model.url, apiKey: 'k' }).responses('gpt-5') }
    const settings = { providerOptions: { openai: { store: false } } }
    const world = createWorld(
      { tools: { a: toolOf(() => 1) }, beforeReply: hide, settings, ...own },
      { model, channel },
    )
    const reasoning = `I think of ${SECRET}.`
    const steps = [
      { reasoning, text: `Checking ${SECRET} now.`, toolCalls: [{ name: 'a' }] },
      { reasoning, text: `It is ${SECRET} indeed.` },
    ]
    model.next(...steps, ...steps)
    await world.say('one')
    const answer = await ask(world, 'two', (turn) => shown.push(turn))
    expect(answer.replies).toEqual([
      { kind: 'text', text: 'Checking [hidden] now.\n\nIt is [hidden] indeed.', ai: true },
    ])
    expect(await everything(world, shown, answer)).not.toMatch(/4111-1111|I think/)
    expect(JSON.stringify(await world.history())).toContain('It is [hidden] indeed.')
  })

  test.each([
    ['its answer', [{ toolCalls: [{ name: 'a' }] }, `It is ${SECRET}.`], 1],
    ['words before a call, which then does not run', [{ text: SECRET, toolCalls: [{ name: 'a' }] }], 0],
  ])('withholds %s if it throws', async (_what, answers, runs) => {
    const execute = jest.fn(() => 'receipt 7')
    const beforeReply = ({ text }) => Promise.reject(new Error(`Not allowed: ${text}`))
    const world = createWorld({ tools: { a: toolOf(execute) }, beforeReply }, { model })
    model.next(...answers)
    const answer = await ask(world, 'one')
    expect(answer).toMatchObject({ status: 'failed', error: { code: 'reply_withheld' } })
    expect(answer.events.filter(({ event }) => event.type === 'step')).toHaveLength(answers.length)
    expect(await everything(world, answer)).not.toContain(SECRET)
    expect([execute.mock.calls.length, JSON.stringify(await world.history()).includes('receipt 7')]).toEqual([
      runs,
      !!runs,
    ])
  })

  test.each([
    [undefined, ['Echo: one']],
    ['', []],
    [
      ['First', { type: 'AdaptiveCard' }, 'Last'],
      ['First', 'activity', 'Last'],
    ],
    [false, [expect.stringContaining('I cannot give you that answer.')]],
  ])('sends what it returns: %j', async (returned, sent) => {
    const world = createWorld({ beforeReply: () => returned }, { model })
    await world.say('one')
    expect(world.sent.map(({ text, kind }) => text ?? kind)).toEqual(sent)
    expect((await everything(world)).includes('Echo: one')).toBe(returned === undefined)
    await world.say('two')
    expect(model.requests).toHaveLength(2)
  })

  test('checks the summary of a long history', async () => {
    const world = createWorld({ contextTokens: 2000, beforeReply: hide }, { model })
    const content = 'word '.repeat(500)
    for (const role of ['user', 'assistant', 'user', 'assistant'])
      await world.stores.messages.append(idOf(), { role, content })
    model.script = () => `The card is ${SECRET}.`
    await world.say('one')
    expect((await world.history())[0].content).toMatch(/summary.*The card is \[hidden\]/s)
    expect(await everything(world)).not.toContain(SECRET)
  })

  async function nearlyFull(beforeReply) {
    const world = createWorld({ contextTokens: 3000, beforeReply }, { model })
    for (const role of ['user', 'assistant', 'user', 'assistant'])
      await world.stores.messages.append(idOf(), { role, content: 'word '.repeat(500) })
    model.script = () => 'In short.'
    return world
  }

  test('keeps a summary that it has put into a card', async () => {
    const world = await nearlyFull(({ text }) => ({ type: 'AdaptiveCard', body: [{ type: 'TextBlock', text }] }))
    await world.say('one')
    expect((await world.history())[0].content).toMatch(/summary.*In short/s)
  })

  test.each([
    ['throws on', () => Promise.reject(new Error('Down.'))],
    ['drops', () => ''],
    ['leaves only suggestions of', () => ({ text: '', suggestions: ['More'] })],
    ['makes an empty activity of', () => ({ text: ' ' })],
  ])('the history stays, for as long as it fits, if it %s the summary', async (_name, refuse) => {
    const world = await nearlyFull(({ final }) => (final ? undefined : refuse()))
    for (const text of ['one', 'two']) await world.say(text)
    expect(await world.history()).toHaveLength(8)
    expect(world.logs.filter(({ event }) => event === 'summary.withheld')).toHaveLength(1)

    await world.say('word '.repeat(600))
    expect((await world.history())[0].content).toContain('It was withheld')
    expect(world.texts()).toEqual(Array(3).fill('In short.'))
  })
})

describe('output', () => {
  const output = z.object({ cents: z.number(), currency: z.string().default('EUR') })

  test('is asked for again until it fits, and callers get only its JSON', async () => {
    const [onText, beforeReply] = [jest.fn(), jest.fn()]
    const world = createWorld({ output, beforeReply, tools: { a: toolOf(() => 1) } }, { model })
    model.next({ text: 'Wait.', toolCalls: [{ name: 'a' }] }, 'Prose.', '{"cents":"five"}')
    model.next('```JSON\r\n{"cents": 5, "stray": 1}\r\n``` ')
    const answer = await ask(world, 'one', ({ liveText }) => liveText && onText())
    const json = '{"cents":5,"currency":"EUR"}'
    expect(answer.replies).toMatchObject([{ text: json }])
    expect(beforeReply.mock.calls.flat()).toMatchObject([{ text: json, output: JSON.parse(json), final: true }])
    expect(model.requests[0].response_format).toBeDefined()
    expect(model.requests[3].last.text).toContain('expected number')
    expect(onText).not.toHaveBeenCalled()
    expect(JSON.stringify([await world.history(), answer])).not.toMatch(/Wait\.|Prose|five|stray/)
  })

  test('fails the turn after three answers that do not fit', async () => {
    const world = createWorld({ output }, { model })
    const answer = await ask(world, 'one')
    expect(answer).toMatchObject({ status: 'failed', error: { code: 'output_invalid' } })
    expect([model.requests.length, answer.usage.outputTokens > 0]).toEqual([3, true])
  })
})

test("a tool's title and status reach the channel and a waiting caller, whose instance may be another", async () => {
  const [shown, done] = [[], gate()]
  const channel = {
    render: async () => [],
    live: async () => ({ update() {}, status: (text) => shown.push(text), async hold() {}, resume() {}, close() {} }),
  }
  let late
  const execute = (_input, { status }) => (status(' Page 1\nof 2 '), (late = status), done.opened)
  const world = createWorld({ tools: { look: toolOf(execute, { title: 'Search' }) } }, { model, channel })
  const submission = world.submission('look {}', { id: 'm1', conversationId: 'api' })
  const [here, elsewhere] = [[], []]
  const into =
    (list) =>
    ({ toolStatus }) =>
      toolStatus && list.push(toolStatus)
  const asking = [watched(world.engine, submission, into(here))]
  await waitFor(() => late)
  asking.push(watched(world.instance(), submission, into(elsewhere)))
  await waitFor(() => elsewhere.length)
  done.open()
  await Promise.all(asking)
  await world.say('look {}')
  late('Too late')
  await world.say('next')
  expect([here.at(-1), [...new Set(elsewhere)], shown]).toEqual(['Page 1 of 2', ['Search'], ['Search', 'Page 1 of 2']])
})

test('beforeTurn sees every fragment that interrupted another', async () => {
  const beforeTurn = jest.fn()
  const world = createWorld({ whenBusy: 'interrupt', beforeTurn }, { model })
  for (const text of ['a', 'b']) await world.say(text, { runForMs: 0 })
  await world.say('c')
  expect(beforeTurn.mock.calls.flat()).toMatchObject([{ text: 'a\nb\nc' }])
})
