import { createOpenAI } from '@ai-sdk/openai'
import { registerTelemetry, wrapLanguageModel } from 'ai'
import { z } from 'zod'
import { callAiSdk } from '../../../src/agent/model/ai-sdk-model'
import { createModel } from '../../../src/functions/clients/model/model'
import { startJsonServer } from '../../support/json-server'
import { startModelServer } from '../../support/model-server'

let server
beforeEach(async () => void (server = await startModelServer()))
afterEach(() => server.stop())

const modelOn = (modelApi, more = {}) =>
  createModel({ modelBaseUrl: server.url, modelName: 'm', modelApi, ...more }, {})
const user = (content) => ({ role: 'user', content })
const ask = async (model, request = {}) =>
  callAiSdk(await model, {
    ...{ messages: [user('my secret')], tools: {}, signal: new AbortController().signal, onChunk() {} },
    ...request,
  })
const sent = () => server.requests.at(-1)

test("a user's middleware changes the request and the answer", async () => {
  const shout = new TransformStream({
    transform: (part, out) =>
      out.enqueue(part.type === 'text-delta' ? { ...part, delta: part.delta.toUpperCase() } : part),
  })
  const middleware = {
    transformParams: async ({ params }) => ({ ...params, seed: 7 }),
    wrapStream: async ({ doStream }) => ({ stream: (await doStream()).stream.pipeThrough(shout) }),
  }
  const { text } = await ask(wrapLanguageModel({ model: await modelOn('chat'), middleware }))
  expect(text).toBe('ECHO: MY SECRET')
  expect(sent().seed).toBe(7)
})

test("the AI SDK's telemetry sees each call, and its text only when asked to", async () => {
  const events = []
  const hooks = [
    'onStart',
    'onStepStart',
    'onLanguageModelCallStart',
    'onLanguageModelCallEnd',
    'onStepEnd',
    'onEnd',
    'onError',
  ]
  registerTelemetry(Object.fromEntries(hooks.map((hook) => [hook, (event) => void events.push({ hook, event })])))
  const recorded = () =>
    JSON.stringify(events.splice(0), (_key, value) => (value instanceof Error ? value.message : value))

  await ask(modelOn('chat'))
  expect(events.find(({ hook }) => hook === 'onEnd').event.usage.outputTokens).toBeGreaterThan(0)
  expect(recorded()).not.toContain('secret')

  server.next({ status: 400, error: { message: 'Cannot take "my secret".' } })
  await expect(ask(modelOn('chat'))).rejects.toMatchObject({ kind: 'refused' })
  expect(events.map(({ hook }) => hook)).toContain('onError')
  expect(recorded()).not.toContain('secret')

  await ask(modelOn('chat'), { settings: { telemetry: { recordInputs: true, recordOutputs: true } } })
  expect(recorded()).toContain('Echo: my secret')
})

test("a file's address goes to the model, and is never fetched from here", async () => {
  const fetched = jest.fn((_body, _request, response) => response.end())
  const inside = await startJsonServer(fetched)
  await ask(modelOn('chat'), {
    messages: [user([{ type: 'file', mediaType: 'image/png', data: new URL(inside.url) }])],
  })
  await inside.stop()
  expect(sent().messages[0].content[0].image_url.url).toBe(`${inside.url}/`)
  expect(fetched).not.toHaveBeenCalled()
})

