import { defineAgent } from 'turnkeep'
import { scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'
import { takeReport } from '../../src/protocol/children/parent'
import { Records } from '../../src/record/commits/records'
import { ann, createWorld, DAY, gate, idOf } from './world'

const inputSchema = z.object({})
const usage = { inputTokens: 1, outputTokens: 1 }

/** An agent's instructions name the tool that it calls. It then repeats whatever it has been told. */
async function callModel({ instructions: toolName, messages }) {
  const { role, content } = messages.at(-1)
  if (role === 'user' && !content.startsWith('[Turnkeep]') && content !== 'hello') {
    const call = { toolName, input: { task: 'the secret task' } }
    const message = { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'c', ...call }] }
    return { message, text: '', calls: [{ callId: 'c', ...call }], usage }
  }
  const heard = role === 'tool' ? content[0].output.value : (/is now \w+: (.*)/.exec(content)?.[1] ?? content)
  const text = `${toolName}: ${heard.status ?? heard.replaceAll('"', '')}`
  return { message: { role: 'assistant', content: text }, text, calls: [], usage }
}

const above = (name, child) => ({ instructions: name, agents: { [name]: { description: 'Helps.', ...child } } })

function setUp(tool = {}, { depth = 1, child = {}, root = {} } = {}) {
  const paid = []
  const pay = { inputSchema, execute: (_input, { user }) => (paid.push(user?.id), 'paid'), ...tool }
  const clerk = above('clerk', { instructions: 'pay', tools: { pay }, ...child })
  const world = createWorld({ ...(depth === 1 ? clerk : above('office', clerk)), ...root }, { callModel })
  const childId = async () => (await world.executions())[0].childThreadId
  return { world, paid, childId, threads: world.engine.threads }
}

test("a child works as the parent's user, in a thread that is linked and not listed, and its usage counts", async () => {
  const { world, paid, childId, threads } = setUp({ timeoutSeconds: 5 })
  await world.say('go')
  await world.pass()
  expect([world.texts(), paid]).toEqual([['clerk: pay: paid'], ['ann']])
  expect((await world.events()).at(-1).usage).toEqual({ inputTokens: 4, outputTokens: 4 })
  const [{ id: executionId }] = await world.executions()
  const parent = { threadId: idOf(), turn: 1, executionId, agent: 'clerk' }
  expect(await threads.get(await childId())).toMatchObject({ parent, user: ann })
  for (const filter of [{}, { userId: 'ann' }, { conversationId: 'chat' }]) {
    expect((await threads.list(filter)).items.map(({ id }) => id)).toEqual([idOf()])
  }
})

