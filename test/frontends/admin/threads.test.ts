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

async function converse(...inputs: string[]) {
  let response
  for (const input of inputs) response = await host.ask(input, response)
  return { response, thread: `threads/${response.thread_id}` }
}

async function allPages(path: string, name: string) {
  const pages = []
  for (let cursor = ''; cursor !== undefined;) {
    const page = await other.read(`${path}&cursor=${encodeURIComponent(cursor)}`)
    pages.push(page[name])
    cursor = page.cursor
  }
  return pages
}

const concern = (threadId: string, kind: string, on = host) =>
  waitFor(async () => (await on.read(`threads/${threadId}`)).concerns?.find((found) => found.kind === kind), kind)

const toldOf = (conversationId: string, text: string) =>
  waitFor(() => stack.connector.texts(conversationId).some((reply) => reply?.includes(text)), `a reply with "${text}"`)

test.concurrent('a turn is stopped from another instance, and its running tool is left to finish', async () => {
  const threadId = await host.say('a:stop', use('act', { label: 'held stop' }))
  const stop = (body?: unknown, id = threadId) => other.call('POST', `threads/${id}/stop`, body)
  await stack.started('held stop')
  for (const turn of [0, '1', 1.5]) expect(await stop({ turn })).toMatchObject({ status: 400 })
  expect(await stop({}, 'nowhere')).toMatchObject({ status: 404 })
  expect(await stop({ turn: 2 })).toMatchObject({ status: 200, body: { stopped: false } })
  for (const body of [undefined, {}, { turn: 1 }]) expect((await stop(body)).body).toEqual({ stopped: true })
  stack.release('held stop')
  await toldOf('a:stop', 'Stopped. "act" had already begun, and it completed.')
  expect((await stop()).body).toEqual({ stopped: false })
})

describe('reading', () => {
  test.concurrent('pages through every part of a thread, in either order', async () => {
    const { thread } = await converse(...['p1', 'p2', 'p3'].map((label) => use('act', { label })))
    for (const part of ['messages', 'turns', 'executions', 'checkpoints']) {
      const whole = (await host.read(`${thread}/${part}`))[part]
      const pages = await allPages(`${thread}/${part}?limit=2`, part)
      expect([part, whole.length, pages[0].length]).toEqual([part, part === 'messages' ? 12 : 3, 2])
      expect(pages.flat()).toEqual(whole)
      expect((await allPages(`${thread}/${part}?limit=2&order=DESC`, part)).flat()).toEqual(whole.toReversed())
    }
    const { turns } = await host.read(`${thread}/turns`)
    const { executions } = await host.read(`${thread}/executions`)
    expect(await host.read(`${thread}/turns/2`)).toEqual({ ...turns[1], turn: 2, finished: true })
    expect(await host.read(`${thread}/executions/${executions[2].id}`)).toMatchObject({ result: { done: 'p3' } })
    expect(await host.read(`${thread}/export`)).toMatchObject({ turns, executions })
  })

  test.concurrent('finds threads by conversation and by person', async () => {
    const from = { id: '29:finder', aadObjectId: '7c9e6679-7425-40de-944b-e07fc1f90ae7' }
    const ids = [await host.say('a:find/1?', '/count', { from }), await host.say('a:find 2', '/count', { from })]
    const found = async (query) => (await allPages(`threads?limit=1&${new URLSearchParams(query)}`, 'threads')).flat()
    expect(await found({ conversationId: 'a:find/1?', code: 'key' })).toMatchObject([
      { id: ids[0], channelId: 'test', conversationId: 'a:find/1?' },
    ])
    for (const userId of [...Object.values(from), from.aadObjectId.toUpperCase()]) {
      await waitFor(async () => (await found({ userId })).length === 2)
      expect((await found({ userId })).map(({ id }) => id).sort()).toEqual(ids.toSorted())
    }
    const userId = from.aadObjectId.toUpperCase()
    expect(await found({ userId, conversationId: 'a:find 2' })).toMatchObject([{ id: ids[1] }])
    expect((await host.call('POST', 'proactive', { userId, text: 'Found you.' })).status).toBe(202)
    expect(await found({ userId: 'nobody' })).toEqual([])
    expect(await found({ reference: 'nonsense' })).toEqual([])
  })

  test.concurrent('is audited, without any text of the thread', async () => {
    const { thread, response } = await converse('a confidential remark')
    for (const part of ['messages', 'export']) await host.read(`${thread}/${part}`)
    await host.call('DELETE', thread)
    const lines = () => host.events('audit').filter(({ threadId }) => threadId === response.thread_id)
    await waitFor(() => lines().length >= 3)
    expect(lines()).toMatchObject([
      { action: 'thread.read', part: 'messages' },
      { action: 'thread.export' },
      { action: 'thread.erase' },
    ])
    expect(host.logs()).not.toContain('confidential')
  })

  test.concurrent('refuses what it cannot serve, with a code', async () => {
    const { thread } = await converse('/count')
    const refusals = {
      'GET threads?userid=x': '400 invalid_request',
      'GET threads?limit=0': '400 invalid_request',
      'GET threads?cursor=nonsense': '400 invalid_cursor',
      'GET threads/missing': '404 thread_not_found',
      'GET threads/missing/messages': '404 thread_not_found',
      'GET threads/missing/events': '404 thread_not_found',
      'DELETE threads/missing': '404 thread_not_found',
      'DELETE threads': '405 method_not_allowed',
      'GET threads/attention?cursor=nonsense': '400 invalid_cursor',
      [`DELETE ${thread}?dryRun`]: '400 invalid_request',
      [`GET ${thread}/messages?cursor=x`]: '400 invalid_cursor',
      [`GET ${thread}/turns/two`]: '400 invalid_request',
      [`GET ${thread}/turns/2`]: '404 turn_not_found',
      [`GET ${thread}/events?after=-1`]: '400 invalid_request',
      [`GET ${thread}/executions/x`]: '404 execution_not_found',
      [`GET ${thread}/nothing`]: '404 route_not_found',
      [`DELETE ${thread}/messages`]: '405 method_not_allowed',
      [`DELETE ${thread}/checkpoints/9`]: '404 checkpoint_not_found',
      [`DELETE ${thread}/replies/x`]: '404 reply_not_found',
    }
    const answers = {}
    for (const request of Object.keys(refusals)) {
      const { status, body } = await host.call(...(request.split(' ') as [string, string]))
      answers[request] = `${status} ${body?.code}`
    }
    expect(answers).toEqual(refusals)
  })

  test.concurrent('serves every route that the OpenAPI document describes', async () => {
    const { paths } = await host.read('openapi.json')
    const routes = Object.entries(paths).flatMap(([path, methods]) => Object.keys(methods).map((it) => [it, path]))
    expect(routes).toContainEqual(['delete', '/threads/{threadId}'])
    for (const [method, path] of routes) {
      const { body } = await host.call(method.toUpperCase(), path.slice(1).replace(/\{\w+\}/g, '1'))
      expect(`${path} ${body?.code ?? body?.error?.code}`).not.toMatch(/route_not_found|method_not_allowed|internal/)
    }
  })
})

