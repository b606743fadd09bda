import { inputKey } from '../../../src/record/names'
import { serverEvents, startStack, use, type ApiHost, type Stack } from '../../support/api-stack'
import { waitFor } from '../../support/host'

let stack: Stack
let host: ApiHost
let other: ApiHost

beforeAll(async () => {
  stack = await startStack('blob')
  ;[host, other] = await Promise.all([stack.startHost(), stack.startHost()])
})
afterAll(() => stack.stop())

const finished = (id: string) =>
  waitFor(async () => {
    const response = await other.openai.responses.retrieve(id)
    return !['queued', 'in_progress'].includes(response.status) && response
  })

async function streamed(params, on = host, options = {}) {
  const stream = on.openai.responses.stream(params, options)
  const events = []
  for await (const event of stream) events.push(event)
  const deltas = events.filter(({ type }) => type === 'response.output_text.delta')
  return { events, deltas, response: await stream.finalResponse() }
}

const answer = (request, approve: boolean, reason?: string) => [
  { type: 'mcp_approval_response', approval_request_id: request.id, approve, reason },
]

describe('a response', () => {
  test.concurrent('that the model cut off is incomplete, and its conversation goes on', async () => {
    stack.script('warn me', () => ({
      text: 'Whatever you do, never',
      fault: 'length',
      usage: { cached: 2, reasoning: 1 },
    }))
    const { events, response } = await streamed({ input: 'warn me' })
    expect(events.at(-1).type).toBe('response.incomplete')
    expect(await other.openai.responses.retrieve(response.id)).toMatchObject({
      status: 'incomplete',
      incomplete_details: { reason: 'max_output_tokens' },
      output: [{ status: 'incomplete' }],
      output_text: expect.stringMatching(/^Whatever you do, never\n\n.*cut off/),
      usage: { input_tokens_details: { cached_tokens: 2 }, output_tokens_details: { reasoning_tokens: 1 } },
    })
    expect(await host.ask('after the warning', response)).toMatchObject({ status: 'completed' })
  })

  test.concurrent('goes on at a host that uses the other API of the model', async () => {
    const moved = await stack.startHost({ MODEL_API: 'responses', MODEL_REASONING_EFFORT: 'low' })
    const { output_text } = await moved.ask('after the move', await host.ask('before the move'))
    await moved.kill()
    expect(output_text).toBe('Echo: after the move')
    expect(stack.model.requests.find(({ userText }) => userText === 'after the move')).toMatchObject({
      ...{ api: 'responses', store: false, reasoning: { effort: 'low' } },
      messages: expect.arrayContaining([{ role: 'assistant', content: 'Echo: before the move' }]),
    })
  })

  test.concurrent('answers text, with usage, and reads the same from another host', async () => {
    const response = await host.ask('héllo 👋', undefined, { model: 'any', metadata: { ticket: '7' }, store: true })
    expect(response).toMatchObject({
      object: 'response',
      status: 'completed',
      model: 'test-model',
      output_text: 'Echo: héllo 👋',
      metadata: { ticket: '7' },
      error: null,
    })
    expect(response.usage.input_tokens).toBeGreaterThan(0)
    expect(response.usage.total_tokens).toBe(response.usage.input_tokens + response.usage.output_tokens)
    expect(await other.openai.responses.retrieve(response.id)).toEqual(response)
    expect(await host.read(`threads/${response.thread_id}`)).toMatchObject({ channelId: 'responses', turns: 1 })
    await waitFor(() => other.events('audit').some(({ responseId }) => responseId === response.id))
  })

  test.concurrent('keeps a list of messages in the history, and instructions for one turn', async () => {
    const first = await host.ask(
      [
        { role: 'developer', content: 'Be brief.' },
        { role: 'user', content: 'listed one' },
        { role: 'assistant', content: [{ type: 'output_text', text: 'listed two', annotations: [] }] },
        { type: 'message', role: 'user', content: [{ type: 'input_text', text: 'listed three' }] },
      ],
      undefined,
      { instructions: 'Speak Latin.' },
    )
    await other.ask('listed four', first)
    expect(stack.heard('listed four')).toEqual([
      ...['listed one', 'listed two', 'listed three', 'Echo: listed three', 'listed four'],
    ])
    const system = (text) =>
      JSON.stringify(stack.model.requests.find((r) => r.userText === text).messages.filter((m) => m.role === 'system'))
    expect(system('listed three')).toMatch(/under test.*Speak Latin.*Be brief/)
    expect(system('listed four')).toMatch(/under test.*Be brief/)
    expect(system('listed four')).not.toContain('Latin')
  })

  test.concurrent('takes its own output back from a client that keeps the conversation', async () => {
    const question = { role: 'user', content: use('act', { label: 'kept' }) }
    const first = await host.ask([question])
    await host.ask([question, ...first.output, { role: 'user', content: 'kept on' }])
    expect(stack.heard('kept on').slice(2)).toEqual(['{"done":"kept"}', first.output_text, 'kept on'])
    expect(stack.count('kept')).toBe(1)
  })

  test.concurrent(
    "tells the model the time in the client's zone, as a chat does, and refuses an unknown zone",
    async () => {
      const times = []
      stack.script('what time', ({ time }) => (times.push(time), 'Late.'))
      const message = { id: 'm', role: 'user', parts: [{ type: 'text', text: 'what time' }] }
      for (const [path, body] of [
        ['v1/responses', { input: 'what time' }],
        ['chat', { id: 'zoned', message }],
      ] as const) {
        const post = (timeZone) => host.post(`/api/${path}`, { ...body, timeZone, locale: '' })
        expect((await post('Mars/Olympus')).status).toBe(400)
        await (await post(' asia/tokyo ')).text()
      }
      expect(times).toEqual(Array(2).fill(expect.stringContaining('in Asia/Tokyo (UTC+09:00)')))
    },
  )

  test.concurrent('passes an image to the model and to a handler', async () => {
    const image = { type: 'input_image', image_url: 'data:image/png;base64,iVBORw0KGgo=', detail: 'auto' }
    const withImage = (text) => [{ role: 'user', content: [{ type: 'input_text', text }, image] }]
    await host.ask(withImage('look'))
    expect(stack.heard('look')[0]).toContainEqual({ type: 'image_url', image_url: { url: image.image_url } })
    expect((await host.ask(withImage('/files'))).output_text).toBe('image/png')
  })

  test.concurrent('shows calls that ran, and those that failed, as mcp_call items', async () => {
    const { output } = await host.ask(use('act', { label: 'shown' }))
    expect(output).toMatchObject([
      { type: 'mcp_call', name: 'act', arguments: '{"label":"shown"}', output: '{"done":"shown"}', error: null },
      { type: 'message' },
    ])
    expect((await host.ask(use('broken'))).output[0]).toMatchObject({
      status: 'failed',
      error: { content: expect.stringContaining('on fire') },
    })
  })

  test.concurrent(
    "keeps the digits of an earlier call's large number, and takes a schema with 64-bit bounds",
    async () => {
      let sent
      stack.script('which id', (request) => ((sent = request), '{"n":7}'))
      const call = {
        type: 'mcp_call',
        id: 'c1',
        server_label: 's',
        name: 'act',
        arguments: '{"id":1830000000000000123}',
      }
      const input = JSON.stringify([{ role: 'user', content: 'before' }, call, { role: 'user', content: 'which id' }])
      const schema = '{"type":"object","properties":{"n":{"type":"integer","maximum":9223372036854775807}}}'
      const text = `{"format":{"type":"json_schema","name":"n","schema":${schema}}}`
      expect((await host.post('/api/v1/responses', `{"input":${input},"text":${text}}`)).status).toBe(200)
      expect(JSON.stringify(sent.messages)).toContain('1830000000000000123')
      expect(sent.response_format.json_schema.schema.properties.n.maximum).toBe(2 ** 63)
    },
  )

  test.concurrent("carries each of a handler's replies, cards included", async () => {
    const { response } = await streamed({ input: '/card' })
    expect(response.output_text).toBe('Here it is.')
    expect(response.output[1].attachments[0].content.type).toBe('AdaptiveCard')
  })

  test.concurrent('of a failed turn has a reference that finds the thread, and can be continued', async () => {
    const { response, events } = await streamed({ input: '/throw' })
    expect(events.at(-1).type).toBe('response.failed')
    expect(response).toMatchObject({ status: 'failed', output: [], error: { reference: `${response.thread_id}-1` } })
    const { threads } = await host.read(`threads?reference=${response.error.reference.toUpperCase()}.`)
    expect(threads.map(({ id }) => id)).toEqual([response.thread_id])
    expect((await host.ask('/count', response)).output_text).toBe('1')
    expect((await host.ask('/count', response)).output_text).toBe('1')
  })

  test.concurrent('id never opens a chat with the bot', async () => {
    const threadId = await host.say('private', 'hello', { id: 'known' })
    for (const key of [inputKey('known'), inputKey(JSON.stringify(['message', 'known']))]) {
      const id = `resp_${threadId}_${key}`
      await expect(host.openai.responses.retrieve(id)).rejects.toMatchObject({ status: 404 })
      await expect(host.ask('more', { id })).rejects.toMatchObject({ code: 'previous_response_not_found' })
    }
  })
})

