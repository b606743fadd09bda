import { z } from 'zod'
import { startModelServer } from '../support/model-server'
import { call, plan, planningScript } from '../support/planning-model'
import { allKeys, ann, createWorld, gate, idOf } from './world'

let model
beforeAll(async () => (model = await startModelServer()))
afterAll(() => model.stop())
beforeEach(() => (model.script = planningScript()))

const [pay, add, list] = ['pay', 'add', 'list'].map(
  (name) =>
    (input = {}) =>
      call(name, input),
)
const delegate = (...answers) => call('clerk', { task: plan(...answers) })

/** `pay` has the options, `list` only reads, and an input with `lost` loses its answer. */
function setUp(options = {}, more = {}) {
  const ran = []
  const keys = []
  const toolOf = (name) => ({
    inputSchema: z.looseObject({}),
    timeoutSeconds: 5,
    execute({ lost }, { idempotencyKey, outcomeUnknown }) {
      ran.push(name)
      keys.push(idempotencyKey)
      return lost ? outcomeUnknown() : 'ok'
    },
  })
  const build = (payOptions) => {
    const list = { ...toolOf('list'), readOnly: true, execute: () => 'none' }
    const tools = { pay: { ...toolOf('pay'), ...payOptions }, add: toolOf('add'), list }
    const clerk = { description: 'A clerk.', tools, agents: { clerk: { description: 'A junior.', tools } } }
    return { tools, agents: { clerk }, ...more }
  }
  const world = createWorld(build(options), { model })
  const say = (...answers) => world.say(plan(...answers)).then(() => world.pass(1000))
  const approve = async () => {
    const { threadId, executionId } = world.cards().at(-1)
    await world.engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: ann })
    await world.pass(1000)
  }
  const deploy = (payOptions) => (world.engine = world.instance(build(payOptions)))
  return { world, ran, keys, say, approve, deploy }
}

describe('the same call in one turn', () => {
  test.each([
    ['the parent and then a sub-agent', [pay(), delegate(pay())]],
    ['a sub-agent and then the parent', [delegate(pay()), pay()]],
    ['two sub-agents whose tasks are worded differently', [delegate(pay()), delegate(list(), pay())]],
    ["a sub-agent's sub-agent, and another", [delegate(delegate(pay())), delegate(list(), delegate(list(), pay()))]],
  ])('runs once if it is made by %s', async (_name, answers) => {
    const { world, ran, say } = setUp()
    await say(...answers)
    expect([ran, world.cards()]).toEqual([['pay'], []])
  })

  test.each([
    ['in the parent', [delegate(pay()), add(), delegate(list(), pay())]],
    ['in the first sub-agent', [delegate(pay(), add()), pay()]],
    ['in the second', [pay(), delegate(add(), pay())]],
  ])('runs again after another effect %s', async (_name, answers) => {
    const { world, ran, say } = setUp()
    await say(...answers)
    expect([ran, world.cards()]).toEqual([['pay', 'add', 'pay'], []])
  })

  test('runs in a sub-agent whose repeated task the user has approved', async () => {
    const { world, ran, say, approve } = setUp()
    await say(delegate(pay()), delegate(pay()), delegate(pay()))
    await approve()
    expect([ran, world.cards().length]).toEqual([['pay', 'pay'], 1])
  })

  test('of a safe tool keeps its key in a sub-agent', async () => {
    const { keys, say } = setUp({ replay: 'safe' })
    await say(pay(), delegate(pay()))
    expect([keys.length, new Set(keys).size]).toEqual([2, 1])
  })

  test('is still a repeat after a safe call that only ran again under its key', async () => {
    const { ran, say } = setUp({ replay: 'safe' })
    await say([pay(), add()], pay(), add())
    expect(ran.filter((name) => name === 'add')).toHaveLength(1)
  })

  test('is still a repeat after a sub-agent that has only asked for approval', async () => {
    const { ran, say } = setUp({ needsApproval: true })
    await say(add(), delegate(pay()), add())
    expect(ran).toEqual(['add'])
  })

  test('of a repeatable tool runs in a sub-agent while the first is under way', async () => {
    const second = gate()
    let rolls = 0
    const { say } = setUp({ repeatable: true, execute: () => (++rolls === 2 ? second.open() : second.opened) })
    await say([pay(), delegate(pay())])
    expect(rolls).toBe(2)
  }, 10_000)
})

