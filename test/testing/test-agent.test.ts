import { createServer } from 'node:http'
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { defineAgent, tool, workflow } from 'turnkeep'
import { scriptedModel, testAgent } from 'turnkeep/testing'
import { z } from 'zod'

const anyInput = z.looseObject({})
const withTool = (definition) => defineAgent({ tools: { act: tool({ inputSchema: anyInput, ...definition }) } })
/** Calls the tool for a message, and otherwise says how it stands. */
const acting = () =>
  scriptedModel(({ messages, text }) =>
    messages.at(-1).role === 'user' && text === 'go' ? { tool: 'act', input: { n: 1 } } : 'Noted.',
  )
const statuses = async (chat) => (await chat.executions()).map(({ status }) => status)
const counting = (step) =>
  defineAgent<{ count?: number }>({
    onMessage(turn) {
      turn.state.count = (turn.state.count ?? 0) + step
      turn.reply(`${turn.user.id} ${turn.isGroup ? 'in a group' : 'alone'}: ${turn.state.count}`)
    },
  })

test('each person and each group has a conversation, and a new build goes on with them', async () => {
  const chat = testAgent(counting(1))
  const [ann, bob] = ['ann', 'bob'].map((id) => chat.as(id, { group: 'finance' }))
  expect(await chat.say('hi')).toEqual(['user alone: 1'])
  expect(await ann.say('hi')).toEqual(['ann in a group: 1'])
  await chat.deploy(counting(10))
  expect(await bob.say('hi')).toEqual(['bob in a group: 11'])
  expect(ann.replies).toEqual(['ann in a group: 1', 'bob in a group: 11'])
  expect([await chat.state(), await ann.state(), await chat.as('ann').state()]).toEqual([
    { count: 1 },
    { count: 11 },
    {},
  ])
  expect((await chat.history()).map(({ content }) => content)).toEqual(['hi', 'user alone: 1'])
})

test('messages sent together get a turn each, in order, and equal replies all arrive', async () => {
  const chat = testAgent(defineAgent({ onMessage: (turn) => [turn.text, 'ok', 'ok'].forEach(turn.reply) }))
  await Promise.all(['a', 'b'].map((text) => chat.say(text)))
  expect(chat.replies).toEqual(['a', 'ok', 'ok', 'b', 'ok', 'ok'])
})

test('a card arrives as its activity, what it submits reaches the handler, and the journal says why a turn failed', async () => {
  const card = { type: 'AdaptiveCard', body: [] }
  const chat = testAgent(defineAgent({ onMessage: (turn) => turn.reply({ ...card, id: turn.value.id }) }))
  expect(await chat.say('', { value: { id: 'x' } })).toMatchObject([{ attachments: [{ content: { id: 'x' } }] }])
  await chat.say('no value')
  expect(await chat.events()).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining("reading 'id'") }),
  )
})

test('an approval is approved, denied or left to expire', async () => {
  const chat = testAgent(withTool({ needsApproval: true, execute: () => 'done' }), { model: acting() })
  expect(await chat.say('go')).toContainEqual(
    expect.objectContaining({ type: 'approval', toolName: 'act', input: { n: 1 } }),
  )
  expect(await chat.approve()).toEqual(['Noted.'])
  await chat.say('go')
  await chat.deny()
  await chat.say('go')
  await chat.advance({ hours: 23, minutes: 59 })
  expect(await statuses(chat)).toEqual(['completed', 'denied', 'awaitingApproval'])
  await chat.advance({ minutes: 1 })
  expect(await statuses(chat)).toEqual(['completed', 'denied', 'denied'])
  await expect(chat.approve()).rejects.toThrow('No approval is open')
})

test('an approver decides in their own chat, and nobody else can', async () => {
  const chat = testAgent(withTool({ approvers: ['boss'], execute: () => 'done' }), { model: acting() })
  const boss = chat.as({ id: 'boss', name: 'Bo' })
  await chat.say('go')
  const [{ executionId }] = boss.replies
  await expect(chat.approve(executionId)).rejects.toMatchObject({ code: 'not_an_approver' })
  await boss.approve()
  expect(await chat.executions()).toMatchObject([{ status: 'completed', approval: { decidedBy: { name: 'Bo' } } }])
})

