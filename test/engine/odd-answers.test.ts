import fc from 'fast-check'
import { tool } from 'turnkeep'
import { z } from 'zod'
import { createModel } from '../../src/functions/clients/model/model'
import { echoScript, startModelServer } from '../support/model-server'
import { ann, createWorld, idOf } from './world'

let model
beforeEach(async () => void (model = await startModelServer()))
afterEach(() => model.stop())

const looked = jest.fn(() => 'seen')
beforeEach(() => looked.mockClear())
const agent = { instructions: 'Help.', tools: { look: tool({ inputSchema: z.object({}), execute: looked }) } }
const on = (world, modelApi, build = agent) =>
  world.instance(build, { model: () => createModel({ modelBaseUrl: model.url, modelName: 'm', modelApi }, {}) })
const eventsOf = async (world, type) => (await world.events()).filter((event) => event.type === type)

describe.each(['chat', 'responses'])('on %s', (api) => {
  const start = (build = agent) => {
    const world = createWorld(build, { model })
    return Object.assign(world, { engine: on(world, api, build) })
  }

  test.each([{}, { text: ' \n' }, { reasoning: 'Let me think.' }, { reasoning: 'Let me', fault: 'length' }])(
    'the user is told of the answer %j, and the thread goes on',
    async (answer) => {
      const world = start()
      model.next(answer)
      await world.say('hi')
      await world.say('next')
      expect(world.texts()).toEqual([expect.stringMatching(/gave no answer.*Reference/), 'Echo: next'])
      expect(await eventsOf(world, 'error')).toMatchObject([{ code: 'model_empty' }])
      expect((await eventsOf(world, 'step')).map(({ ending }) => ending)).toEqual(['empty', undefined])
    },
  )

  test('an empty answer after a tool leaves the model knowing that the tool ran', async () => {
    const world = start()
    model.next({ toolCalls: [{ name: 'look' }] }, {}, { text: 'Looking.', toolCalls: [{ name: 'look' }] }, {})
    for (const text of ['one', 'two', 'next']) await world.say(text)
    expect(world.texts()).toEqual([
      expect.stringContaining('gave no answer'),
      expect.stringMatching(/^Looking\.\n\n.*no further answer/),
      'Echo: next',
    ])
    expect(model.requests.at(-1).messages.filter(({ role }) => role === 'tool')).toHaveLength(2)
  })

  test('an answer that reaches its length limit is marked for the user, and not in the history', async () => {
    const world = start()
    model.next({ text: 'Whatever you do, never', fault: 'length' })
    await world.say('hi')
    await world.say('go on')
    expect(world.texts()[0]).toMatch(/^Whatever you do, never\n\n.*cut off/)
    expect((await eventsOf(world, 'step'))[0].ending).toBe('cutOff')
    expect(model.requests[1].messages[2]).toEqual({ role: 'assistant', content: 'Whatever you do, never' })
  })

  test('a call whose arguments were cut off does not run', async () => {
    const world = start()
    model.next({ toolCalls: [{ name: 'look', input: '' }], fault: 'length' })
    await world.say('hi')
    expect(looked).not.toHaveBeenCalled()
    expect(world.texts()).toEqual([expect.stringContaining('length limit')])
  })

  test('the model is told that a name is no tool, and tries again', async () => {
    const world = start()
    model.next({ toolCalls: [{ name: 'functions.look' }] }, { toolCalls: [{ name: 'look' }] })
    await world.say('hi')
    expect(model.requests[1].last.text).toContain('no such tool')
    expect(world.texts()).toEqual(['Result: seen'])
    expect(JSON.stringify(await world.history())).not.toContain(
      '"type":"tool-call","toolCallId":"call_0","toolName":"functions.look"',
    )
  })

  test('a history that release 1 left with reasoning alone and an invented name is answered', async () => {
    const world = start()
    await world.say('hi')
    const named = { toolCallId: 'c', toolName: 'functions.look' }
    await world.stores.messages.replaceHistory(idOf(), [
      { role: 'user', content: 'hi' },
      { role: 'assistant', content: [{ type: 'reasoning', text: 'Hm.' }] },
      { role: 'user', content: 'look' },
      { role: 'assistant', content: [{ type: 'tool-call', ...named, input: {} }] },
      { role: 'tool', content: [{ type: 'tool-result', ...named, output: { type: 'error-text', value: 'No.' } }] },
    ])
    await world.say('next')
    expect([world.texts().at(-1), model.refusals]).toEqual(['Echo: next', []])
  })

  test.each([false, true])(
    "a tool's image reaches the model as an image (after an approval: %s)",
    async (needsApproval) => {
      const data = `iVBORw0KGgoA${Buffer.alloc(60_000, 7).toString('base64')}`
      const value = [
        { type: 'text', text: 'w'.repeat(200_000) },
        {
          type: 'file',
          mediaType: 'image/png',
          data: { type: 'data', data: needsApproval ? data : Buffer.from(data, 'base64') },
        },
      ]
      const look = { ...agent.tools.look, needsApproval, toModelOutput: () => ({ type: 'content', value }) }
      const world = start({ tools: { look } })
      model.script = (request) => (request.last.text === 'look {}' ? echoScript(request) : 'ok')
      await world.say('look {}')
      if (needsApproval) {
        await world.engine.settle(idOf(), {
          kind: 'approval',
          executionId: world.cards()[0].executionId,
          approved: true,
          by: ann,
        })
        await world.pass()
      }
      const { content } = model.requests.at(-1).messages.at(-1)
      expect(content.map(({ image_url: url }) => url?.url ?? url)).toContain(`data:image/png;base64,${data}`)
      expect(JSON.stringify(model.requests.at(-1).messages).length).toBeLessThan(data.length + 50_000)
    },
  )

  test("each prompt begins as the one before it did, and has the agent's settings", async () => {
    const world = start({ ...agent, settings: { maxOutputTokens: 99 } })
    model.script = (request) => ({ ...echoScript(request), reasoning: 'Hm.' })
    for (const text of ['hi', 'look {}', 'look {}', 'bye']) await world.say(text)
    // The note of the date follows the history, and is not kept.
    const isKept = (item) => !JSON.stringify(item).includes('For the user it is now')
    const prompts = model.requests.map(({ input, messages }) =>
      JSON.stringify((input ?? messages).filter(isKept)).slice(0, -1),
    )
    expect(prompts).toHaveLength(6)
    for (const [index, prompt] of prompts.slice(1).entries())
      expect(prompt.slice(0, prompts[index].length)).toBe(prompts[index])
    expect(model.requests.map((sent) => sent.max_tokens ?? sent.max_output_tokens)).toEqual(Array(6).fill(99))
  })

  test('every message gets something back, and the next ordinary one is answered', async () => {
    const one = fc.constantFrom
    const call = fc.record({
      name: one('look', 'look', 'functions.look', '', 'l o o k', '__proto__', 'x'.repeat(5000)),
      input: one({}, '', '{"a":', '[1]', 'null', '"text"', '{"__proto__":1}'),
      id: one(undefined, 'same', '', 'i'.repeat(100)),
    })
    const said = fc.record({
      text: one('', '', ' ', 'Words here.', 'half \ud83d', '\0', 'long '.repeat(900)),
      reasoning: one(undefined, 'Hm.'),
      toolCalls: fc.oneof(one([]), fc.array(call, { maxLength: 3 })),
      fault: one(undefined, undefined, undefined, 'length', 'length', 'cut', 'filteredOutput'),
      usage: fc.record({ input: one(undefined, undefined, 0, 10_000_000) }),
    })
    const failed = fc.oneof(
      fc.record({ status: one(400, 401, 404, 413, 422, 429, 500, 503), retryAfterSeconds: one(0, 86_400) }),
      one({ fault: 'overflow' }, { fault: 'filteredPrompt' }),
    )
    const turns = fc.array(fc.array(fc.oneof(said, said, failed), { minLength: 1, maxLength: 6 }), {
      minLength: 1,
      maxLength: 3,
    })
    const property = fc.asyncProperty(turns, async (drawn) => {
      model.refusals.length = 0
      const world = start({ ...agent, maxSteps: 4 })
      // Pauses between attempts take no time.
      const { sleep } = world.clock
      world.clock.sleep = (ms, signal) => sleep(ms < 9000 ? 0 : ms, signal)
      for (const [turn, answers] of drawn.entries()) {
        let asked = 0
        model.script = () => answers[asked++ % answers.length]
        await world.say('odd')
        model.script = echoScript
        await world.say('next')
        await world.pass(60_000)
        expect(
          world
            .texts()
            .filter((text) => !text.includes('delayed'))
            .slice(turn * 2),
        ).toEqual([expect.stringMatching(/\S/), 'Echo: next'])
      }
      expect(model.refusals).toEqual([])
    })
    await fc.assert(property, { seed: Number(process.env.SEED ?? 12), numRuns: Number(process.env.RUNS ?? 30) })
  })
})

