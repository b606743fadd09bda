import { scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'
import { inputKey } from '../../src/record/names'
import { startModelServer } from '../support/model-server'
import { call, plan, planningScript } from '../support/planning-model'
import { waitFor } from '../support/wait-for'
import { allKeys, ann, createWorld, DAY, dump, gate, idOf } from './world'

let model
beforeAll(async () => (model = await startModelServer()))
afterAll(() => model.stop())
beforeEach(() => (model.script = planningScript()))

const bob = { id: 'bob', name: 'Bob' }
const inputSchema = z.looseObject({})
const told = () => model.requests.at(-1).last.text
const [pay, add, list] = ['pay', 'add', 'list'].map(
  (name) =>
    (input = {}) =>
      call(name, input),
)
const delegate = (...answers) => call('clerk', { task: plan(...answers) })
const lose = ({ outcomeUnknown }) => outcomeUnknown('The line broke.')

/** `pay` has the options. An input with `lost` loses its answer, and one with `fails` is refused. */
function setUp(options = {}, more = {}, others = { add: {} }) {
  const ran = []
  const keys = []
  const toolOf = (name) => ({
    inputSchema,
    // A sub-agent's call then starts at once, and does not wait for the queue.
    timeoutSeconds: 5,
    execute(input, context) {
      if (input.fails) throw new Error('Declined.')
      ran.push(name)
      keys.push(context.idempotencyKey)
      return input.lost ? lose(context) : 'ok'
    },
  })
  const tools = {
    pay: { ...toolOf('pay'), ...options },
    add: { ...toolOf('add'), ...others.add },
    list: toolOf('list'),
  }
  const clerk = { description: 'A clerk.', tools, agents: { clerk: { description: 'A junior.', tools } } }
  const world = createWorld({ tools, agents: { clerk }, ...more }, { model })
  const say = (answers, how = {}) => world.say(plan(...answers), how).then(() => world.pass(1000))
  const decide = async (approved, { threadId, executionId } = world.cards().at(-1), by = ann) => {
    await world.engine.settle(threadId, { kind: 'approval', executionId, approved, by })
    await world.pass(1000)
  }
  return { world, ran, keys, say, decide }
}

describe('a repeat', () => {
  test('is not run, and if the model insists the user is asked', async () => {
    const { world, ran, say, decide } = setUp()
    await say([pay({ a: 1, b: 2 }), pay({ b: 2, a: 1 }), pay({ a: 1, b: 2 }), pay({ a: 1, b: 2 })])
    expect([ran, world.cards()]).toMatchObject([['pay'], [{ repeatsUnknown: true }]])
    await decide(true)
    expect(ran).toEqual(['pay', 'pay'])
  })

  test('that was denied is asked about again in the turn that reports that, however it is worded', async () => {
    const { world, ran, say, decide } = setUp()
    await say([pay(), pay(), pay()])
    await world.say('hello')
    model.script = planningScript(() => plan(pay({ reworded: true })))
    await decide(false)
    expect([ran, world.cards().length]).toEqual([['pay'], 2])
  })

  test('of a call that was approved is not run in the turn that reports it', async () => {
    const { world, ran, say, decide } = setUp({ needsApproval: true })
    await say([pay()])
    model.script = planningScript(() => plan(pay()))
    await decide(true)
    expect([ran, world.cards().length]).toEqual([['pay'], 1])
  })

  test.each([
    [
      'a whole answer',
      [
        [pay(), add()],
        [pay(), add()],
      ],
      ['pay', 'add'],
    ],
    ['a call after another that failed', [pay(), add({ fails: true }), pay()], ['pay']],
    ['a call after a sub-agent that did nothing', [pay(), delegate(), pay()], ['pay']],
    ["a sub-agent's task", [delegate(pay()), delegate(pay())], ['pay']],
  ])('of %s is not run', async (_name, answers, expected) => {
    const { ran, say } = setUp()
    await say(answers)
    expect(ran).toEqual(expected)
  })

  test('is known although the schema makes up an id', async () => {
    const { ran, say } = setUp({ inputSchema: z.object({ id: z.string().default(() => crypto.randomUUID()) }) })
    await say([pay(), pay()])
    expect(ran).toEqual(['pay'])
  })

  test.each([
    ['polling', { readOnly: true }, [pay(), pay(), [pay(), pay()]], 4],
    ['a die', { repeatable: true }, [[pay(), pay()], pay()], 3],
    ['list, add, list', {}, [list(), add(), list()], 3],
    ['a retry after a refusal', {}, [pay({ fails: true }), pay({ fails: true }), pay()], 1],
  ])('needs no card for %s', async (_name, options, answers, runs) => {
    const { world, ran, say } = setUp(options)
    await say(answers)
    expect([ran.length, world.cards()]).toEqual([runs, []])
    expect(await world.events()).not.toContainEqual(expect.objectContaining({ code: 'tool_refused' }))
  })

  test('in a later turn is a new request', async () => {
    const { world, ran, say } = setUp()
    await say([pay()])
    await say([pay()])
    expect([ran, world.cards()]).toEqual([['pay', 'pay'], []])
  })

  test('of an open request makes no second one, unless someone else in the group asks', async () => {
    const { world, say } = setUp({ needsApproval: true })
    for (const user of [ann, ann, bob]) await say([pay()], { user, isGroup: true })
    expect(world.cards().map(({ requestedBy }) => requestedBy)).toEqual([ann, bob])
  })

  test("of a sub-agent's open request makes no second one", async () => {
    const { world, say } = setUp({ needsApproval: true })
    await say([delegate(pay())])
    await say([pay(), delegate(list(), pay())])
    expect(world.cards()).toHaveLength(1)
  })

  test("of a safe call runs under the first one's key, and sets no second reminder", async () => {
    const keys = []
    const execute = (_input, { idempotencyKey, schedule }) => {
      keys.push(idempotencyKey)
      schedule({ inSeconds: 60, text: 'Stretch.' })
    }
    const { world, say } = setUp({ replay: 'safe', execute })
    await say([pay(), pay(), pay()])
    await world.pass(DAY)
    expect([keys.length, new Set(keys).size, world.texts().slice(1)]).toEqual([3, 1, ['Stretch.']])
  })
})

describe('doubt', () => {
  test.each([
    ['the parent', 'a child', [pay({ lost: true })], [delegate(pay())]],
    ['a child', 'the parent', [delegate(pay({ lost: true }))], [pay()]],
    ["a child's child", "another child's", [delegate(delegate(pay({ lost: true })))], [delegate(delegate(pay()))]],
  ])('in %s guards %s', async (_one, _other, first, second) => {
    const { world, ran, say } = setUp()
    await say(first)
    await say([add(), ...second])
    expect([ran, world.cards()]).toMatchObject([['pay', 'add'], [{ toolName: 'pay', repeatsUnknown: true }]])
  })

  test('in a child that was stopped still guards the conversation', async () => {
    const { world, ran, say } = setUp()
    await say([delegate(pay({ lost: true }))])
    await world.engine.cancel(idOf(), { input: 1 })
    await world.pass(1000)
    await say([pay()])
    expect([ran, world.cards().length]).toEqual([['pay'], 1])
  })

  test('in one branch guards the others and the first thread, and no other conversation', async () => {
    const { world, ran, say } = setUp()
    await world.say('hello')
    for (const conversationId of ['one', 'two'])
      await world.engine.threads.branch(idOf(), 1, idOf(conversationId), { channelId: 'test', conversationId })
    await say([pay({ lost: true })], { conversationId: 'one' })
    for (const conversationId of ['two', 'chat', 'elsewhere']) await say([pay()], { conversationId })
    expect([ran.length, world.cards().map(({ to }) => to)]).toEqual([2, ['two', 'chat']])
  })

  test('guards a branch whose history shows as unknown a call that has since been found to have acted', async () => {
    const { world, ran, say } = setUp()
    await say([pay({ lost: true })])
    await world.engine.settle(idOf(), {
      kind: 'call',
      executionId: (await world.executions())[0].id,
      resolution: { result: 'It was paid.' },
    })
    await world.pass(1000)
    for (const [turn, conversationId] of [
      [1, 'before'],
      [2, 'after'],
    ] as const) {
      await world.engine.threads.branch(idOf(), turn, idOf(conversationId), { channelId: 'test', conversationId })
      await say([pay()], { conversationId })
    }
    expect([ran.length, world.cards().map(({ to }) => to)]).toEqual([2, ['before']])
  })

  test('stands for a sub-agent that was begun under it, which is never told the outcome', async () => {
    const { world, ran, say, decide } = setUp({}, {}, { add: { needsApproval: true } })
    model.script = planningScript((news) => (news.includes('call of add') ? plan(pay({ reworded: true })) : ''))
    await say([pay({ lost: true }), delegate(add())])
    await world.engine.settle(idOf(), {
      kind: 'call',
      executionId: (await world.executions())[0].id,
      resolution: { result: 'It was paid.' },
    })
    await world.pass(1000)
    await decide(true)
    expect([ran, world.cards().length]).toEqual([['pay', 'add'], 2])
  })

  test('is about every tool when an answer is regenerated before its sub-agent has answered', async () => {
    const { world, ran, say } = setUp({}, {}, { add: { needsApproval: true } })
    const body = (...answers) => ({ text: plan(...answers), meta: {} })
    await say([], { id: 'first', body: body(delegate(pay(), add())) })
    await say([], { replaces: inputKey('first'), body: body(pay({ reworded: true })) })
    expect([ran, world.cards().at(-1).toolName]).toEqual([['pay'], 'pay'])
  })

  test('ends once the model has been told the outcome, and leaves nothing in the index', async () => {
    const { world, ran, say } = setUp()
    await say([delegate(pay({ lost: true }))])
    const [{ childThreadId }] = await world.executions()
    const [{ id }] = await world.stores.executions.list(childThreadId)
    await world.engine.settle(childThreadId, {
      kind: 'call',
      executionId: id,
      resolution: { error: 'It was not paid.' },
    })
    await world.pass(1000)
    await say([pay()])
    expect([ran.length, world.cards()]).toEqual([2, []])
    expect(await allKeys(world.threadStorage, 'index/conversation/')).toEqual([])
  })

  test('guards what a child did before it failed, for the rest of that turn', async () => {
    const { world, ran, say } = setUp()
    const script = planningScript()
    model.script = (request) => (request.last.text === 'ok' ? { status: 400 } : script(request))
    await say([delegate(pay()), delegate(pay({ reworded: true }))])
    expect([ran, world.cards()]).toMatchObject([['pay'], [{ toolName: 'pay' }]])
  })

  test("after a regenerated answer covers what its sub-agent's tools did", async () => {
    const { world, ran, say } = setUp()
    const body = (answer) => ({ text: plan(answer), meta: 'of the API' })
    await say([], { id: 'first', body: body(delegate(pay())) })
    await say([], { replaces: inputKey('first'), body: body(pay()) })
    expect([ran, world.cards().length]).toEqual([['pay'], 1])
  })

  test('has a safe call that is approved again run under the same key', async () => {
    const { keys, say, decide } = setUp({ replay: 'safe' })
    await say([pay({ lost: true }), pay({ lost: true })])
    expect(keys).toHaveLength(3)
    await decide(true)
    expect([keys.length, new Set(keys).size]).toEqual([6, 1])
  })

  test('about an act does not hold up another that onceKey tells apart', async () => {
    const { world, ran, say } = setUp({ onceKey: ({ order }) => order })
    await say([pay({ order: 'A', lost: true }), pay({ order: 'B' }), pay({ order: 'A' })])
    expect([ran.length, world.cards(), told()]).toEqual([2, [], expect.stringContaining('only once')])
  })

  test("about a retry refuses a handler's step, since nobody can be asked", async () => {
    const charge = jest.fn()
    const world = createWorld({ onMessage: (turn) => turn.step('charge', charge) })
    await world.say('buy', { mayRepeat: { isRetry: true, openTools: [] } })
    expect(await world.events()).toContainEqual(expect.objectContaining({ code: 'step_may_repeat' }))
    await world.say('buy')
    expect(charge).toHaveBeenCalledTimes(1)
  })
})

describe('approval', () => {
  test.each([undefined, null, 0, '', NaN])('is not waived by %p', async (given) => {
    const { world, ran, say } = setUp({ needsApproval: async () => given })
    await say([pay()])
    expect([ran, world.cards().length]).toEqual([[], 1])
  })

  test.each([
    ['one answer', [pay({ n: 80 }), pay({ n: 81 })]],
    ['two sub-agents', [delegate(pay({ n: 80 })), delegate(pay({ n: 81 }))]],
  ])('past a total is not slipped under by the calls of %s', async (_name, calls) => {
    let total = 0
    const execute = async ({ n }) => void (total += await new Promise<number>((done) => setTimeout(done, 20, n)))
    const { world, say } = setUp({ needsApproval: ({ n }) => total + n > 100, execute })
    await say([calls])
    expect([total, world.cards()]).toMatchObject([80, [{ input: { n: 81 } }]])
  })

  test("past a total is not slipped under beside a sub-agent that has outlasted its parent's wait", async () => {
    const begun = []
    const execute = ({ n }) => new Promise(() => begun.push(n))
    const tools = { pay: { inputSchema, needsApproval: () => false, execute } }
    const agents = { clerk: { description: 'A clerk.', tools, timeoutSeconds: 1 } }
    const script = ({ messages, text }) => {
      if (messages.length > 1) return 'Done.'
      return text === 'go'
        ? ['80', '81'].map((task) => ({ tool: 'clerk', input: { task } }))
        : { tool: 'pay', input: { n: +text } }
    }
    const chat = testAgent({ agents }, { model: scriptedModel(script) })
    const saying = chat.say('go')
    await waitFor(() => begun.length > 1 || chat.replies.some((reply) => reply['type'] === 'approval'))
    await Promise.all([saying, chat.advance({ minutes: 10 })])
    expect(begun).toEqual([80])
    expect(chat.replies).toContainEqual(expect.objectContaining({ type: 'approval', input: { n: 81 } }))
  })
})

describe('onceKey', () => {
  const onceKey = () => 'refund:A-1002'
  const asBob = { user: bob, conversationId: 'bob' }

  test('lets one of two calls in an answer act, and tells another person nothing more', async () => {
    const { ran, say } = setUp({ onceKey })
    await say([[pay({ note: 'secret' }), pay({ note: 'other' })]])
    await say([pay()], asBob)
    expect([ran, told()]).toEqual([['pay'], expect.stringMatching(/^The tool did not run\. This has been done[^{]*$/)])
  })

  test('is claimed before anyone is asked', async () => {
    const { world, say } = setUp({ onceKey, needsApproval: true })
    await say([pay()])
    await say([pay()], asBob)
    expect(world.cards()).toHaveLength(1)
  })

  test.each([
    ['is denied', ({ decide }) => decide(false)],
    ['expires', ({ world }) => world.pass(2 * DAY)],
    ['is erased with its thread', ({ world }) => world.engine.threads.erase(idOf())],
    ['fails', ({ decide }) => decide(true)],
  ])('is freed when the call %s', async (_name, end) => {
    const rig = setUp({ onceKey, needsApproval: ({ fails }) => fails === true })
    await rig.say([pay({ fails: true })])
    await end(rig)
    await rig.say([pay()], asBob)
    expect(rig.ran).toEqual(['pay'])
  })

  test('outlasts an erasure, and holds nothing but hashes', async () => {
    const { world, ran, say } = setUp({ onceKey })
    await say([pay()])
    await world.engine.threads.erase(idOf())
    await say([pay()], asBob)
    const claims = Object.entries(await dump(world.threadStorage)).filter(([key]) => key.startsWith('once/'))
    expect([ran, claims.length]).toEqual([['pay'], 1])
    expect(JSON.stringify(claims)).not.toMatch(new RegExp(`A-1002|ann|${idOf()}`))
  })

  test('is not taken by a stalled worker for a call that has been withdrawn since', async () => {
    const { world, ran, say } = setUp({ onceKey })
    const [stalled, write] = [gate(), world.threadStorage.write.bind(world.threadStorage)]
    let late
    world.threadStorage.write = (changes, options) =>
      !late && Object.keys(changes)[0].startsWith('once/')
        ? (late = stalled.opened.then(() => write(changes, options)))
        : write(changes, options)
    const saying = world.say(plan(pay()))
    await waitFor(() => late !== undefined)
    await world.engine.cancel(idOf())
    await saying
    await (stalled.open(), late)
    await say([pay()], asBob)
    expect(ran).toEqual(['pay'])
  })

  test.each([undefined, '', 7])('that gives %p keeps its tool from running', async (key) => {
    const { ran, say } = setUp({ onceKey: () => key })
    await say([pay()])
    expect([ran, told()]).toEqual([[], expect.stringContaining('"onceKey" must give a text')])
  })
})

test('a readOnly tool cannot set a reminder', async () => {
  const { say } = setUp({ readOnly: true, execute: (_input, { schedule }) => schedule({ inSeconds: 1, text: 'Hi' }) })
  await say([pay()])
  expect(told()).toContain('A reminder is an effect')
})

test("a hosted bot's write that cannot be recognised after a crash is unknown, and is not made again", async () => {
  const [applying, stall] = [gate(), gate()]
  const run = jest.fn(async () => ({ shared: {} }))
  const apply = jest.fn(async () => 'unrecognised').mockImplementationOnce(() => (applying.open(), stall.opened))
  const world = createWorld({ hosted: { run, apply } })
  const saying = world.say('count')
  await applying.opened
  await world.pass(45_000, world.instance())
  await (stall.open('applied'), saying)
  const [step] = await world.executions()
  expect([run.mock.calls.length, step.status, world.texts()]).toEqual([
    1,
    'unknown',
    [expect.stringContaining('not know')],
  ])

  apply.mockResolvedValue('applied')
  await world.engine.settle(idOf(), { kind: 'call', executionId: step.id, resolution: { retry: true } })
  await world.pass(1000)
  expect([run.mock.calls.length, await world.executions()]).toMatchObject([2, [{ status: 'completed' }]])
})
