// Where two features meet: a stop, a pause or a deployment that falls into the middle of something else.
import { z } from 'zod'
import { childrenPrefix } from '../../src/record/names'
import { waitFor } from '../support/wait-for'
import { ann, createWorld, gate, idOf } from './world'

const inputSchema = z.object({})
const usage = { inputTokens: 1, outputTokens: 1 }

/** "go" makes an agent call the tools that its instructions name. To anything else it says what it was last told. */
async function callModel({ instructions = '', messages }) {
  const { content } = messages.at(-1)
  if (content !== 'go') {
    const text = `Heard ${typeof content === 'string' ? content : JSON.stringify(content)}`
    return { message: { role: 'assistant', content: text }, text, calls: [], usage }
  }
  const calls = instructions.split(' ').map((toolName) => ({ callId: toolName, toolName, input: { task: 'go' } }))
  const parts = calls.map(({ callId, ...call }) => ({ type: 'tool-call', toolCallId: callId, ...call }))
  return { message: { role: 'assistant', content: parts }, text: '', calls, usage }
}

const withClerk = (tools) => ({
  instructions: 'clerk',
  agents: { clerk: { description: 'Helps.', instructions: Object.keys(tools).join(' '), tools } },
})
const paying = (more = {}) => ({ inputSchema, timeoutSeconds: 5, execute: jest.fn(() => 'paid'), ...more })
const childHeads = `heads/${childrenPrefix(idOf())}`

/** Does something, once, just after the first write to a child's head that passes the test. */
function afterChildWrite(world, passes, act) {
  const write = world.threadStorage.write.bind(world.threadStorage)
  let done = false
  world.threadStorage.write = async (changes, options) => {
    const results = await write(changes, options)
    const [key] = Object.keys(changes)
    if (!done && key.startsWith(childHeads) && passes(JSON.stringify(changes))) {
      done = true
      await act()
    }
    return results
  }
}

describe('a stop', () => {
  test('ends its turn even if the results of its calls cannot be put into a message', async () => {
    const deep = Array.from({ length: 254 }).reduce((inner) => [inner], [])
    const execute = async () => (await world.engine.cancel(idOf()), deep)
    const world = createWorld({ instructions: 'pay', tools: { pay: paying({ execute }) } }, { callModel })
    await world.say('go')
    await world.say('hello')
    await world.pass(300_000)
    expect(world.texts()).toEqual(['Stopped. "pay" had already begun, and it completed.', 'Heard hello'])
    expect(JSON.stringify(await world.history())).toContain('pay (completed)')
  })

  test('that comes while a child is being begun reaches the child', async () => {
    const pay = paying()
    const stopped = gate()
    const slowInChild = async (request) => (
      request.instructions === 'pay' && (await stopped.opened),
      callModel(request)
    )
    const world = createWorld(withClerk({ pay }), { callModel: slowInChild })
    afterChildWrite(world, Boolean, () => world.engine.cancel(idOf()))
    await world.say('go')
    stopped.open()
    const [childKey] = (await world.threadStorage.list(childHeads)).keys
    await waitFor(async () => (await world.engine.threads.get(childKey.slice('heads/'.length))).status === 'idle')
    expect(pay.execute).not.toHaveBeenCalled()
  })

  test("that crosses a child's answer does not hide what the child did", async () => {
    const world = createWorld(withClerk({ pay: paying({ needsApproval: true }) }), { callModel })
    await world.say('go')
    await world.pass()
    const [{ threadId, executionId }] = world.cards()
    const holdsAnswer = (head) => /outcome\W+result/.test(head)
    afterChildWrite(world, holdsAnswer, () => world.engine.cancel(idOf(), { input: 1 }))
    await world.engine.settle(threadId, { kind: 'approval', executionId, approved: true, by: ann })
    await world.pass(120_000)
    expect((await world.executions())[0].status).toBe('failed')
    expect(world.texts().filter((text) => text.includes('paid'))).toHaveLength(1)
  })
})