describe.each([
  ['chat', () => sent().reasoning_effort, () => sent().response_format.json_schema, 'max_tokens'],
  ['responses', () => sent().reasoning?.effort, () => sent().text.format, 'max_output_tokens'],
])('on %s', (api, effort, format, limit) => {
  test('settings reach the server', async () => {
    await ask(modelOn(api), { settings: { temperature: 0.2, maxOutputTokens: 50, headers: { 'x-team': 'pay' } } })
    expect(sent()).toMatchObject({ api, temperature: 0.2, [limit]: 50, headers: { 'x-team': 'pay' } })
    expect(effort()).toBeUndefined()
  })

  test.each([
    [undefined, 'low'],
    [{ reasoning: undefined }, 'low'],
    [{ reasoning: 'high' }, 'high'],
    [{ reasoning: 'provider-default' }, undefined],
    [{ providerOptions: { openai: { reasoningEffort: 'none' } } }, 'none'],
  ])('MODEL_REASONING_EFFORT=low with the settings %j asks for %s', async (settings, expected) => {
    await ask(modelOn(api, { modelReasoningEffort: 'low' }), { settings })
    expect(effort()).toBe(expected)
  })

  test('an output schema is sent as the format, and the text comes back unchecked', async () => {
    server.next('{"size": "not a numb')
    const answer = await ask(modelOn(api), { output: z.object({ size: z.number(), note: z.string().optional() }) })
    expect(format()).toMatchObject({ strict: false, schema: { required: ['size'] } })
    expect(answer.text).toBe('{"size": "not a numb')
  })

  test('usage has cached and reasoning tokens only when there are some', async () => {
    server.next({ text: 'four', usage: { input: 9, cached: 4, reasoning: 1 } }, { text: 'four', usage: { input: 9 } })
    const plain = { inputTokens: 9, outputTokens: 1 }
    expect((await ask(modelOn(api))).usage).toEqual({ ...plain, cachedInputTokens: 4, reasoningTokens: 1 })
    expect(JSON.stringify((await ask(modelOn(api))).usage)).toBe(JSON.stringify(plain))
  })

  test.each([
    [{ text: 'a b c d e f', fault: 'cut' }, 'unavailable', false],
    [{ text: 'a', fault: 'filteredOutput' }, 'filtered', false],
    [{ fault: 'filteredPrompt' }, 'filtered', false],
    [{ fault: 'overflow' }, 'overflow', true],
    [{ status: 400 }, 'refused', true],
    [{ status: 401 }, 'refused', false],
    [{ status: 429 }, 'unavailable', true],
    [{ status: 503 }, 'unavailable', false],
  ])('%j is %s', async (answer, kind, promptInDoubt) => {
    server.next(answer)
    await expect(ask(modelOn(api))).rejects.toMatchObject({ kind, promptInDoubt })
    expect(server.requests).toHaveLength(1)
  })

  test('a stream that breaks off is not reported by its status of 200', async () => {
    server.next({ text: 'a b c d e f', fault: 'cut' })
    await expect(ask(modelOn(api))).rejects.toThrow(/^(?!The model answered)/)
  })

  test('only the key of the settings is ever sent', async () => {
    jest.replaceProperty(process, 'env', { ...process.env, OPENAI_API_KEY: 'for another host' })
    await ask(modelOn(api))
    await ask(modelOn(api, { modelApiKey: 'key' }))
    jest.restoreAllMocks()
    expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, 'Bearer key'])
  })

  test('past 16 MB of files, the older ones are named and not sent', async () => {
    const data = Buffer.alloc(6 * 2 ** 20).toString('base64')
    const file = (filename) => user([{ type: 'file', mediaType: 'application/pdf', filename, data }])
    server.next('ok')
    await ask(modelOn(api), { messages: ['a.pdf', 'b.pdf', 'c.pdf'].map(file) })
    const [oldest, ...rest] = sent().messages.map(({ content }) => JSON.stringify(content))
    expect(oldest).toMatch(/^.{0,50}a\.pdf.{0,100}$/)
    expect(rest.map(({ length }) => length > data.length)).toEqual([true, true])
  })
})

test('nothing is stored at a Responses server, whatever the settings say', async () => {
  await ask(modelOn('responses'), { settings: { providerOptions: { openai: { store: true } } } })
  expect(sent()).toMatchObject({ store: false, include: ['reasoning.encrypted_content'] })
})

test('a model that does not reason is asked for its reasoning only once', async () => {
  server.script = ({ include }) => (include ? { status: 400, error: { param: 'include' } } : 'ok')
  const model = modelOn('responses')
  expect([(await ask(model)).text, (await ask(model)).text]).toEqual(['ok', 'ok'])
  expect(server.requests).toHaveLength(3)
})

test("a provider's own tool is offered and its work is sent again, but never to Chat Completions", async () => {
  const tools = { search: createOpenAI({ apiKey: 'unused' }).tools.webSearch() }
  server.next({ search: 'weather', text: 'Sunny.' })
  const { message, calls } = await ask(modelOn('responses'), { tools })
  expect([sent().api, calls]).toEqual(['responses', []])
  expect(sent().providerTools).toEqual(['web_search'])

  const messages = [user('weather?'), message, user('thanks')]
  await ask(modelOn('responses'), { tools, messages })
  expect(sent().input.map(({ type, role }) => role ?? type)).toEqual(['user', 'web_search_call', 'assistant', 'user'])
  await ask(modelOn('chat'), { tools, messages })
  expect(sent().messages[1]).toEqual({ role: 'assistant', content: 'Sunny.' })
})