describe('previous_response_id', () => {
  test.concurrent('branches from an older response, and leaves the original as it was', async () => {
    const first = await host.ask('/count', await host.ask('trunk'))
    const second = await other.ask('/count', await other.ask('original', first))
    const before = await host.read(`threads/${first.thread_id}/messages`)

    const branch = await host.ask('branched', first)
    expect([second.thread_id, second.output_text]).toEqual([first.thread_id, '2'])
    expect(branch.thread_id).not.toBe(first.thread_id)
    expect(stack.heard('branched')).toEqual(['trunk', 'Echo: trunk', 'branched'])
    expect((await other.ask('/count', branch)).output_text).toBe('2')
    expect(await host.read(`threads/${first.thread_id}/messages`)).toEqual(before)
    expect(await host.ask('/count', second)).toMatchObject({ thread_id: first.thread_id, output_text: '3' })
  })

  describe('with Turnkeep-Branch: never', () => {
    const join = (input, { id }, headers = {}) =>
      other.openai.responses.create(
        { input, previous_response_id: id },
        { headers: { 'Turnkeep-Branch': 'never', ...headers } },
      )

    test.concurrent('joins the end of a thread that has moved on, once for each key', async () => {
      const first = await host.ask('stem')
      await host.ask('moved on', first)
      const key = { 'Idempotency-Key': 'joined' }
      const joined = await join('joined', first, key)
      expect(stack.heard('joined')).toEqual(['stem', 'Echo: stem', 'moved on', 'Echo: moved on', 'joined'])
      expect(await join('joined', first, key)).toMatchObject({ id: joined.id, thread_id: first.thread_id })
      expect((await host.read(`threads/${first.thread_id}`)).turns).toBe(3)
    })

    test.concurrent('answers an approval from an older response', async () => {
      const asking = await host.ask(use('guarded', { label: 'never branched' }))
      await host.ask('meanwhile', asking)
      await join(answer(asking.output.at(-1), true), asking)
      expect(stack.count('never branched')).toBe(1)
    })

    test.concurrent('brings no erased thread back, and takes no other value', async () => {
      const first = await host.ask('soon erased')
      await expect(join('x', first, { 'Turnkeep-Branch': 'always' })).rejects.toMatchObject({ status: 400 })
      await host.call('DELETE', `threads/${first.thread_id}`)
      await expect(join('x', first)).rejects.toMatchObject({ code: 'previous_response_not_found' })
    })
  })

  test.concurrent('gives each of several racing continuations a history of its own', async () => {
    const first = await host.ask('fork')
    const texts = ['fork a', 'fork b', 'fork c', 'fork d']
    const responses = await Promise.all(texts.map((text, n) => (n % 2 ? host : other).ask(text, first)))
    expect(new Set(responses.map(({ thread_id }) => thread_id)).size).toBe(4)
    for (const text of texts) expect(stack.heard(text)).toEqual(['fork', 'Echo: fork', text])
  })
})

