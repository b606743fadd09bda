// A conversation with Turnkeep through each of its interfaces, as the wire has it.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { EventSourceParserStream } from 'eventsource-parser/stream'
import type { Host } from '../../test/support/host'
import { isAnswer, unique } from './model-script'
import type { Stack } from './stack'

const POLL_MS = 50

async function checked(sent: Promise<Response>) {
  const response = await sent
  if (!response.ok) throw new Error(`${response.url} answered ${response.status}: ${await response.text()}`)
  return response
}

export const jsonOf = async (sent: Promise<Response>) => (await checked(sent)).json()

async function* eventsOf(sent: Promise<Response>) {
  const { body } = await checked(sent)
  for await (const { data } of body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream())) {
    if (data && data !== '[DONE]') yield JSON.parse(data)
  }
}

async function allOf<T>(events: AsyncIterable<T>) {
  const all: T[] = []
  for await (const event of events) all.push(event)
  return all
}

function assertAnswered(given: unknown) {
  const text = JSON.stringify(given)
  if (!isAnswer(text)) throw new Error(`This is not the model's answer: ${text.slice(0, 1000)}`)
}

/** What `useChat` gets for a message. */
export const chatEvents = (host: Host, id: string, parts: object[], message = {}) =>
  eventsOf(host.post('/api/chat', { id, message: { id: randomUUID(), role: 'user', parts, ...message } }))

/** Starts a task, and polls it until it no longer runs. */
export async function runTask(host: Host, request: object) {
  return taskAtRest(host, await jsonOf(host.post('/api/tasks', request, { 'idempotency-key': randomUUID() })))
}

export async function taskAtRest(host: Host, task) {
  while (task.status === 'running') task = await sleep(POLL_MS).then(() => jsonOf(host.get(`/api/tasks/${task.id}`)))
  return task
}

export interface Conversation {
  /** Resolves when the model's answer has come. `csv` is a file that goes with the message. */
  say(text: string, csv?: string): Promise<unknown>
  /** The same, for a message whose calls each need approval, and get it. */
  approveAll?(text: string, calls: number): Promise<unknown>
  /** Reads the conversation back, as far as the interface shows it. */
  read?(): Promise<unknown>
}

const base64 = (csv: string) => Buffer.from(csv).toString('base64')
const dataUrl = (csv: string) => `data:text/csv;base64,${base64(csv)}`
const filename = 'orders.csv'

function teams(host: Host, stack: Stack): Conversation {
  const chat = stack.chat()
  const post = (activity: object) => checked(host.post('/api/messages', activity)).then((answer) => answer.text())
  const answer = () => chat.next(({ type, text }) => type === 'message' && isAnswer(text))
  return {
    say(text, csv) {
      const file = csv && { attachments: [{ contentType: 'text/csv', name: filename, contentUrl: dataUrl(csv) }] }
      return Promise.all([answer(), post(chat.message(text, file))])
    },
    async approveAll(text, calls) {
      const cards = []
      const asked = chat.next((activity) => activity.attachments && cards.push(activity) === calls)
      await Promise.all([asked, post(chat.message(text))])
      for (const card of cards) await Promise.all([answer(), post(chat.approval(card))])
    },
  }
}

function responses(host: Host): Conversation {
  let last: { id: string; output: { id: string; type: string }[] }
  async function create(input: object[]) {
    const body = { input, previous_response_id: last?.id, stream: true }
    const events = await allOf(eventsOf(host.post('/api/v1/responses', body, { 'idempotency-key': randomUUID() })))
    return (last = events.at(-1).response)
  }
  function ask(text: string, csv?: string) {
    const file = csv ? [{ type: 'input_file', filename, file_data: dataUrl(csv) }] : []
    return create([{ role: 'user', content: [{ type: 'input_text', text: unique(text) }, ...file] }])
  }
  return {
    say: (text, csv) => ask(text, csv).then(assertAnswered),
    async approveAll(text) {
      const requests = (await ask(text)).output.filter(({ type }) => type === 'mcp_approval_request')
      const answers = requests.map(({ id }) => ({
        type: 'mcp_approval_response',
        approval_request_id: id,
        approve: true,
      }))
      assertAnswered(await create(answers))
    },
    read: () => jsonOf(host.get(`/api/v1/responses/${last.id}`)).then(assertAnswered),
  }
}

function useChat(host: Host): Conversation {
  const id = randomUUID()
  const assertText = (events) => assertAnswered(events.map(({ delta = '' }) => delta).join(''))
  function ask(text: string, csv?: string) {
    const file = csv ? [{ type: 'file', filename, url: dataUrl(csv) }] : []
    return allOf(chatEvents(host, id, [{ type: 'text', text: unique(text) }, ...file]))
  }
  return {
    say: (text, csv) => ask(text, csv).then(assertText),
    async approveAll(text) {
      const requests = (await ask(text)).filter(({ type }) => type === 'tool-approval-request')
      const parts = requests.map(({ approvalId }) => ({
        ...{ type: 'dynamic-tool', state: 'approval-responded' },
        approval: { id: approvalId, approved: true },
      }))
      assertText(await allOf(chatEvents(host, id, parts, { role: 'assistant' })))
    },
    read: () => jsonOf(host.get(`/api/chat/${id}`)).then(assertAnswered),
  }
}

async function callRpc(host: Host, path: string, method: string, params: object) {
  const accept = 'application/json, text/event-stream'
  const sent = host.post(path, { jsonrpc: '2.0', id: 1, method, params }, { accept })
  const isStream = (await sent).headers.get('content-type') === 'text/event-stream'
  const answer = isStream ? (await allOf(eventsOf(sent))).at(-1) : await jsonOf(sent)
  assertAnswered(answer)
  return answer.result
}

function a2a(host: Host): Conversation {
  let task: { id: string; contextId: string }
  return {
    async say(text, csv) {
      const parts = [{ text: unique(text) }, ...(csv ? [{ raw: base64(csv), filename, mediaType: 'text/csv' }] : [])]
      const message = { messageId: randomUUID(), role: 'ROLE_USER', parts, contextId: task?.contextId }
      task = (await callRpc(host, '/api/a2a', 'SendMessage', { message })).task
    },
    read: () => callRpc(host, '/api/a2a', 'GetTask', { id: task.id }),
  }
}

function mcp(host: Host): Conversation {
  let task: { id: string; conversation: string }
  const call = async (name: string, input: object) =>
    (task = (await callRpc(host, '/api/mcp', 'tools/call', { name, arguments: input })).structuredContent)
  return {
    say: (text) => call('ask', { message: unique(text), key: randomUUID(), conversation: task?.conversation }),
    read: () => call('get_task', { id: task.id }),
  }
}

const tasks = (host: Host): Conversation => ({
  say: (text) => runTask(host, { prompt: unique(text) }).then(assertAnswered),
})

export const interfaces: Record<string, (host: Host, stack: Stack) => Conversation> = {
  ...{ Teams: teams, Responses: responses, '`useChat`': useChat },
  ...{ A2A: a2a, MCP: mcp, Tasks: tasks },
}