describe('a message that beforeTurn would refuse stays out of the history', () => {
  const screening = (more = {}) => {
    const [asked, verdict] = [gate(), gate()]
    const beforeTurn = async ({ text }) => {
      asked.open()
      await verdict.opened
      return text.includes('secret') ? { reply: 'No.' } : undefined
    }
    return { asked, verdict, world: createWorld({ beforeTurn, ...more }, { callModel }) }
  }

  test('when its turn is stopped before the verdict', async () => {
    const { world, asked, verdict } = screening()
    const saying = world.say('secret')
    await asked.opened
    await world.engine.cancel(idOf())
    await saying
    verdict.open()
    expect(JSON.stringify(await world.history())).toMatch(/stopped/)
    expect(JSON.stringify(await world.history())).not.toContain('secret')
  })

  test.each([
    ['secret', ['No.'], []],
    ['one', ['Heard three'], ['one', 'two', 'three']],
  ])('when it is a fragment: %s', async (first, answers, kept) => {
    const { world, asked, verdict } = screening({ whenBusy: 'interrupt' })
    const saying = world.say(first)
    await asked.opened
    await Promise.all([world.say('two'), world.say('three')])
    verdict.open()
    await saying
    expect(world.texts()).toEqual(answers)
    const typed = (await world.history()).map(({ content }) => content).filter((text) => /^\w+$/.test(text))
    expect(typed).toEqual(kept)
  })

  test('and one that it has let through is kept', async () => {
    const stopping = () => (void world.engine.cancel(idOf()), new Promise(() => undefined))
    const world = createWorld({ beforeTurn: () => undefined }, { callModel: stopping })
    await world.say('one')
    expect((await world.history())[0].content).toBe('one')
  })
})

describe('a call that was planned before a deployment', () => {
  async function heldThenDeployed(definition) {
    const [before, after] = [paying(), paying(definition)]
    const pausing = async (request) => (await world.engine.controls.set({ paused: true }), callModel(request))
    const world = createWorld({ instructions: 'pay', tools: { pay: before } }, { callModel: pausing })
    await world.say('go')
    world.skip(1000)
    const next = world.instance({ instructions: 'pay', tools: { pay: after } }, { callModel })
    await next.controls.set({ paused: false })
    await world.pass(60_000, next)
    expect(before.execute).not.toHaveBeenCalled()
    return { world, execute: after.execute }
  }

  test('waits for the approval that the new build asks for', async () => {
    const { world, execute } = await heldThenDeployed({ needsApproval: true })
    expect(execute).not.toHaveBeenCalled()
    expect(world.cards()).toHaveLength(1)
  })

  test('does not run on an input that no longer fits', async () => {
    const { world, execute } = await heldThenDeployed({ inputSchema: z.object({ cents: z.number() }) })
    expect(execute).not.toHaveBeenCalled()
    expect(world.texts().at(-1)).toContain('no longer fits')
  })

  test('runs if nothing has changed', async () => {
    expect((await heldThenDeployed({})).execute).toHaveBeenCalledTimes(1)
  })
})

test('a child that an older build wakes waits for the build that has its agent', async () => {
  const world = createWorld(withClerk({ pay: paying({ needsApproval: true }) }), { callModel })
  const older = world.instance({ instructions: 'none' })
  await world.say('go')
  await world.pass()
  const [{ threadId, executionId }] = world.cards()
  await world.engine.settle(threadId, { kind: 'approval', executionId, approved: false, by: ann })
  await world.pass(5000, older)
  await world.pass(5000)
  expect(await world.executions()).toMatchObject([{ status: 'completed', result: expect.stringContaining('denied') }])
})

test('a pause is told once, though it holds up a child as well', async () => {
  const pausing = async (request) => {
    if (request.instructions === 'pay') await world.engine.controls.set({ paused: true })
    return callModel(request)
  }
  const agent = withClerk({ pay: paying() })
  Object.assign(agent.agents.clerk, { timeoutSeconds: 0.2 })
  const world = createWorld(agent, { callModel: pausing })
  await world.say('go')
  await world.pass(20_000)
  expect(world.texts()).toEqual([expect.stringContaining('paused')])
})

test('a decision for a child counts, though it comes while an earlier one is being passed on', async () => {
  const [began, effect] = [gate(), gate()]
  const first = paying({ needsApproval: true, execute: () => (began.open(), effect.opened) })
  const second = paying({ needsApproval: true })
  const world = createWorld(withClerk({ first, second }), { callModel })
  await world.say('go')
  await world.pass()
  const decide = ({ executionId }) => world.say('', { decisions: [{ executionId, approved: true }] })
  const [one, two] = world.cards()
  let done = false
  const deciding = Promise.all([decide(one), began.opened.then(() => decide(two)).then(() => effect.open('paid'))])
  void deciding.finally(() => (done = true))
  while (!done) await world.pass().then(() => new Promise(setImmediate))
  await world.pass(120_000)
  expect(second.execute).toHaveBeenCalledTimes(1)
})