test('reasoning is carried from step to step, and the thread moves to the other API and back', async () => {
  const world = createWorld(agent, { model })
  model.script = (request) => ({ ...echoScript(request), reasoning: 'Hm.' })
  for (const api of ['chat', 'responses', 'chat', 'responses']) await world.say('look {}', { engine: on(world, api) })
  expect([world.texts(), model.refusals]).toEqual([Array(4).fill('Result: seen'), []])
  expect(model.requests[3].input.slice(-3)).toMatchObject([
    { type: 'reasoning', encrypted_content: [...model.sealed][0] },
    { type: 'function_call' },
    { type: 'function_call_output' },
  ])
  expect(model.requests.at(-1).messages.filter(({ role }) => role === 'tool')).toHaveLength(4)
  expect(world.logs.filter(({ event }) => event === 'model.warned')).toEqual([])
})

test("the model may meet a reminder's prompt with silence", async () => {
  const world = createWorld(agent, { model })
  model.next({})
  await world.say('Speak only if there is news.', { kind: 'prompt' })
  expect([world.texts(), (await eventsOf(world, 'turnEnd'))[0].status]).toEqual([[], 'completed'])
})

test('each call has its own duration in the journal, whether it failed or not', async () => {
  const world = createWorld(agent, { model })
  const answers = [
    [2, { status: 503, retryAfterSeconds: 0 }],
    [4, { text: 'ok', usage: { cached: 3 } }],
    [6, { status: 400 }],
  ]
  model.script = () => {
    const [seconds, answer] = answers.shift()
    world.skip(seconds * 1000)
    return answer
  }
  await world.say('one')
  await world.say('two')
  const timed = (await world.events()).filter(({ durationMs }) => durationMs !== undefined)
  expect(timed.map(({ type, durationMs }) => [type, Math.floor(durationMs / 2000) * 2])).toEqual([
    ['retry', 2],
    ['step', 4],
    ['error', 6],
  ])
  expect((await eventsOf(world, 'turnEnd')).map(({ usage }) => usage.cachedInputTokens)).toEqual([3, undefined])
})