describe.each([
  [1, 'clerk', 'clerk: pay: paid'],
  [2, 'office', 'office: clerk: pay: paid'],
])('%i deep', (depth, name, answer) => {
  const asking = () => setUp({ needsApproval: true, timeoutSeconds: 5 }, { depth })

  test('an approval reaches the conversation, and the final answer follows it', async () => {
    const { world, paid, threads } = asking()
    await world.say('go')
    await world.pass()
    expect(world.sent.map(({ to, text, kind }) => `${to} ${text ?? kind}`)).toEqual([
      `chat ${name}: pending`,
      'chat approval',
    ])
    const [{ threadId, executionId }] = world.cards()
    expect((await threads.attention()).items.map(({ thread }) => thread.id)).toEqual([threadId])
    await expect(
      world.engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: { id: 'bob' } }),
    ).rejects.toThrow('Someone else')
    await world.engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: ann })
    await world.pass()
    expect([world.texts().slice(1), paid]).toEqual([[answer], ['ann']])
  })

  test.each([
    ['is left out by beforeTurn', 'not available', () => ({ activeTools: [] })],
    ['is refused by beforeTurn', 'not available', () => ({ reply: 'No.' })],
    ['meets a beforeTurn that throws', 'check that comes before it failed', () => Promise.reject(new Error('down'))],
    ['is disabled', 'turned this tool off', () => undefined],
  ])("a child's approved call does not run once its sub-agent %s", async (how, why, later) => {
    const seen = []
    const beforeTurn = ({ threadId, user, kind }) => (seen.push([threadId, user.id, kind]), seen[1] && later())
    const { world, paid, threads } = setUp({ needsApproval: true, timeoutSeconds: 5 }, { depth, root: { beforeTurn } })
    await world.say('go')
    await world.pass()
    if (how === 'is disabled') await world.engine.controls.set({ disabledTools: [name] })
    const [{ threadId, executionId }] = world.cards()
    await world.engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: ann })
    await world.pass()
    expect(paid).toEqual([])
    expect(seen[1]).toEqual([idOf(), 'ann', 'execution'])
    const [call] = (await threads.executions(threadId)).items
    expect(call).toMatchObject({ status: 'failed', error: expect.stringContaining(why) })
  })

  test("a child's approved call runs while beforeTurn keeps its sub-agent", async () => {
    const root = { beforeTurn: () => ({ activeTools: [name] }) }
    const { world, paid } = setUp({ needsApproval: true, timeoutSeconds: 5 }, { depth, root })
    await world.say('go')
    await world.pass()
    const [{ threadId, executionId }] = world.cards()
    await world.engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: ann })
    await world.pass()
    expect([world.texts().at(-1), paid]).toEqual([answer, ['ann']])
  })

  test("a caller of the API approves through the parent's thread, and gets the answer there", async () => {
    const { world, paid } = asking()
    const api = { user: undefined, address: undefined, conversation: { channelId: 'test', conversationId: 'chat' } }
    const ask = async (text, decisions = undefined) => {
      let done = false
      const submission = { ...world.submission(text), ...api, decisions }
      const asking = world.engine.ask(submission, { withinMs: 60_000 }).finally(() => (done = true))
      asking.catch(() => undefined)
      while (!done) await world.pass().then(() => new Promise(setImmediate))
      return (await asking).replies
    }
    const [, { executionId }] = await ask('go')
    expect(await ask('', [{ executionId, approved: true }])).toMatchObject([{ text: answer }])
    await expect(ask('', [{ executionId, approved: true }])).rejects.toThrow()
    expect(paid).toHaveLength(1)
  })

  test("a stop withdraws a child's request", async () => {
    const { world, paid } = asking()
    await world.say('go')
    await world.pass()
    expect(await world.engine.cancel(idOf(), { input: 1 })).toBe(true)
    await world.pass()
    const [{ threadId, executionId }] = world.cards()
    expect(
      await world.engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: ann }),
    ).toMatchObject({ changed: false })
    expect(paid).toEqual([])
  })

  test('erasing a child ends the call that waits for it', async () => {
    const { world, paid, threads } = asking()
    await world.say('go')
    await world.pass()
    const [{ threadId }] = world.cards()
    expect(await threads.erase(threadId)).toBe(true)
    await world.pass()
    expect([world.texts().slice(1), paid]).toEqual([[expect.stringContaining('was erased')], []])
    expect(await threads.get(idOf())).toMatchObject({ status: 'idle' })
    expect(await threads.get(threadId)).toBeUndefined()
  })

  test('export and erasure take in the children', async () => {
    const { world, threads } = asking()
    await world.say('go')
    await world.pass()
    let text = ''
    for await (const piece of await threads.export(idOf())) text += piece
    expect(JSON.parse(text).children).toHaveLength(1)
    expect(text).toContain(`"id":"${world.cards()[0].threadId}"`)
    await threads.erase(idOf())
    await world.pass(2 * DAY)
    expect(await threads.get(world.cards()[0].threadId)).toBeUndefined()
    expect(world.texts()).toHaveLength(1)
  })
})

test('a slow child answers later, and the thread goes on meanwhile', async () => {
  const { opened, open } = gate()
  const { world } = setUp({ replay: 'safe', execute: () => opened }, { child: { timeoutSeconds: 0.05 } })
  await world.say('go')
  await world.say('hello')
  open('found')
  while (world.texts().length < 3) await world.pass().then(() => new Promise(setImmediate))
  expect(world.texts()).toEqual(['clerk: pending', 'clerk: hello', 'clerk: pay: found'])
})