test.each([
  [{ approvers: ['user', 'boss'], selfApproval: false }, /"selfApproval: false" keeps them from approving it\.$/],
  [{ approvers: ['user'], selfApproval: false }, /"selfApproval: false", the person who asked does not count\.$/],
  [{ selfApproval: false }, /"selfApproval: false", the person who asked does not count\.$/],
  [{ approvers: ['boss'] }, /"act" waits for "boss"\.$/],
  [{ approvers: ['stranger'] }, /only if as\(id\) was called/],
])('an approval that is not open here is explained: %j', async (options, cause) => {
  const chat = testAgent(withTool({ ...options, execute: () => 'done' }), { model: acting() })
  chat.as('boss')
  await chat.say('go')
  await expect(chat.approve()).rejects.toThrow(cause)
})

test('the asker in a group is told that selfApproval keeps them from approving', async () => {
  const agent = withTool({ selfApproval: false, execute: () => 'done' })
  const ann = testAgent(agent, { model: acting() }).as('ann', { group: 'team' })
  await ann.say('go')
  await expect(ann.approve()).rejects.toMatchObject({
    code: 'not_an_approver',
    message: expect.stringContaining('selfApproval'),
  })
})

test.each([{ result: 1 }, { retry: true }] as const)(
  'a task goes on to its form after resolve(%j)',
  async (outcome) => {
    let runs = 0
    const job = workflow({
      inputSchema: anyInput,
      async run(_, flow) {
        await flow.step('pay', (step) => ++runs === 1 && step.outcomeUnknown())
        await flow.ask('size', { of: ['user'], text: 'Size?', schema: z.object({ size: z.number() }) })
      },
    })
    const chat = testAgent(defineAgent({ workflows: { job } }))
    const { id } = await chat.tasks.start('job', {})
    await expect(chat.answer({ size: 1 })).rejects.toThrow(
      /needsAttention.*"pay" is unknown, and waits for resolve\(\)\.$/,
    )
    const [step] = await chat.unknownCalls()
    await chat.resolve(step.id, outcome)
    await chat.answer({ size: 1 })
    expect([runs, (await chat.tasks.get(id)).status]).toEqual(['retry' in outcome ? 2 : 1, 'completed'])
    await expect(chat.resolve(step.id, outcome)).rejects.toThrow('No unknown call')
  },
)

test('a tool runs once its user has signed in', async () => {
  const execute = async (_input, { getToken }) => (await getToken('graph')).length
  const chat = testAgent(withTool({ execute }), { model: acting() })
  expect(await chat.say('go')).toContainEqual({ type: 'signIn', connection: 'graph' })
  await chat.as('other').signIn('graph')
  expect(await statuses(chat)).toEqual(['waiting'])
  await chat.signIn('graph', 'secret')
  expect(await chat.executions()).toMatchObject([{ status: 'completed', result: 6 }])
})

test('an operation is completed, and a reminder comes at its very second', async () => {
  const execute = (_input, { schedule, inProgress }) => (
    schedule({ inSeconds: 30 * 86_400, text: 'Now.' }),
    inProgress()
  )
  const chat = testAgent(withTool({ execute }), { model: acting(), now: new Date('2030-01-01T00:00:00Z') })
  await chat.say('go')
  const [{ operationId }] = await chat.executions()
  expect(await chat.complete(operationId, { result: 'shipped' })).toEqual(['Noted.'])
  expect(await chat.advance({ days: 29, seconds: 86_399 })).toEqual([])
  expect(await chat.advance({ seconds: 1 })).toEqual(['Now.'])
  expect(chat.now).toEqual(new Date('2030-01-31T00:00:00Z'))
})

test('a hung tool times out when the clock is moved, and is cut off by a deployment', async () => {
  const agent = withTool({ timeoutSeconds: 600, execute: () => new Promise(() => {}) })
  const chat = testAgent(agent, { model: acting() })
  await Promise.all([chat.say('go'), chat.advance({ minutes: 11 })])
  expect(await statuses(chat)).toEqual(['unknown'])

  let began
  const beginning = new Promise((resolve) => (began = resolve))
  const other = testAgent(withTool({ execute: () => new Promise(began) }), { model: acting() })
  const saying = other.say('go')
  await beginning
  await other.deploy(agent)
  expect(await saying).toEqual(['Noted.'])
  expect(await statuses(other)).toEqual(['unknown'])
})

