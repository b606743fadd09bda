// The model calls a workflow again after its task has failed, has been cancelled or has been erased.
import { z } from 'zod'
import { defineAgent, tool, workflow } from '../../src'
import { scriptedModel, testAgent } from '../../src/testing'
import { ann, createWorld, gate, idOf } from '../engine/world'

const call = (note = 'a') => ({ tool: 'pay', input: { order: '1', note } })
const refuse = () => Promise.reject(new Error('No.'))

/** Each gives the first part of a workflow, which calls `act` once. */
const STANDING = {
  'a step with no undo': (flow, act) => flow.step('first', act),
  'a step whose undo fails': (flow, act) => flow.step('first', act, { undo: refuse }),
  'a message': async (flow, act) => {
    await flow.step('count', act, { readOnly: true })
    await flow.send('first', { userId: 'user', text: 'Paid.' })
  },
  'a sub-agent': (flow) => flow.delegate('first', { agent: 'clerk', task: 'Book.' }),
}
const CLEAN = {
  'a step that is undone': (flow, act) => flow.step('first', act, { undo: () => undefined }),
  'a step that only reads': (flow, act) => flow.step('first', act, { readOnly: true }),
  'a step that throws': (flow, act) => flow.step('first', () => (act(), refuse())).catch(() => undefined),
}

function shop(first, { keyed = false, insists = false } = {}) {
  const seen = { acts: 0, news: '' }
  const act = () => ++seen.acts
  const pay = workflow({
    inputSchema: z.object({ order: z.string(), note: z.string() }),
    async run(_, flow) {
      await first(flow, act)
      if (!(await flow.waitFor('ok', { timeout: { hours: 1 } }))) throw new Error('No confirmation.')
    },
  })
  const clerk = { description: 'Books.', tools: { book: tool({ inputSchema: z.object({}), execute: act }) } }
  const tools = { pay: keyed ? { ...pay, onceKey: ({ order }) => order } : pay }
  const model = scriptedModel(({ text, messages }) => {
    if (messages.at(-1).role === 'tool') return 'Noted.'
    if (text === 'Book.') return { tool: 'book', input: {} }
    if (text.startsWith('Pay')) return call(text)
    seen.news = text
    return insists ? call('Pay') : 'It failed.'
  })
  const agent = defineAgent({ workflows: { pay }, tools, agents: { clerk } })
  return { seen, agent, model, chat: testAgent(agent, { model }) }
}

const last = async (chat) => (await chat.executions()).at(-1)

describe.each(Object.entries(STANDING))('a task that fails after %s', (_, first) => {
  it('keeps its onceKey, and the model is told what stands', async () => {
    const { chat, seen } = shop(first, { keyed: true })
    await chat.say('Pay')
    await chat.advance({ hours: 2 })
    expect(seen.news).toMatch(/No confirmation.*were not undone: \\"first\\"\./)
    await chat.say('Pay again')
    await chat.as('bob').say('Pay')
    expect([seen.acts, (await last(chat)).status]).toEqual([1, 'failed'])
  })
})

describe.each(Object.entries(CLEAN))('a task that fails after %s', (_, first) => {
  it.each([true, false])('begins anew in the turn that reports it (onceKey: %s)', async (keyed) => {
    const { chat, seen } = shop(first, { keyed, insists: true })
    await chat.say('Pay')
    await chat.advance({ minutes: 90 })
    expect(seen).toEqual({ acts: 2, news: expect.not.stringContaining('not undone') })
    expect((await chat.tasks.list()).tasks.map(({ status }) => status)).toEqual(['waiting', 'failed'])
  })
})

describe('a task that has left an effect', () => {
  const first = STANDING['a step with no undo']

  it('keeps its onceKey when it is cancelled', async () => {
    const { chat, seen } = shop(first, { keyed: true, insists: true })
    await chat.say('Pay')
    await chat.tasks.cancel((await last(chat)).childThreadId)
    expect(seen).toEqual({ acts: 1, news: expect.stringMatching(/cancelled.*not undone/) })
    expect(await last(chat)).toMatchObject({ status: 'failed', error: expect.stringContaining('did not run') })
  })

  it.each([true, false])(
    'needs approval for a repeat, and for no call after that (in the same turn: %s)',
    async (insists) => {
      const { chat, seen } = shop(first, { insists })
      await chat.say('Pay')
      await chat.advance({ minutes: 90 })
      if (!insists) await chat.say('Pay in other words')
      expect([seen.acts, chat.replies.at(-1)]).toMatchObject([1, { type: 'approval' }])
      await chat.approve()
      await chat.say('Pay another')
      expect(seen.acts).toBe(3)
    },
  )

  it('is unknown once it is erased, and an approved repeat begins a new task', async () => {
    const { agent, model, seen } = shop(first, { insists: true })
    const world = createWorld({ ...agent, model })
    const calls = async () => (await world.engine.threads.executions(idOf('chat'), { limit: 9 })).items
    await world.say('Pay')
    await world.pass()
    await world.engine.threads.erase((await calls())[0].childThreadId)
    await world.pass()
    expect(seen).toEqual({ acts: 1, news: expect.stringMatching(/unknown.*erased.*not undone/) })
    const { id: executionId } = (await calls()).find(({ status }) => status === 'awaitingApproval')
    await world.engine.settle(idOf('chat'), { kind: 'approval', executionId, approved: true, by: ann })
    await world.pass()
    expect(seen.acts).toBe(2)
  })
})