test('erasing a child while its parent is still waiting in the turn ends that call too', async () => {
  const began = gate()
  const { world, childId, threads } = setUp({ timeoutSeconds: 5, execute: () => (began.open(), effect.opened) })
  const effect = gate()
  const saying = world.say('go')
  await began.opened
  await threads.erase(await childId())
  await saying
  effect.open('paid')
  expect(world.texts()).toEqual([expect.stringMatching(/was erased.*may have taken effect/)])
})

test("a stop lets a child's effect finish, and the user is told of it", async () => {
  const [began, effect] = [gate(), gate()]
  const { world, childId, threads } = setUp({ timeoutSeconds: 5, execute: () => (began.open(), effect.opened) })
  const saying = world.say('go')
  await began.opened
  await world.engine.cancel(idOf())
  await saying
  effect.open('paid')
  while (world.texts().length < 1) await world.pass().then(() => new Promise(setImmediate))
  expect(world.texts()).toEqual(['Stopped. "pay" had already begun, and it completed.'])
  expect(await threads.get(await childId())).toMatchObject({ turns: 1 })
})

test("a child's tool does not start in the request because its parent's tool of that name is quick", async () => {
  const root = { tools: { pay: { inputSchema, execute: () => 'quick' } } }
  const { world, paid } = setUp({}, { root })
  const direct = world.instance({ instructions: 'pay', ...root })
  for (let n = 0; n < 3; n++) await world.say('go', { engine: direct })
  await direct.controls.flush()
  await world.say('go', { runForMs: 1000 })
  expect(paid).toEqual([])
  await world.pass()
  expect(paid).toEqual(['ann'])
})

test('an unknown outcome holds the answer back, and the same call by a new child needs approval', async () => {
  const execute = (_input, { outcomeUnknown }) => Promise.reject(outcomeUnknown('The line broke.'))
  const { world, childId, threads } = setUp({ timeoutSeconds: 5, execute })
  await world.say('go')
  await world.say('again')
  expect(world.cards()).toMatchObject([{ toolName: 'pay', repeatsUnknown: true }])
  const [{ id }] = (await threads.executions(await childId())).items
  await world.engine.settle(await childId(), { kind: 'call', executionId: id, resolution: { result: 'paid' } })
  await world.pass()
  expect(world.texts().at(-1)).toBe('clerk: pay: paid')
})

test.each([
  [{ unsure: true }, true],
  [{}, undefined],
])("release 2's report %j casts a doubt on every tool only if it is unsure", async (report, inDoubt) => {
  const { world, childId } = setUp({ timeoutSeconds: 5, needsApproval: true })
  await world.say('go')
  await world.pass()
  const records = new Records(world.threadStorage, { clock: world.clock })
  const { parent } = (await records.read(await childId())).head
  await records.commit(idOf(), (draft) => takeReport(draft, parent, { number: 9, ...report }, []))
  const [call] = (await records.read(idOf())).head.ledger.open
  expect([call.heard, call.inDoubt, call.doubts]).toEqual([9, inDoubt, inDoubt && [{}]])
})

test('a child whose agent was removed runs nothing, and its parent is told', async () => {
  const { world, paid } = setUp({ needsApproval: true })
  await world.say('go')
  await world.pass()
  const [{ threadId, executionId }] = world.cards()
  const next = world.instance({ instructions: 'none' })
  await next.settle(threadId, { kind: 'approval', executionId, approved: true, by: ann })
  await world.pass(3_600_000, next)
  expect([world.texts().at(-1), paid]).toEqual([expect.stringMatching(/did not finish.*pay \(failed\)/), []])
})

test('a child has its own model and types, and waits for a sign-in and an operation', async () => {
  class Order {}
  let operation
  const order = {
    inputSchema,
    async execute(_input, { getToken, setState, inProgress, operationId }) {
      await getToken('shop')
      setState({ order: new Order() })
      operation = operationId
      return inProgress()
    },
  }
  const types = { Order: { is: (value) => value instanceof Order, encode: () => 1, decode: () => new Order() } }
  const model = scriptedModel([{ tool: 'order' }, 'Sign in.', 'Ordered.', 'It has come.'])
  const chat = testAgent({
    ...above('buyer', { model, types, tools: { order } }),
    model: scriptedModel([{ tool: 'buyer', input: { task: 'Buy.' } }, 'Soon.', 'Done.']),
  })
  expect(await chat.say('Buy')).toEqual(['Soon.', { type: 'signIn', connection: 'shop' }])
  expect(await chat.signIn('shop')).toEqual([])
  expect(await chat.complete(operation, { result: 'here' })).toEqual(['Done.'])
  expect(await chat.executions()).toMatchObject([{ result: 'It has come.' }])
})