describe('Idempotency-Key', () => {
  test.concurrent('makes simultaneous and later retries one turn', async () => {
    const input = use('act', { label: 'once' })
    const responses = await Promise.all([host, other, host].map((on) => on.ask(input, undefined, {}, 'once')))
    const replay = await streamed({ input }, other, { headers: { 'Idempotency-Key': 'once' } })
    expect(responses).toEqual([responses[0], responses[0], responses[0]])
    expect(replay.response).toMatchObject({ id: responses[0].id, output_text: responses[0].output_text })
    expect(stack.count('once')).toBe(1)
  })

  test.concurrent('finds a continuation and a branch again after the thread has moved on', async () => {
    const first = await host.ask('/count')
    const next = await host.ask('/count', first, {}, 'next')
    const branch = await host.ask('/count', first, {}, 'branch')
    await Promise.all([host.ask('/count', next), host.ask('/count', branch)])
    expect(await other.ask('/count', first, {}, 'next')).toEqual(next)
    expect(await other.ask('/count', first, {}, 'branch')).toEqual(branch)
  })

  test.concurrent('is refused for another request, in the same conversation or not', async () => {
    const first = await host.ask('mine', undefined, {}, 'reused')
    const refusal = { status: 409, code: 'idempotency_key_reused' }
    await expect(other.ask('theirs', undefined, {}, 'reused')).rejects.toMatchObject(refusal)
    await expect(other.ask('mine', await host.ask('elsewhere'), {}, 'reused')).rejects.toMatchObject(refusal)
    expect(await host.read(`threads/${first.thread_id}`)).toMatchObject({ turns: 1 })
  })
})

