import type { IncomingHttpHeaders, ServerResponse } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { sendJson, startJsonServer } from './json-server'
import { asChat, responseEvents } from './model-responses'
import { faultOfChat, faultOfPrompt, faultOfResponses } from './model-rules'

export interface ChatMessage {
  role: 'system' | 'user' | 'assistant' | 'tool'
  content: string | { type: string; text?: string }[] | null
  tool_calls?: { id: string; function: { name: string; arguments: string } }[]
  tool_call_id?: string
}

interface ChatBody {
  model: string
  messages: ChatMessage[]
  tools?: { function: { name: string } }[]
  stream?: boolean
  stream_options?: { include_usage?: boolean }
}

export interface ModelRequest extends ChatBody {
  /** A Responses request has its own fields too, beside the `messages` and `tools` that are made from them. */
  api: 'chat' | 'responses'
  headers: IncomingHttpHeaders
  /** The last message. */
  last: { role: ChatMessage['role']; text: string }
  /** The text of the last user message. */
  userText: string
  /** The note of the date and the time, which `messages` leaves out. */
  time?: string
  /** `messages` with that note in its place. */
  prompt: ChatMessage[]
}

export interface ModelAnswer {
  text?: string
  reasoning?: string
  /** A message of the phase `commentary`, before the rest. Responses only. */
  commentary?: string
  /** The query of a web search that the server ran itself. Responses only. */
  search?: string
  usage?: { input?: number; cached?: number; reasoning?: number }
  /** An `input` that is a string is sent as it stands, so it can be broken JSON. Ids count from `call_0` each time. */
  toolCalls?: { name: string; input?: object | string; id?: string }[]
  /** Before the first byte. */
  delayMs?: number
  /** Between the words of a stream. */
  chunkDelayMs?: number
  /** Answer with this HTTP error instead, such as 429 or 500. */
  status?: number
  /** That error's `message`, `code` or `param`. */
  error?: object
  retryAfterSeconds?: number
  /** Responses only: a 200 whose stream has this `error` event after a while, as Azure throttles and filters. */
  streamError?: { code: string; afterMs: number }
  /** `cut` drops the connection half way through; `filteredOutput` and `length` end a stream for that reason. */
  fault?: 'cut' | 'length' | 'filteredPrompt' | 'filteredOutput' | 'overflow'
}

export type ModelScript = (request: ModelRequest) => string | ModelAnswer | Promise<string | ModelAnswer>
export type ModelServer = Awaited<ReturnType<typeof startModelServer>>

/** Calls a tool on `name {json}`, answers a tool's result with `Result: …` and anything else with `Echo: …`. */
export const echoScript = ({ last, tools }: ModelRequest): ModelAnswer => {
  if (last.role === 'tool') return { text: `Result: ${last.text}` }
  const [, name, input] = /^(\w+) (\{.*\})$/s.exec(last.text) ?? []
  return tools?.some((tool) => tool.function.name === name)
    ? { toolCalls: [{ name, input }] }
    : { text: `Echo: ${last.text}` }
}

const APIS = { '/v1/chat/completions': 'chat', '/v1/responses': 'responses' }

/** A Chat Completions and Responses server on loopback, as strict as OpenAI's: see model-rules.ts. */
export async function startModelServer(script: ModelScript = echoScript) {
  const requests: ModelRequest[] = []
  const queued: (string | ModelAnswer)[] = []
  const refusals: string[] = []
  const sealed = new Set<string>()
  const { url, stop } = await startJsonServer<never>(async (sent, { url: path, headers }, response) => {
    const api = APIS[path]
    if (!api) return refuse(response, 404, 'not_found', 'There is no such route.')
    const body: ChatBody = api === 'chat' ? sent : { ...(sent as ChatBody), ...asChat(sent) }
    const last = body.messages.at(-1)
    const userText = textOf(body.messages.findLast(({ role }) => role === 'user'))
    const note = body.messages.find((message) => textOf(message).startsWith('[Turnkeep] For the user it is now'))
    const apart = { prompt: body.messages, messages: body.messages.filter((one) => one !== note), time: textOf(note) }
    const request = { ...body, ...apart, api, headers, last: { role: last.role, text: textOf(last) }, userText }
    requests.push(request)
    const fault = faultOfPrompt(body) ?? (api === 'chat' ? faultOfChat(sent) : faultOfResponses(sent, sealed))
    if (fault) refusals.push(fault)
    if (fault) return refuse(response, 400, 'invalid_request', fault)
    const answer = queued.shift() ?? (await model.script(request))
    await respond(request, typeof answer === 'string' ? { text: answer } : answer, response, sealed)
  })
  const model = {
    url: `${url}/v1`,
    settings: { MODEL_BASE_URL: `${url}/v1`, MODEL_NAME: 'test-model' },
    requests,
    /** Why requests broke the rules. */
    refusals,
    /** The reasoning that it can unseal. */
    sealed,
    /** May be replaced at any time. */
    script,
    /** Answers for the next requests, ahead of the script. */
    next: (...answers: (string | ModelAnswer)[]) => void queued.push(...answers),
    stop,
  }
  return model
}