test('a sub-agent that has been told that its call failed tries again with no card', async () => {
  const { world, ran, say } = setUp()
  await say(delegate(pay({ lost: true })))
  const [{ childThreadId }] = await world.executions()
  const [{ id }] = await world.stores.executions.list(childThreadId)
  model.script = planningScript((news) => (news.includes('call of pay') ? plan(pay()) : ''))
  await world.engine.settle(childThreadId, { kind: 'call', executionId: id, resolution: { error: 'It was not paid.' } })
  await world.pass(1000)
  expect([ran, world.cards()]).toEqual([['pay', 'pay'], []])
})

describe('a sub-agent that is a handler', () => {
  const order = (task) => call('till', { task })
  function setUpTill() {
    const charge = jest.fn(({ outcomeUnknown }) => outcomeUnknown())
    const till = { description: 'A till.', onMessage: (turn) => turn.step('charge', charge, { timeoutSeconds: 5 }) }
    return { charge, ...setUp({}, { agents: { till } }) }
  }

  test('is called again only with approval while its step is unknown', async () => {
    const { world, charge, say, approve } = setUpTill()
    await say(order('Charge 5.'))
    await say(order('Try again to charge 5.'))
    expect([charge.mock.calls.length, world.cards()]).toMatchObject([1, [{ toolName: 'till', repeatsUnknown: true }]])
    await approve()
    expect(charge).toHaveBeenCalledTimes(2)
  })

  test('needs approval if a resent history shows its call as open', async () => {
    const { world, charge } = setUpTill()
    await world.say(plan(order('Charge 5.')), { mayRepeat: { isRetry: false, openTools: ['till'] } })
    await world.pass(1000)
    expect([charge.mock.calls.length, world.cards().length]).toEqual([0, 1])
  })
})

test('a onceKey that differs each time keeps its tool from running, and the turn ends', async () => {
  let asked = 0
  const { world, ran, say } = setUp({ onceKey: () => `refund:${Math.min(++asked, 200)}` })
  await say(pay())
  expect([ran, world.texts()]).toEqual([[], [expect.stringContaining('same text for the same input')]])
  expect((await allKeys(world.threadStorage, 'once/')).length).toBeLessThan(3)
})

describe('a new build', () => {
  test.each([[{ replay: 'safe' }], [{ readOnly: true }]])(
    'that takes %j off a tool does not run its waiting call twice',
    async (options) => {
      const { world, ran, say, approve, deploy } = setUp({ ...options, needsApproval: true })
      await say(pay({ lost: true }))
      deploy({ needsApproval: true })
      await approve()
      expect([ran, await world.executions()]).toMatchObject([['pay'], [{ status: 'unknown' }]])
    },
  )

  test("that takes replay: 'safe' off a tool does not run it again after a crash, unless an operator asks", async () => {
    const [started, stall] = [gate(), gate()]
    const { world, ran, deploy } = setUp({ replay: 'safe', execute: () => (started.open(), stall.opened) })
    const saying = world.say(plan(pay()))
    await started.opened
    await world.pass(45_000, deploy({}))
    const [{ id, status }] = await world.executions()
    expect([ran, status]).toEqual([[], 'unknown'])
    await world.engine.settle(idOf(), { kind: 'call', executionId: id, resolution: { retry: true } })
    await world.pass(1000)
    await (stall.open('late'), saying)
    expect(ran).toEqual(['pay'])
  })
})