describe('streaming', () => {
  test.concurrent('gives text as it comes, and a call when it starts and when it ends', async () => {
    const input = 'stream a call'
    stack.script(input, ({ last }) =>
      last.role === 'tool'
        ? { text: 'All is done now.', chunkDelayMs: 250 }
        : { text: 'One moment.', toolCalls: [{ name: 'act', input: { label: 'held stream' } }] },
    )
    const stream = host.openai.responses.stream({ input })
    // The call ends only once the client has seen it start.
    stream.on('response.output_item.added', ({ item }) => item.type === 'mcp_call' && stack.release('held stream'))
    const events = []
    for await (const event of stream) events.push(event)
    const response = await stream.finalResponse()

    const of = (type) => events.filter((event) => event.type === `response.${type}`)
    expect(events.map((event) => event.sequence_number)).toEqual(events.map((_, index) => index))
    expect(of('output_text.delta').length).toBeGreaterThan(3)
    expect(of('output_text.delta').reduce((text, { delta }) => text + delta, '')).toBe(response.output_text)
    expect(response.output_text).toMatch(/All is done now\.$/)
    expect(of('output_item.added').find(({ item }) => item.type === 'mcp_call').item.status).toBe('in_progress')
    const { output } = await other.openai.responses.retrieve(response.id)
    expect(events.at(-1).response.output).toMatchObject(output)
    for (const { item, output_index } of of('output_item.done')) expect(item).toMatchObject(output[output_index])
  })

  test.concurrent.each([
    ['the same', 'one two three four', 1],
    ['another', 'quite another answer', 2],
  ])('holds the text once when a model that was cut off gives %s answer', async (name, text, messages) => {
    const answers = [{ text: 'one two three four', fault: 'cut' as const, chunkDelayMs: 150 }, { text }]
    stack.script(name, () => answers.shift())
    const { response, deltas } = await streamed({ input: name })
    expect(answers).toEqual([])
    expect([response.output_text, response.output.length]).toEqual([text, 1])
    expect(new Set(deltas.map(({ item_id }) => item_id)).size).toBe(messages)
    const kept = deltas.filter(({ item_id }) => item_id === response.output[0].id)
    expect(kept.map(({ delta }) => delta).join('')).toBe(text)
  })

  test.concurrent('finishes the turn of a client that has gone', async () => {
    const stream = await host.ask(use('act', { label: 'held gone' }), undefined, { stream: true })
    let id
    for await (const event of stream) {
      id ??= event.response.id
      if (event.item?.type === 'mcp_call') break
    }
    stack.release('held gone')
    expect((await finished(id)).output_text).toContain('held gone')
  })
})