it.each([
  ['its worker goes on', 0],
  ['another worker has taken over', 120_000],
])('a call is unknown if its task is erased before it has begun to wait, and %s', async (_, stallMs) => {
  const { agent, model } = shop(STANDING['a step with no undo'])
  const world = createWorld({ ...agent, model })
  const calls = async () => (await world.engine.threads.executions(idOf('chat'), { limit: 9 })).items
  let erased
  const send = async (message, delay) => {
    if (message.threadId !== idOf('chat') && !erased) {
      erased = await world.engine.threads.erase(message.threadId)
      await world.pass(stallMs)
    }
    return world.queue.send(message, delay)
  }
  await world.say('Pay', { engine: world.instance({ ...agent, model }, { queue: { ...world.queue, send } }) })
  await world.pass(120_000)
  expect([erased, await calls()]).toMatchObject([true, [{ status: 'unknown', error: expect.stringMatching(/erased/) }]])
})

describe('an outcome from outside for the call of a workflow', () => {
  let release
  afterEach(() => release?.())

  /** With a `step`, the call's worker stands still there, and the next one may not run the tool. */
  async function begun(step?: 'before its task' | 'after its task') {
    const { agent, model, seen } = shop(STANDING['a step with no undo'], { keyed: true })
    const world = createWorld({ ...agent, model })
    const calls = async () => (await world.engine.threads.executions(idOf('chat'), { limit: 9 })).items
    const real = world.threadStorage
    const threadStorage = {
      ...Object.fromEntries(['read', 'list', 'delete'].map((name) => [name, real[name].bind(real)])),
      async write(items, options) {
        if (!Object.keys(items).some((key) => key.startsWith('heads/') && !key.includes(idOf('chat'))))
          return real.write(items, options)
        if (step === 'after its task') await real.write(items, options)
        stalled.open()
        return over.opened.then(() => real.write(items, options))
      },
    }
    const [stalled, over] = [gate(), gate()]
    if (step) {
      await world.say('Pay', { runForMs: 0 })
      const working = world.instance({ ...agent, model }, { threadStorage }).wake(world.queued[0].message)
      release = () => (over.open(), working)
      await stalled.opened
      await world.pass(120_000, world.instance({ ...agent, model, beforeTool: () => ({ deny: 'Not now.' }) }))
    } else await world.say('Pay')
    await world.pass()
    const [call] = await calls()
    const resolve = (resolution) =>
      world.engine.settle(idOf('chat'), { kind: 'call', executionId: call.id, resolution })
    async function askAgain() {
      await world.pass()
      await world.say('Pay', { conversationId: 'other' })
      await world.pass()
      return (await world.executions('other'))[0].status
    }
    return { world, call, calls, seen, resolve, askAgain }
  }

  it.each([{ error: 'Given up.' }, { result: 'Done.' }])('is refused while the task is open: %j', async (outcome) => {
    const { world, call, calls, seen, resolve, askAgain } = await begun()
    const refusals = await Promise.all(
      [resolve(outcome), world.engine.completeOperation(call.operationId, outcome)].map((one) => one.catch((e) => e)),
    )
    expect([await askAgain(), seen.acts]).toEqual(['failed', 1])
    const refusal = { code: 'execution_not_resolvable', message: expect.stringContaining(call.childThreadId) }
    expect(refusals).toMatchObject([refusal, refusal])
    await world.engine.tasks.cancel(call.childThreadId)
    await world.pass()
    expect(await calls()).toMatchObject([{ status: 'failed', error: expect.stringMatching(/cancelled.*not undone/) }])
    expect(await world.engine.completeOperation(call.operationId, outcome)).toMatchObject({ changed: false })
  })

  it('is refused if the call is unknown and its task has begun', async () => {
    const { world, call, calls, resolve, askAgain } = await begun('after its task')
    const refusal = await resolve({ error: 'Given up.' }).catch(({ code }) => code)
    expect([call.status, await askAgain(), refusal]).toEqual(['unknown', 'failed', 'execution_not_resolvable'])
    await world.engine.tasks.cancel(call.childThreadId)
    await world.pass()
    expect(await calls()).toMatchObject([{ status: 'failed', error: expect.stringMatching(/cancelled/) }])
  })

  it('frees the onceKey if the call is unknown and its task never began', async () => {
    const { call, seen, resolve, askAgain } = await begun('before its task')
    await resolve({ error: 'There is no task.' })
    expect([call.status, await askAgain(), seen.acts]).toEqual(['unknown', 'waiting', 1])
  })

  it('keeps the task from beginning if it comes between the start of the call and that of the task', async () => {
    const { agent, model, seen } = shop(STANDING['a step with no undo'], { keyed: true })
    const world = createWorld({ ...agent, model })
    const real = world.threadStorage
    let answered
    const threadStorage = {
      ...Object.fromEntries(['read', 'list', 'delete'].map((name) => [name, real[name].bind(real)])),
      async write(items, options) {
        const written = await real.write(items, options)
        const [call] = await world.executions()
        if (call?.status === 'inFlight')
          await (answered ??= world.engine.completeOperation(call.operationId, { error: 'Given up.' }))
        return written
      },
    }
    await world.say('Pay', { engine: world.instance({ ...agent, model }, { threadStorage }) })
    await world.pass()
    expect(await world.executions()).toMatchObject([{ status: 'failed', error: 'Given up.' }])
    expect([seen.acts, (await world.engine.tasks.list()).tasks]).toEqual([0, []])
  })

  it('counts once the task has been erased', async () => {
    const { world, call, resolve } = await begun()
    await world.engine.threads.erase(call.childThreadId)
    expect(await resolve({ result: 'Paid.' })).toMatchObject({ status: 'completed' })
  })
})