describe('events', () => {
  test.concurrent('has no gap or repeat for a client that reconnects to any host while turns run', async () => {
    const { thread, response } = await converse('first')
    const talking = (async () => {
      let previous = response
      for (const label of ['e1', 'e2', 'e3']) previous = await host.ask(use('act', { label }), previous)
    })()
    const seen = []
    const ended = () => seen.at(-1)?.data.turn === 4 && seen.at(-1).data.event.type === 'turnEnd'
    for (let connection = 0; !ended(); connection++) {
      const headers = seen.length > 0 ? { 'Last-Event-ID': seen.at(-1).id } : {}
      const stream = await fetch(`${[other, host][connection % 2].url}/api/${thread}/events?after=1`, { headers })
      for await (const event of serverEvents(stream)) if (seen.push(event) % 5 === 0 || ended()) break
    }
    await talking
    const journal = (await host.read(`${thread}/turns`)).turns.flatMap(({ events }) => events)
    expect(seen).toEqual(journal.slice(1).map((data) => ({ id: String(data.sequence), data })))
  })

  test.concurrent('opens at once with nothing to say, follows another host, and ends on erasure', async () => {
    const { thread, response } = await converse('first')
    const { sequence } = await host.read(thread)
    const events = serverEvents(await other.get(`/api/${thread}/events?after=${sequence}`))
    await host.ask('line one\n\ndata: line two', response)
    expect((await events.next()).value.data).toMatchObject({
      sequence: sequence + 1,
      event: { type: 'input', text: 'line one\n\ndata: line two' },
    })
    await host.call('DELETE', thread)
    for await (const { data } of events) expect(data.turn).toBe(2)
  })
})