describe('background', () => {
  test.concurrent('answers at once, and is polled and continued on any host', async () => {
    const started = await host.ask(use('act', { label: 'held background' }), undefined, { background: true })
    expect(started).toMatchObject({ background: true, status: expect.stringMatching(/queued|in_progress/) })
    await stack.started('held background')
    expect(await other.openai.responses.retrieve(started.id)).toMatchObject({
      status: 'in_progress',
      output: [{ type: 'mcp_call', status: 'in_progress' }],
    })
    const next = await other.ask('after it', started, { background: true })
    await expect(host.ask('beside it', started)).rejects.toMatchObject({ code: 'previous_response_unfinished' })
    stack.release('held background')
    expect((await finished(started.id)).output_text).toContain('held background')
    expect((await finished(next.id)).output_text).toBe('Echo: after it')
  })

  test.concurrent('ends with its turn, and shows an operation that is still open as incomplete', async () => {
    const { id } = await host.ask(use('order', { label: 'open in the background' }), undefined, { background: true })
    const response = await finished(id)
    // Clients take an incomplete response for a broken one, and OpenAI's Agents SDK throws its answer away.
    expect(response).toMatchObject({
      ...{ status: 'completed', incomplete_details: null },
      output: [{ type: 'mcp_call', status: 'incomplete', output: null, error: null }, { type: 'message' }],
    })

    const { operationId } = await host.read(`threads/${response.thread_id}/executions/${response.output[0].id}`)
    await host.call('POST', `operations/${operationId}`, { result: 'Shipped' })
    expect(await other.openai.responses.retrieve(id)).toEqual(response)
  })

  test.concurrent('streams, and resumes from a sequence number', async () => {
    const { events, response } = await streamed({ input: use('act', { label: 'resumed' }), background: true })
    expect((await streamed({ response_id: response.id }, other)).response.output_text).toBe(response.output_text)
    const rest = []
    const resumed = await other.get(`/api/v1/responses/${response.id}?stream=true&starting_after=4`)
    for await (const { data } of serverEvents(resumed)) rest.push(data)
    expect(rest.map(({ type, sequence_number }) => [type, sequence_number])).toEqual(
      events.slice(5).map(({ type, sequence_number }) => [type, sequence_number]),
    )
  })
})

