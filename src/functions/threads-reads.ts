import type { HttpResponseInit } from '@azure/functions'
import { z } from 'zod'
import { eventStream } from '../http/event-stream'
import { displayable } from '../record/codec'
import { executionNotFound, hasCode, threadNotFound } from '../record/errors'
import type { Page, ThreadSummary } from '../record/views'
import { checkInput, HttpProblem, json } from './http'
import { readQuery, wholeNumber } from './sub-routes'
import { existingThread, type ThreadsCall, type ThreadsRoutes } from './threads-call'

// Well inside Azure's 230 seconds. It also bounds the polling for a client whose leaving the platform does not report.
const FOLLOW_MS = 120_000
const MAX_PAGE_SIZE = 200

const text = z.string().trim()
const limit = wholeNumber(1).transform((asked) => Math.min(asked, MAX_PAGE_SIZE))
export const attentionQuery = z.strictObject({ limit: limit.optional(), cursor: text.optional() })
export const pageQuery = attentionQuery.extend({
  order: text
    .toLowerCase()
    .pipe(z.enum(['asc', 'desc']))
    .optional(),
})
export const listQuery = attentionQuery.extend({
  conversationId: text.optional(),
  userId: text.optional().describe("A person's id or Entra object id."),
  reference: text.max(300).optional().describe('What a failure message gave the user, or a thread id.'),
})
export const eventsQuery = z.strictObject({ after: wholeNumber(0).optional() })

export const readRoutes: ThreadsRoutes = {
  async GET({ request, engine, audit }) {
    const { reference, ...query } = readQuery(request, listQuery)
    if (reference && (query.conversationId || query.userId)) {
      throw new HttpProblem(400, 'invalid_request', '"reference" names one thread, so it takes no other filter.')
    }
    const { items, cursor } = await (reference
      ? byReference(engine, reference)
      : engine.threads.list(query).catch(blameCursor))
    audit('threads.list', { threadIds: items.map(({ id }) => id) })
    return json({ threads: items, cursor })
  },

  async 'GET attention'({ request, engine, audit }) {
    const { items, cursor } = await engine.threads.attention(readQuery(request, attentionQuery)).catch(blameCursor)
    audit('threads.attention', { threadIds: items.map(({ thread }) => thread.id) })
    return json({ attention: items, cursor })
  },

  async 'GET *'(call) {
    const thread = await readThread(call, 'summary')
    return json({ ...thread, concerns: await call.engine.threads.concerns(call.threadId) })
  },

  'GET */messages': (call) => page(call, 'messages'),
  'GET */turns': (call) => page(call, 'turns'),
  'GET */executions': (call) => page(call, 'executions'),
  'GET */checkpoints': (call) => page(call, 'checkpoints'),

  async 'GET */turns/*'(call) {
    const number = checkInput(z.object({ turn: wholeNumber(0) }), { turn: call.id }).turn
    await readThread(call, 'turn', { turn: number })
    const turn = await call.engine.threads.turn(call.threadId, number)
    if (!turn) throw new HttpProblem(404, 'turn_not_found', `The journal has no turn ${number}. It may have expired.`)
    return json(turn)
  },

  async 'GET */executions/*'(call) {
    await readThread(call, 'execution', { executionId: call.id })
    const execution = await call.engine.threads.execution(call.threadId, call.id)
    if (!execution) throw executionNotFound(call.id)
    return json(execution)
  },

  async 'GET */events'(call) {
    const { after = 0 } = readQuery(call.request, eventsQuery)
    // A browser reconnects to the same address, so the header is the newer of the two.
    const header = { 'Last-Event-ID': call.request.headers.get('last-event-id') || String(after) }
    const from = checkInput(z.object({ 'Last-Event-ID': wholeNumber(0) }), header)['Last-Event-ID']
    await readThread(call, 'events', { after: from })
    return eventStream(async function* (gone) {
      const stop = new AbortController()
      const timer = setTimeout(() => stop.abort(), FOLLOW_MS)
      gone.addEventListener('abort', () => stop.abort())
      try {
        for await (const envelope of call.engine.threads.follow(call.threadId, from, stop.signal)) {
          yield { id: envelope.sequence, data: envelope }
        }
      } finally {
        clearTimeout(timer)
      }
    })
  },

  async 'GET */export'({ engine, threadId, audit }) {
    const everything = await engine.threads.export(threadId)
    if (!everything) throw threadNotFound(threadId)
    audit('thread.export')
    return json(everything)
  },
}

/** These lists pass their cursor on to storage, which refuses a wrong one in its own terms. */
function blameCursor(error: unknown): never {
  if (!hasCode(error, 'invalid_option')) throw error
  throw new HttpProblem(400, 'invalid_cursor', 'Use the cursor of the page before, as it was, with the same filters.')
}

async function readThread(call: ThreadsCall, part: string, fields = {}): Promise<ThreadSummary> {
  const thread = await existingThread(call)
  call.audit('thread.read', { part, ...fields })
  return thread
}

async function page(
  call: ThreadsCall,
  part: 'messages' | 'turns' | 'executions' | 'checkpoints',
): Promise<HttpResponseInit> {
  const query = readQuery(call.request, pageQuery)
  await readThread(call, part)
  const { items, cursor } = await call.engine.threads[part](call.threadId, query)
  return json({ [part]: part === 'messages' ? items.map((message) => displayable(message)) : items, cursor })
}

/** People paste a reference with whatever stood around it, and retype it in either case. */
async function byReference({ threads }: ThreadsCall['engine'], reference: string): Promise<Page<ThreadSummary>> {
  const threadId = /(?<![\da-f])[\da-f]{32}(?![\da-f])/.exec(reference.toLowerCase())?.[0]
  const thread = threadId && (await threads.get(threadId))
  return { items: thread ? [thread] : [] }
}