describe('an operator', () => {
  test.concurrent('decides an approval, once', async () => {
    const { thread, response } = await converse(use('guarded', { label: 'decided' }))
    const { execution } = await concern(response.thread_id, 'waitingApproval')
    await waitFor(async () =>
      (await other.read('threads/attention')).attention.some((it) => thread.endsWith(it.thread.id)),
    )
    const decide = (approved) => other.call('POST', `${thread}/executions/${execution.id}/decide`, { approved })
    expect(await decide('no')).toMatchObject({ status: 400 })
    expect(await decide(true)).toMatchObject({ status: 200, body: { changed: true } })
    expect(await decide(false)).toMatchObject({ status: 200, body: { changed: false } })
    await waitFor(async () => (await host.read(`${thread}/executions/${execution.id}`)).status === 'completed')
    expect(stack.count('decided')).toBe(1)
  })

  test.concurrent('sends an undelivered reply again, or forgets it', async () => {
    stack.connector.intercept = ({ conversationId }) => (conversationId === 'refusing' ? { status: 400 } : undefined)
    const threadId = await host.say('refusing', '/count')
    const { replyId } = await concern(threadId, 'undeliveredReply')
    expect((await other.call('DELETE', `threads/${threadId}/replies/${replyId}`)).status).toBe(204)
    await host.say('refusing', '/count')
    const second = await concern(threadId, 'undeliveredReply')
    stack.connector.intercept = undefined
    expect((await other.call('POST', `threads/${threadId}/replies/${second.replyId}/retry`)).status).toBe(204)
    await stack.connector.waitForMessages('refusing')
    expect(stack.connector.texts('refusing')).toEqual(['2'])
    expect((await host.read(`threads/${threadId}`)).concerns).toEqual([])
  })

  test.concurrent('steps the state back by deleting a checkpoint, and resets it', async () => {
    const { thread, response } = await converse('/count', '/count', '/count')
    expect((await other.call('DELETE', `${thread}/checkpoints/3`)).status).toBe(204)
    const again = await host.ask('/count', response)
    expect(again.output_text).toBe('3')
    expect((await other.call('DELETE', `${thread}/state`)).status).toBe(204)
    expect((await host.ask('/count', again)).output_text).toBe('1')
  })
})

describe('a long operation', () => {
  const operationOf = async (threadId) => (await host.read(`threads/${threadId}/executions`)).executions[0]

  test.concurrent('is completed once, however many calls race, and the user is told', async () => {
    const threadId = await host.say('ordering', use('order', { label: 'laptop' }))
    await stack.connector.waitForMessages('ordering')
    const { operationId, status } = await operationOf(threadId)
    const complete = (body, on = host) => on.call('POST', `operations/${operationId}`, body)
    expect(status).toBe('waiting')
    for (const body of [{}, { reslut: 1 }, { result: 1, error: 'x' }, { status: 'completed', error: 'x' }]) {
      expect(await complete(body)).toMatchObject({ status: 400, body: { code: 'invalid_request' } })
    }
    const deep = `{"a":${'['.repeat(20_000)}${']'.repeat(20_000)}}`
    for (const field of ['result', 'error']) {
      expect((await host.post(`/api/operations/${operationId}`, `{"${field}":${deep}}`)).status).toBe(400)
    }
    expect((await host.call('POST', `operations/${operationId}0`, { result: 1 })).status).toBe(404)

    const answers = await Promise.all(
      [host, other, host, other].map((on, n) => complete({ result: `parcel ${n}` }, on)),
    )
    expect(answers.map(({ body }) => body.changed).sort()).toEqual([false, false, false, true])
    const result = `parcel ${answers.findIndex(({ body }) => body.changed)}`
    await toldOf('ordering', result)
    expect((await complete({ error: 'lost' })).body).toEqual({ operationId, changed: false, status: 'completed' })
    expect(await operationOf(threadId)).toMatchObject({ status: 'completed', result })
    expect(await host.read(`threads/${threadId}`)).toMatchObject({ turns: 2 })
  })

  test.concurrent('keeps every digit of a large number in an outcome', async () => {
    const threadId = await host.say('large number', use('order', { label: 'desk' }))
    await stack.connector.waitForMessages('large number')
    const { operationId } = await operationOf(threadId)
    await host.post(`/api/operations/${operationId}`, '{"result":{"id":1830000000000000123}}')
    await toldOf('large number', '1830000000000000123')
    expect((await operationOf(threadId)).result).toEqual({ id: '1830000000000000123' })
  })

  test.concurrent("takes an outcome that overtakes the tool's own return", async () => {
    const { thread_id, id } = await host.ask(use('order', { label: 'held order' }), undefined, { background: true })
    await stack.started('held order')
    const { operationId } = await operationOf(thread_id)
    const early = await other.call('POST', `operations/${operationId}`, { result: null, error: 'Out of stock.' })
    expect(early).toMatchObject({ status: 200, body: { changed: true } })
    stack.release('held order')
    await waitFor(async () => (await host.openai.responses.retrieve(id)).status === 'completed')
    expect(await operationOf(thread_id)).toMatchObject({ status: 'failed', error: 'Out of stock.' })
  })
})