test('a tool can fetch and a real model can answer, and neither is hurried by the clock', async () => {
  const chunk = (delta, finish_reason) => `data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`
  const call = { index: 0, id: 'c', function: { name: 'act', arguments: '{}' } }
  const bodies = [chunk({ tool_calls: [call] }, 'tool_calls'), 'from afar', chunk({ content: 'Fetched.' }, 'stop')]
  const server = createServer((_request, response) => setTimeout(() => response.end(bodies.shift()), 30))
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  const baseURL = `http://127.0.0.1:${server.address().port}`
  try {
    const model = createOpenAICompatible({ name: 'real', baseURL }).chatModel('m')
    const chat = testAgent(withTool({ execute: async () => (await fetch(baseURL)).text() }), { model })
    expect(await chat.say('go')).toEqual(['Fetched.'])
    expect(await chat.executions()).toMatchObject([{ status: 'completed', result: 'from afar' }])
  } finally {
    server.close().closeAllConnections()
  }
})

test("it works under Jest's fake timers", async () => {
  jest.useFakeTimers({ doNotFake: ['nextTick', 'queueMicrotask'] })
  try {
    expect(await testAgent(withTool({ execute: () => 1 }), { model: acting() }).say('go')).toEqual(['Noted.'])
  } finally {
    jest.useRealTimers()
  }
})

test.each([[5000], [{ hour: 1 }], [{ hours: -1 }], [{}], [undefined]])('advance(%j) is refused', async (duration) => {
  await expect(testAgent(counting(1)).advance(duration)).rejects.toThrow('as in { hours: 2 }')
})

describe('scriptedModel', () => {
  const agent = { ...withTool({ execute: ({ n }) => n * 2 }), instructions: 'Be brief.' }

  test('gives its answers in order, through failures, and keeps its prompts', async () => {
    const calls = [1, 2].map((n) => ({ tool: 'act', input: { n } }))
    const model = scriptedModel([
      { status: 429, retryAfterSeconds: 2 },
      new Error('reset'),
      calls,
      'Done.',
      { status: 400 },
    ])
    const chat = testAgent(agent, { model })
    expect(await chat.say('go')).toEqual(['Done.'])
    expect((await chat.executions()).map(({ result }) => result)).toEqual([2, 4])
    expect(model.prompts).toMatchObject(Array(4).fill({ instructions: 'Be brief.', text: 'go', tools: ['act'] }))
    await chat.say('again')
    expect((await chat.events()).at(-1)).toMatchObject({ type: 'turnEnd', status: 'failed' })
  })

  test('the same prompt in another conversation gets the next answer', async () => {
    const chat = testAgent(agent, { model: scriptedModel(['one', 'two']) })
    expect([await chat.say('hi'), await chat.as('ann').say('hi')]).toEqual([['one'], ['two']])
  })

  test.each([
    ['runs out', scriptedModel([{ tool: 'act' }]), /run out: it has 1 of the 2 .* a tool's result, after "go"/],
    ['throws', scriptedModel(() => expect(1).toBe(2)), /toBe/],
    ['gives nonsense', scriptedModel(() => ({ toolName: 'act' })), /This is not: {"toolName":"act"}/],
    ['is missing', undefined, /This turn needs a model/],
  ])('a script that %s fails the test', async (_case, model, message) => {
    await expect(testAgent(agent, { model }).say('go')).rejects.toThrow(message)
  })
})

test.each([0, 1])('a stop straight after a say stops its turn, with %i earlier messages', async (earlier) => {
  const execute = jest.fn()
  const chat = testAgent(withTool({ execute }), { model: acting() })
  if (earlier) await chat.say('hi')
  await Promise.all([chat.say('go'), chat.stop()])
  expect(execute).not.toHaveBeenCalled()
  expect((await chat.events()).at(-1)).toMatchObject({ type: 'turnEnd', stopped: 'user' })
})

test('a schedule reaches the first user before they have said anything', async () => {
  const schedules = { digest: { cron: '@daily', run: ({ send }) => send({ userId: 'user', text: 'Morning.' }) } }
  expect(await testAgent({ schedules }).advance({ days: 1 })).toEqual(['Morning.'])
})

test('a file reaches the agent with its bytes, within the limits that it sets', async () => {
  const onMessage = async ({ attachments: [file], reply }) =>
    reply(file.bytes ? Buffer.from(await file.bytes()).toString() : 'None.')
  const chat = testAgent({ attachments: { maxBytes: 5 }, onMessage })
  const send = (text) =>
    chat.say('Read it', {
      attachments: [{ name: 'a.txt', contentType: 'text/plain', bytes: async () => Buffer.from(text) }],
    })
  expect(await send('short')).toEqual(['short'])
  expect(await send('far too long')).toEqual(['None.', expect.stringContaining('larger than 5 bytes')])
})