test.each([
  [above('a', above('b', above('c', above('d', {})))), /3 deep at most, and "a > b > c > d"/],
  [{ agents: { a: {} } }, /needs a "description"/],
  [{ ...above('a', {}), tools: { a: { inputSchema, execute() {} } } }, /has the name of a tool/],
  [above('a', { schedules: {} }), /cannot have "schedules"/],
])('a mistake is refused at once (%#)', (agent, message) => {
  expect(() => defineAgent(agent)).toThrow(message)
})

test("a child's answer passes the parent's beforeReply, since callers see it as a tool's result", async () => {
  const beforeReply = ({ text, final }) => (final ? text : text.replace('4111', '[hidden]'))
  const agent = defineAgent({ beforeReply, agents: { clerk: defineAgent({ description: 'Helps.' }) } })
  const model = scriptedModel([{ tool: 'clerk', input: { task: 'Find the card.' } }, 'It is 4111.', 'Done.'])
  const chat = testAgent(agent, { model })
  await chat.say('go')
  expect(await chat.executions()).toMatchObject([{ toolName: 'clerk', result: 'It is [hidden].' }])
})

const clerkWith = (refund) => ({ description: 'Helps.', tools: { refund: { inputSchema, ...refund } } })
const DELEGATES = { tool: 'clerk', input: { task: 'Refund it.' } }

test("a card that the parent's beforeReply makes of a child's answer goes to the parent's model, not to the user", async () => {
  const beforeReply = ({ text }) => ({ type: 'AdaptiveCard', body: [{ type: 'TextBlock', text }] })
  const model = scriptedModel([DELEGATES, 'It is paid.', 'Done.'])
  const chat = testAgent({ beforeReply, agents: { clerk: { description: 'Helps.' } } }, { model })
  const replies = await chat.say('go')
  expect(await chat.executions()).toMatchObject([{ result: expect.stringContaining('It is paid.') }])
  expect(replies.map((reply) => JSON.stringify(reply))).toEqual([expect.stringContaining('Done.')])
})

test('the user is warned when one outage fails a child after its effect, and then its parent', async () => {
  const answers = [DELEGATES, { tool: 'refund' }]
  const model = scriptedModel(() => answers.shift() ?? { status: 503, retryAfterSeconds: 2 * 86_400 })
  const chat = testAgent({ agents: { clerk: clerkWith({ execute: () => 'paid' }) } }, { model })
  await Promise.all([chat.say('go'), chat.advance({ minutes: 10 })])
  expect(chat.replies.at(-1)).toContain('"clerk" did not finish, and may have done part of its work')
})

test('a budget that runs out in a turn lets its child finish', async () => {
  const { world, paid } = setUp({ timeoutSeconds: 5 }, { root: { budget: { tokensPerUserPerDay: 1 } } })
  await world.say('go')
  await world.say('go')
  expect(paid).toEqual(['ann'])
  expect(world.texts()).toEqual(['clerk: pay: paid', expect.stringContaining('used up')])
})

describe("a child's approval reaches a build that cannot read the parent's state", () => {
  class Receipt {}
  const types = { Receipt: { is: (value) => value instanceof Receipt, encode: () => 1, decode: () => new Receipt() } }

  async function approved() {
    const execute = jest.fn(() => 'paid')
    const old = {
      beforeTurn: () => undefined,
      commands: { '/keep': (turn) => void (turn.state.receipt = new Receipt()) },
      agents: { clerk: clerkWith({ needsApproval: true, execute }) },
    }
    const answers = [DELEGATES, { tool: 'refund' }]
    const chat = testAgent({ ...old, types }, { model: scriptedModel(() => answers.shift() ?? 'Noted.') })
    await chat.say('/keep')
    await chat.say('go')
    await chat.deploy(old)
    await chat.approve()
    return { chat, execute, upgrade: () => chat.deploy({ ...old, types }) }
  }

  test.each([
    [30, 1],
    [90, 0],
  ])('with the newer build back after %i s, the call runs %i times', async (seconds, runs) => {
    const { chat, execute, upgrade } = await approved()
    await chat.advance({ seconds })
    await upgrade()
    await chat.advance({ minutes: 3 })
    expect(execute).toHaveBeenCalledTimes(runs)
    expect(await chat.executions()).toMatchObject([{ toolName: 'clerk', status: 'completed' }])
  })
})