describe('an approval', () => {
  test.concurrent('runs the tool once, after the answer', async () => {
    const { response: asked } = await streamed({ input: use('guarded', { label: 'approved' }) })
    const request = asked.output.find(({ type }) => type === 'mcp_approval_request')
    expect(request).toMatchObject({ name: 'guarded', arguments: '{"label":"approved"}', server_label: 'turnkeep' })
    expect(asked.output.map(({ type }) => type)).not.toContain('mcp_call')
    const meanwhile = await host.ask('meanwhile', asked)
    await expect(host.ask(answer(request, true), asked)).rejects.toMatchObject({ code: 'approval_on_branch' })
    expect(stack.count('approved')).toBe(0)

    const done = await other.ask(answer(request, true), meanwhile)
    expect(done.output[0]).toMatchObject({ type: 'mcp_call', approval_request_id: request.id, status: 'completed' })
    expect(done.output_text).toContain('approved')
    const again = host.ask(answer(request, true), done)
    await expect(again).rejects.toMatchObject({ status: 409, code: 'approval_already_decided' })
    expect((await host.ask('/count', done)).thread_id).toBe(asked.thread_id)
    expect(stack.count('approved')).toBe(1)
  })

  test.concurrent('that is denied runs nothing, and the model hears why', async () => {
    const asked = await host.ask(use('guarded', { label: 'denied' }))
    const request = asked.output.find(({ type }) => type === 'mcp_approval_request')
    await expect(host.ask(answer({ id: 'nothing' }, true), asked)).rejects.toMatchObject({ status: 404 })
    await host.ask(answer(request, false, 'Too dear.'), asked)
    expect(await host.read(`threads/${asked.thread_id}/executions/${request.id}`)).toMatchObject({ status: 'denied' })
    expect(JSON.stringify(stack.model.requests.map(({ messages }) => messages))).toContain('Too dear.')
    expect(stack.count('denied')).toBe(0)
  })
})

describe('a refusal', () => {
  const user = (part) => [{ role: 'user', content: [part] }]

  test.concurrent.each([
    ['tool_choice', { tool_choice: 'required' }],
    ['tools', { tools: [{ type: 'function', name: 'f' }] }],
    ['conversation', { conversation: 'conv_1' }],
    ['text.format.type', { text: { format: { type: 'grammar' } } }],
    ['constructor', { constructor: 1 }],
    ['stream', { stream: 'yes' }],
    ['input', { input: ' \n' }],
    ['input', { input: [] }],
    ['input', { input: undefined }],
    ['input[0].role', { input: [{ role: 'robot', content: 'x' }] }],
    ['input[0].type', { input: [{ type: 'function_call_output', call_id: 'c', output: '' }] }],
    ['input[0].content[0].type', { input: user({ type: 'input_audio' }) }],
    ['input[0].content[0].file_id', { input: user({ type: 'input_file', file_id: 'file-1' }) }],
    ['input[0].content[0].image_url', { input: user({ type: 'input_image', image_url: 'http://127.0.0.1/a.png' }) }],
    ['previous_response_id', { input: answer({ id: 'x' }, true) }],
  ])('names %s', async (param, params) => {
    await expect(host.ask('hello', undefined, params)).rejects.toMatchObject({
      status: 400,
      param,
      message: expect.stringContaining(param),
    })
  })

  test.concurrent.each(['arguments', 'error'])('names the %s of a past call, if nested too deeply', async (field) => {
    const deep = '['.repeat(20_000) + ']'.repeat(20_000)
    const fields = field === 'error' ? `"arguments":"{}","error":${deep}` : `"arguments":"${deep}"`
    const body = `{"input":[{"type":"mcp_call","id":"a","name":"act",${fields}}]}`
    const response = await host.post('/api/v1/responses', body)
    expect(response.status).toBe(400)
    expect((await response.json()).error.message).toContain(`input[0].${field}`)
  })

  test.concurrent("has OpenAI's shape whatever is wrong", async () => {
    const { id } = await host.ask('hello', undefined, { temperature: null, tools: [], tool_choice: 'auto' })
    const unknown = `${id.slice(0, -10)}0123456789`
    const answers = await Promise.all([
      host.post('/api/v1/responses', '{"input":'),
      host.post('/api/v1/responses', { input: 'x'.repeat(1_100_000) }),
      host.post('/api/v1/responses', { input: 'x', previous_response_id: unknown, stream: true }),
      host.get(`/api/v1/responses/${unknown}`),
      host.get('/api/v1/responses'),
      host.post('/api/v1/chat/completions'),
    ])
    expect(await Promise.all(answers.map(async (it) => `${it.status} ${(await it.json()).error.code}`))).toEqual([
      ...['400 invalid_json', '413 body_too_large', '404 previous_response_not_found', '404 response_not_found'],
      ...['405 method_not_allowed', '404 route_not_found'],
    ])
  })
})
