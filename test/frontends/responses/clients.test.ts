// The real packages, with their defaults, against one host.
import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { createOpenAI } from '@ai-sdk/openai'
import { Agent, hostedMcpTool, OpenAIProvider, Runner, setTracingDisabled } from '@openai/agents'
import { generateText, Output, streamText, type ModelMessage } from 'ai'
import { z } from 'zod'
import { startStack, use, type ApiHost, type Stack } from '../../support/api-stack'
import { waitFor } from '../../support/host'

let stack: Stack
let host: ApiHost
beforeAll(async () => {
  stack = await startStack('memory', 'clients-agent.js')
  host = await stack.startHost()
})
afterAll(() => stack.stop())

const sentFor = (userText: string) => stack.model.requests.findLast((request) => request.userText === userText)
const listed = async (path = 'threads?limit=200') => JSON.stringify(await host.read(path))
const city = z.object({ city: z.string() })

describe('openai', () => {
  test('tuning parameters have no effect, and the response says what was used', async () => {
    const tuning = {
      ...{ temperature: 1, top_p: 1, truncation: 'disabled', reasoning: { effort: 'low' }, user: 'u' },
      ...{ text: { verbosity: 'medium' }, include: ['reasoning.encrypted_content'], prompt_cache_key: 'k' },
    }
    expect(await host.ask('Tuned', undefined, tuning)).toMatchObject({
      ...{ output_text: 'Echo: Tuned', temperature: 0.25, top_p: null, truncation: 'auto', reasoning: null },
      max_output_tokens: 500,
    })
    expect(sentFor('Tuned')).toMatchObject({ temperature: 0.25 })
    expect(sentFor('Tuned')).not.toHaveProperty('top_p')
  })

  test('a workbook that is given as a file is read by its bytes, whatever its label', async () => {
    const data = readFileSync(join(__dirname, '../../fixtures/files/orders.xlsx'), 'base64')
    const file = { type: 'input_file', filename: 'orders', file_data: `data:application/pdf;base64,${data}` } as const
    await host.openai.responses.create({ input: [{ role: 'user', content: [file] }] })
    expect(JSON.stringify(stack.model.requests.at(-1).messages)).toContain('Renée Müßig,01.02.2026')
  })

  describe("a tool's file", () => {
    const contentUrl = `data:text/csv;base64,${Buffer.from('Renée,12').toString('base64')}`
    const file = { type: 'message', attachments: [{ name: 'sales.csv', contentType: 'text/csv', contentUrl }] }
    const reporting = (input: string, then) =>
      stack.script(input, ({ last }) => (last.role === 'user' ? { toolCalls: [{ name: 'report', input: {} }] } : then))

    test('follows the answer, streamed or not and when it is fetched again, and may come back as input', async () => {
      reporting('Report', 'Here.')
      const { responses } = host.openai
      const made = await responses.create({ input: 'Report' })
      const streamed = await responses.stream({ input: 'Report' }).finalResponse()
      for (const response of [made, streamed, await responses.retrieve(made.id)])
        expect(response).toMatchObject({
          output_text: 'Here.',
          output: [{ type: 'mcp_call' }, { type: 'message' }, file],
        })
      const input = [{ role: 'user', content: 'Report' }, ...made.output, { role: 'user', content: 'Got it' }]
      expect((await responses.create({ input } as never)).output_text).toBe('Echo: Got it')
    })

    test('is given even if the turn then fails', async () => {
      reporting('Report and fail', { fault: 'filteredPrompt' })
      expect(await host.ask('Report and fail')).toMatchObject({
        status: 'failed',
        output: [{ type: 'mcp_call' }, file],
      })
    })
  })

  test("max_output_tokens lowers the agent's limit, and an answer that reaches it is incomplete", async () => {
    stack.script('Long', () => ({ text: 'It began', fault: 'length', usage: { input: 90, cached: 64, reasoning: 1 } }))
    const cut = await host.openai.responses.stream({ input: 'Long', max_output_tokens: 20 }).finalResponse()
    expect(sentFor('Long')).toMatchObject({ max_tokens: 20 })
    expect(cut).toMatchObject({
      ...{ status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' }, max_output_tokens: 20 },
      usage: {
        input_tokens_details: { cached_tokens: 64, cache_write_tokens: 0 },
        output_tokens_details: { reasoning_tokens: 1 },
      },
    })
    await host.ask('More', undefined, { max_output_tokens: 9000 })
    expect(sentFor('More')).toMatchObject({ max_tokens: 500 })
  })

  test('a schema reaches the model, is checked, and holds for that response only', async () => {
    const format = { type: 'json_schema', name: 'place', strict: true, schema: z.toJSONSchema(city) } as const
    stack.model.next('{"town": "Oslo"}', '{"city": "Oslo"}')
    const response = await host.openai.responses.stream({ input: 'Where?', text: { format } }).finalResponse()
    expect(JSON.parse(response.output_text)).toEqual({ city: 'Oslo' })
    expect(response.text).toEqual({ format })
    expect(sentFor('Where?')).toMatchObject({ response_format: { json_schema: { schema: { required: ['city'] } } } })
    expect((await host.ask('Thanks', response)).output_text).toBe('Echo: Thanks')

    stack.model.next({ text: '{"city": "Os', fault: 'length' })
    expect((await host.ask('Short', undefined, { text: { format } })).status).toBe('incomplete')
    const broken = { text: { format: { ...format, schema: { $ref: 'https://example.com/schema' } } } }
    await expect(host.ask('x', undefined, broken)).rejects.toMatchObject({ status: 400, param: 'text.format.schema' })
  })

  test("what the model says beside a call is no part of a schema's answer", async () => {
    const format = { type: 'json_schema', name: 'place', schema: z.toJSONSchema(city) } as const
    stack.model.next({ text: 'Let me see.', toolCalls: [{ name: 'act', input: { label: 'map' } }] }, '{"city":"Oslo"}')
    expect((await host.ask('Look it up', undefined, { text: { format } })).output_text).toBe('{"city":"Oslo"}')
  })

  test.each([
    ['definitions', undefined],
    ['$defs', 'http://json-schema.org/draft-07/schema#'],
  ])('a schema may keep its parts in %s under the draft %s', async (place, $schema) => {
    const properties = { city: { $ref: `#/${place}/City` } }
    const schema = { $schema, type: 'object', properties, [place]: { City: { type: 'string' } } }
    stack.model.next('{"city":1}', '{"city":"Oslo"}')
    const text = { format: { type: 'json_schema', name: 'place', schema } }
    expect((await host.ask('Where?', undefined, { text })).output_text).toBe('{"city":"Oslo"}')
  })

  test('a JSON file reaches the model as text', async () => {
    const file = { type: 'input_file', filename: 'a.json', file_data: `data:application/json;base64,${btoa('[7]')}` }
    expect((await host.ask([{ role: 'user', content: [file] }])).output_text).toBe('Echo: [7]')
  })

  test('store: false lists no thread, and leaves a stored conversation as it was', async () => {
    const kept = await host.ask('/count')
    const aside = await host.ask('/count', kept, { store: false }, 'aside')
    const alone = await host.ask('Alone', undefined, { store: false })
    expect([aside, alone]).toMatchObject([{ output_text: '2', store: false }, { output_text: 'Echo: Alone' }])
    expect((await host.ask('/count', kept, { store: false }, 'aside')).id).toBe(aside.id)
    expect(await host.ask('/count', kept)).toMatchObject({ output_text: '2', thread_id: kept['thread_id'] })

    const storedAgain = await host.ask('/count', aside)
    expect(storedAgain).toMatchObject({ output_text: '3', store: true })
    const threads = await listed()
    expect([kept, aside, alone, storedAgain].map((one) => threads.includes(one['thread_id']))).toEqual([
      true,
      false,
      false,
      true,
    ])
  })

  test('a thread that is not stored is listed while it waits for an approval', async () => {
    const asking = await host.ask(use('guarded', { label: 'unstored' }), undefined, { store: false })
    const isListed = async (path?: string) => (await listed(path)).includes(asking['thread_id'])
    await waitFor(async () => (await isListed()) && isListed('threads/attention'), 'it to be listed')
    const { id } = asking.output.find(({ type }) => type === 'mcp_approval_request')
    await host.ask([{ type: 'mcp_approval_response', approval_request_id: id, approve: true }], asking, {
      store: false,
    })
    expect([stack.count('unstored'), await isListed(), await isListed('threads/attention')]).toEqual([1, false, false])
  })

  test('cancel stops a turn, lets its effect end, and changes no finished response', async () => {
    const running = await host.ask(use('act', { label: 'held cancel' }), undefined, { background: true })
    await stack.started('held cancel')
    const stream = host.openai.responses.stream({ response_id: running.id })
    expect((await host.openai.responses.cancel(running.id)).status).toBe('cancelled')
    stack.release('held cancel')
    expect(await stream.finalResponse()).toMatchObject({
      status: 'cancelled',
      output: [{ type: 'mcp_call', status: 'completed' }, { type: 'message' }],
    })
    expect((await host.openai.responses.cancel(running.id)).status).toBe('cancelled')
    const next = await host.ask('Go on', running)
    expect((await host.openai.responses.cancel(next.id)).status).toBe('completed')
  })

  test('input_items pages through what was sent, with references resolved', async () => {
    const first = await host.ask(use('act', { label: 'listed' }))
    const image = { type: 'input_image', image_url: 'data:image/png;base64,iVBORw0KGgoA', detail: 'auto' }
    const last = { role: 'user', content: [{ type: 'input_text', text: 'And this?' }, image] }
    const second = await host.ask([{ role: 'user', content: 'Act' }, ...first.output.map(({ id }) => ({ id })), last])
    const items = []
    for await (const item of host.openai.responses.inputItems.list(second.id, { order: 'asc', limit: 3 }))
      items.push(item)
    expect(items).toMatchObject([
      { role: 'user', content: [{ text: 'Act' }] },
      { type: 'mcp_call', name: 'act', output: '{"done":"listed"}' },
      { role: 'assistant', content: [{ text: first.output_text }] },
      last,
    ])
    const { data } = await host.openai.responses.inputItems.list(first.id)
    expect(data).toMatchObject([{ role: 'user', content: [{ text: use('act', { label: 'listed' }) }] }])
    const unknown = host.ask([{ type: 'item_reference', id: 'msg_1' }, last])
    await expect(unknown).rejects.toMatchObject({ status: 404, param: 'input[0].id' })
  })

  test("a history may hold another model's refusal, and a read takes the `include` that its request took", async () => {
    const refused = { role: 'assistant', content: [{ type: 'refusal', refusal: 'I cannot.' }] }
    const { id } = await host.ask([{ role: 'user', content: 'Try' }, refused, { role: 'user', content: 'Why not?' }])
    expect(stack.heard('Why not?')).toEqual(['Try', 'I cannot.', 'Why not?'])
    expect(await host.openai.responses.retrieve(id, { include: ['reasoning.encrypted_content'] })).toMatchObject({ id })
  })

  test('models names the model that answers', async () => {
    const [{ id }] = (await host.openai.models.list()).data
    expect((await host.ask('Who?')).model).toBe(id)
    expect(await host.openai.models.retrieve(id)).toMatchObject({ id, object: 'model' })
  })

  test('a request holds 16 MB, of which 1 MB is new text', async () => {
    const picture = (megabytes: number) => [
      {
        role: 'user',
        content: [
          { type: 'input_text', text: 'Look' },
          {
            type: 'input_image',
            detail: 'high',
            image_url: `data:image/png;base64,iVBORw0KGgoA${randomBytes(megabytes * 786_432).toString('base64')}`,
          },
        ],
      },
    ]
    const sent = picture(15)
    expect((await host.ask(sent)).status).toBe('completed')
    expect(JSON.stringify(sentFor('Look').messages).includes(sent[0].content[1].image_url)).toBe(true)
    await expect(host.ask(picture(16))).rejects.toMatchObject({ status: 413 })
    await expect(host.ask('é'.repeat(524_289))).rejects.toMatchObject({ status: 413 })
  })
})

describe.each(['whole', 'streamed'])('%s', (mode) => {
  async function generate({ name = 'gpt-5', ...options }) {
    const model = createOpenAI({ baseURL: `${host.url}/api/v1`, apiKey: 'unused' })(name)
    const result = mode === 'whole' ? await generateText({ model, ...options }) : streamText({ model, ...options })
    const [text, content, sources, added] = await Promise.all([
      result.text,
      result.content,
      result.sources,
      result.responseMessages,
    ])
    options.messages?.push(...added)
    return { text, content, sources, output: options.output && (await result.output) }
  }

  // It refers to texts by id or sends them whole, depending on the model's name.
  test.each([
    ['gpt-5', true],
    ['gpt-4.1', true],
    ['gpt-5', false],
  ])('@ai-sdk/openai as %s keeps a conversation with store: %s', async (name, store) => {
    const label = `sdk ${name} ${mode} ${store}`
    const providerOptions = store ? undefined : { openai: { store } }
    const messages: ModelMessage[] = []
    for (const content of ['One', use('act', { label }), `After ${label}`]) {
      messages.push({ role: 'user', content })
      await generate({ messages, providerOptions, name })
    }
    const heard = stack.heard(`After ${label}`)
    expect(heard.slice(0, 3)).toEqual(['One', 'Echo: One', use('act', { label })])
    expect(heard.slice(-2)).toEqual([`Result: {"done":"${label}"}`, `After ${label}`])
    expect(heard.includes(`{"done":"${label}"}`)).toBe(store)
    expect(stack.count(label)).toBe(1)
  })

  test.each([true, false])('@ai-sdk/openai answers an approval request with store: %s, and goes on', async (store) => {
    const label = `sdk approval ${mode} ${store}`
    const providerOptions = store ? undefined : { openai: { store } }
    const messages: ModelMessage[] = [{ role: 'user', content: use('guarded', { label }) }]
    const { content } = await generate({ messages, providerOptions })
    const { approvalId } = content.find(({ type }) => type === 'tool-approval-request')
    messages.push({
      role: 'tool',
      content: [{ type: 'tool-approval-response', approvalId, approved: true, providerExecuted: true }],
    })
    expect((await generate({ messages, providerOptions })).text).toContain('is now completed')
    messages.push({ role: 'user', content: 'Thanks' })
    expect((await generate({ messages, providerOptions })).text).toBe('Echo: Thanks')
    expect(stack.count(label)).toBe(1)
  })

  test('@ai-sdk/openai gets an object, and sources', async () => {
    stack.script('Capital?', () => '{"city":"Oslo"}')
    expect((await generate({ prompt: 'Capital?', output: Output.object({ schema: city }) })).output).toEqual({
      city: 'Oslo',
    })
    stack.script('Cite it', () => 'Thirty days [1], as ever [2].')
    expect((await generate({ prompt: 'Cite it' })).sources).toMatchObject([
      { sourceType: 'url', url: 'https://example.com/returns', title: 'Returns' },
      { sourceType: 'document', title: 'Handbook' },
    ])
  })

  async function run(agent, input, options = {}) {
    setTracingDisabled(true)
    const runner = new Runner({
      modelProvider: new OpenAIProvider({ baseURL: `${host.url}/api/v1`, apiKey: 'unused' }),
    })
    if (mode === 'whole') return runner.run(agent, input, options)
    const result = await runner.run(agent, input, { ...options, stream: true })
    await result.toTextStream({ compatibleWithNodeStreams: true }).toArray()
    await result.completed
    return result
  }

  test('@openai/agents goes on by its history, and by the previous response', async () => {
    const label = `agents ${mode}`
    const agent = new Agent({ name: 'Front' })
    const first = await run(agent, use('act', { label }))
    const second = await run(agent, [...first.history, { role: 'user', content: 'Second' }])
    const third = await run(agent, `Third ${mode}`, { previousResponseId: second.lastResponseId })
    expect(third.finalOutput).toBe(`Echo: Third ${mode}`)
    expect(stack.heard(`Third ${mode}`).slice(2)).toEqual([
      `{"done":"${label}"}`,
      first.finalOutput,
      'Second',
      'Echo: Second',
      `Third ${mode}`,
    ])

    stack.script('Capital?', () => '{"city":"Oslo"}')
    expect((await run(new Agent({ name: 'Typed', outputType: city }), 'Capital?')).finalOutput).toEqual({
      city: 'Oslo',
    })
  })

  test('a call that waits for other people is an open item, which asks no client for anything', async () => {
    await host.say('manager', 'Hello', { from: { id: 'manager' } })
    const input = use('managed', { label: `managed ${mode}` })
    const { responses } = host.openai
    const made = await (mode === 'whole' ? responses.create({ input }) : responses.stream({ input }).finalResponse())
    for (const { output } of [made, await responses.retrieve(made.id)])
      expect(output).toMatchObject([{ type: 'message' }, { type: 'mcp_call', name: 'managed', status: 'incomplete' }])

    const messages: ModelMessage[] = [{ role: 'user', content: input }]
    expect((await generate({ messages })).content.map(({ type }) => type)).not.toContain('tool-approval-request')
    messages.push({ role: 'user', content: 'Thanks' })
    expect((await generate({ messages })).text).toBe('Echo: Thanks')

    const agent = new Agent({ name: 'Front' })
    const first = await run(agent, input)
    expect([first.interruptions, first.finalOutput]).toEqual([[], expect.stringContaining('pending')])
    expect((await run(agent, [...first.history, { role: 'user', content: 'Bye' }])).finalOutput).toBe('Echo: Bye')
    expect(stack.count(`managed ${mode}`)).toBe(0)
  })

  test("@openai/agents approves a call, once it has declared the agent's tools", async () => {
    const label = `agents approval ${mode}`
    const tools = [hostedMcpTool({ serverLabel: 'turnkeep', serverUrl: host.url, requireApproval: 'always' })]
    const agent = new Agent({ name: 'Front', tools })
    const asking = await run(agent, use('guarded', { label }))
    expect(stack.count(label)).toBe(0)
    asking.state.approve(asking.interruptions[0])
    expect((await run(agent, asking.state)).finalOutput).toContain('is now completed')
    expect(stack.count(label)).toBe(1)
  })
})

test('@ai-sdk/openai reports why a turn failed, and does not send it again', async () => {
  const model = createOpenAI({ baseURL: `${host.url}/api/v1`, apiKey: 'unused' })('agent')
  await expect(generateText({ model, prompt: '/throw' })).rejects.toMatchObject({
    message: 'This handler always throws.',
    isRetryable: false,
  })
})

test('an annotation covers the mark that cites its source', async () => {
  stack.script('Cite both', () => 'Yes [1, 2]. See [1].')
  const { output } = await host.openai.responses.stream({ input: 'Cite both' }).finalResponse()
  expect(output[0]['content'][0].annotations).toMatchObject([
    { type: 'url_citation', start_index: 4, end_index: 10 },
    { type: 'file_citation', filename: 'Handbook', index: 4 },
    { type: 'url_citation', start_index: 16, end_index: 19 },
  ])
})