const textOf = (message?: ChatMessage) =>
  Array.isArray(message?.content) ? message.content.map((part) => part.text ?? '').join('') : (message?.content ?? '')

const refuse = (response: ServerResponse, status: number, code: string, message: string, headers = {}, more = {}) =>
  sendJson(response, status, { error: { message, type: 'invalid_request_error', param: null, code, ...more } }, headers)

/** An image or a file costs the same whatever its size. */
export const tokensOf = ({ messages }: ChatBody) =>
  Math.ceil(
    JSON.stringify(messages, (_key, value) => (value?.startsWith?.('data:') ? 'x'.repeat(3000) : value)).length / 4,
  )

async function respond(request: ModelRequest, answer: ModelAnswer, response: ServerResponse, sealed: Set<string>) {
  const { text = '', toolCalls = [], fault, status, retryAfterSeconds } = answer
  if (answer.delayMs) await sleep(answer.delayMs, undefined, { ref: false })
  if (fault === 'filteredPrompt') return refuse(response, 400, 'content_filter', 'The prompt was filtered.')
  if (fault === 'overflow')
    return refuse(response, 400, 'context_length_exceeded', "This model's maximum context length was exceeded.")
  const headers = retryAfterSeconds === undefined ? {} : { 'retry-after': String(retryAfterSeconds) }
  if (status) {
    return refuse(response, status, String(status), `Scripted failure ${status}.`, headers, answer.error)
  }

  const tool_calls = toolCalls.map(({ name, input = {}, id }, index) => ({
    index,
    id: id ?? `call_${index}`,
    type: 'function',
    function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
  }))
  const finish_reason =
    { filteredOutput: 'content_filter', length: 'length' }[fault] ?? (tool_calls.length > 0 ? 'tool_calls' : 'stop')
  const { input: prompt_tokens = tokensOf(request), cached = 0, reasoning = 0 } = answer.usage ?? {}
  const completion_tokens = Math.ceil((text + (answer.reasoning ?? '')).length / 4) + tool_calls.length
  const usage = {
    ...{ prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens },
    prompt_tokens_details: { cached_tokens: cached },
    completion_tokens_details: { reasoning_tokens: reasoning },
  }
  const send = (event: object) =>
    new Promise((written) => response.write(`data: ${JSON.stringify(event)}\n\n`, written))

  if (request.api === 'responses') {
    const events = responseEvents(request, answer, { calls: tool_calls, usage, sealed })
    response.writeHead(200, { 'content-type': 'text/event-stream', ...headers })
    if (answer.streamError) {
      const { code, afterMs } = answer.streamError
      for (const type of ['response.created', 'response.in_progress']) await send({ ...events[0], type })
      await sleep(afterMs)
      await send({ type: 'error', sequence_number: 2, error: { type: code, code, message: 'Scripted.', param: null } })
      return response.end()
    }
    for (const event of fault === 'cut' ? events.slice(0, events.length / 2) : events) {
      await send(event)
      if (answer.chunkDelayMs) await sleep(answer.chunkDelayMs, undefined, { ref: false })
    }
    return fault === 'cut' ? response.destroy() : response.end()
  }
  const head = { id: 'chatcmpl-test', created: Math.floor(Date.now() / 1000), model: request.model }

  if (!request.stream) {
    if (fault === 'cut') return response.destroy()
    const message = { role: 'assistant', content: text || null, ...(tool_calls.length > 0 && { tool_calls }) }
    return sendJson(response, 200, {
      ...head,
      object: 'chat.completion',
      choices: [{ index: 0, message, finish_reason }],
      usage,
    })
  }

  const write = (chunk: object) => send({ ...head, object: 'chat.completion.chunk', ...chunk })
  const words = text ? text.split(/(?<=\s)/) : []
  const deltas = [
    ...(answer.reasoning ? [{ reasoning_content: answer.reasoning }] : []),
    ...words.map((content) => ({ content })),
    ...tool_calls.map((call) => ({ tool_calls: [call] })),
  ]
  response.writeHead(200, { 'content-type': 'text/event-stream' })
  // Azure OpenAI opens with a chunk that has no choices.
  await write({ choices: [] })
  for (const delta of fault === 'cut' ? deltas.slice(0, Math.ceil(deltas.length / 2)) : deltas) {
    await write({ choices: [{ index: 0, delta: { role: 'assistant', ...delta } }] })
    if (answer.chunkDelayMs) await sleep(answer.chunkDelayMs, undefined, { ref: false })
  }
  if (fault === 'cut') return response.destroy()
  await write({ choices: [{ index: 0, delta: {}, finish_reason }] })
  if (request.stream_options?.include_usage) await write({ choices: [], usage })
  response.end('data: [DONE]\n\n')
}