test.each(['never', 'safe'])(
  'a child whose handler failed beside an unknown %s step answers once that is settled',
  async (replay) => {
    const [began, stall] = [gate(), gate()]
    const pay = () => (began.open(), stall.opened)
    const onMessage = jest.fn(async (turn) => turn.reply(await turn.step('pay', pay, { replay, timeoutSeconds: 300 })))
    const { world, childId } = setUp({}, { child: { onMessage, timeoutSeconds: 1 } })
    await world.say('go')
    const working = world.engine.wake({ threadId: await childId() })
    await began.opened
    onMessage.mockRejectedValueOnce(new Error('A lookup is down.'))
    const other = world.instance()
    await world.pass(61_000, other)
    const [step] = await world.stores.executions.list(await childId())
    expect(step.status).toBe('unknown')

    await other.settle(await childId(), { kind: 'call', executionId: step.id, resolution: { result: 'paid' } })
    await world.pass(61_000, other)
    expect(await world.executions()).toMatchObject([{ status: 'completed', result: 'paid' }])
    await (stall.open(), working)
  },
)

describe.each([
  ['handler', (pay, ship) => ({ onMessage: (turn) => turn.step('pay', pay).then(() => turn.step('ship', ship)) })],
  ['model', (pay, ship) => ({ tools: { pay: { inputSchema, execute: pay }, ship: { inputSchema, execute: ship } } })],
])('a child with a %s was dismissed while a payment was unknown', (_kind, childWith) => {
  /** It ships once it hears of the payment. */
  const shipping = (request) =>
    /call of pay.*completed/.test(request.messages.at(-1).content)
      ? callModel({ instructions: 'ship', messages: [{ role: 'user', content: 'go' }] })
      : callModel(request)

  test.each([{ result: 'paid' }, { retry: true }])('and begins nothing new after %j', async (resolution) => {
    const pay = jest.fn(async () => 'paid').mockRejectedValueOnce(Object.assign(new Error(), { code: 'ECONNRESET' }))
    const ship = jest.fn()
    const agent = above('clerk', { instructions: 'pay', timeoutSeconds: 1, ...childWith(pay, ship) })
    const world = createWorld(agent, { callModel: shipping })
    await world.say('go')
    await world.pass(1000)
    expect(await world.engine.cancel(idOf(), { input: 1 })).toBe(true)
    await world.pass(1000)

    const [{ childThreadId }] = await world.executions()
    const [{ id }] = await world.stores.executions.list(childThreadId)
    await world.engine.settle(childThreadId, { kind: 'call', executionId: id, resolution })
    await world.pass(61_000)
    expect(await world.stores.executions.list(childThreadId)).toMatchObject([{ toolName: 'pay', status: 'completed' }])
    expect(ship).not.toHaveBeenCalled()
  })
})

test("a new child's call needs approval while another's interrupted call waits for a sign-in", async () => {
  const paid = gate()
  const execute = jest.fn((_input, { getToken }) => getToken('bank'))
  execute.mockImplementationOnce(() => (paid.open(), gate().opened))
  const agent = { agents: { clerk: clerkWith({ replay: 'safe', execute }) } }
  const moves = { go: DELEGATES, 'Refund it.': { tool: 'refund' } }
  const model = scriptedModel(({ messages }) => moves[messages.at(-1).content[0]?.text] ?? 'Noted.')
  const chat = testAgent(agent, { model })
  const saying = chat.say('go')
  await paid.opened
  await Promise.all([saying, chat.deploy(agent), chat.advance({ minutes: 2 })])
  await chat.say('go')
  expect(chat.replies.at(-1)).toMatchObject({ toolName: 'refund' })
  expect(execute).toHaveBeenCalledTimes(2)
})
