import { z } from 'zod'
import type { Page, PageOptions, ThreadSummary } from '../../../engine/door/door'
import { executionNotFound, threadNotFound } from '../../../engine/door/ids'
import { access } from '../../../http/access/rules'
import type { App } from '../../../http/app'
import { eventStream } from '../../../http/event-stream'
import { wholeNumber } from '../../../http/input'
import { jsonStream } from '../../../http/json-stream'
import { listQuery } from '../../../http/pages'
import { HttpProblem } from '../../../http/problems'
import { route, type Route } from '../../../http/route'
import type { Threads } from '../../../threads/threads'
import * as answers from './answers'
import { auditedThread, type ThreadCall } from './audited-thread'

// Well inside Azure's 230 seconds. It also bounds the polling for a client whose leaving the platform does not report.
const FOLLOW_MS = 120_000

const order = z
  .string()
  .trim()
  .toLowerCase()
  .pipe(z.enum(['asc', 'desc']))
const pageQuery = listQuery.extend({ order: order.optional().describe('asc or desc.') })

export const contentRoutes = [
  route({
    id: 'getThread',
    summary: 'Get a thread and its concerns',
    method: 'get',
    path: '/threads/{threadId}',
    access: access.reader,
    answer: answers.thread.extend({
      concerns: z.array(answers.concern),
      retryableTurns: z.array(z.int()).describe('The held or failed turns that an operator can run again.'),
    }),
    async handle(call, app) {
      const thread = await readThread(call, app, 'summary')
      const { threads } = app.engine
      const [concerns, retryableTurns] = await Promise.all([
        threads.concerns(thread.id),
        threads.retryableTurns(thread.id),
      ])
      return { ...thread, concerns, retryableTurns }
    },
  }),

  pageRoute('Messages', answers.message, (threads, threadId, page) => threads.messages(threadId, page)),
  pageRoute('Turns', answers.turn, (threads, threadId, page) => threads.turns(threadId, page)),
  pageRoute('Executions', answers.execution, (threads, threadId, page) => threads.executions(threadId, page)),
  pageRoute('Checkpoints', answers.checkpoint, (threads, threadId, page) => threads.checkpoints(threadId, page)),

  route({
    id: 'getTurn',
    summary: 'Get a turn',
    method: 'get',
    path: '/threads/{threadId}/turns/{turn}',
    access: access.reader,
    params: z.object({ turn: wholeNumber(0) }),
    answer: answers.turn,
    async handle(call, app) {
      const { threadId, turn } = call.params
      await readThread(call, app, 'turn', { turn })
      const found = await app.engine.threads.turn(threadId, turn)
      if (found) return found
      throw new HttpProblem(404, 'turn_not_found', `The journal has no turn ${turn}. It may have expired.`)
    },
  }),

  route({
    id: 'getExecution',
    summary: 'Get an execution',
    method: 'get',
    path: '/threads/{threadId}/executions/{executionId}',
    access: access.reader,
    answer: answers.execution,
    async handle(call, app) {
      const { threadId, executionId } = call.params
      await readThread(call, app, 'execution', { executionId })
      const execution = await app.engine.threads.execution(threadId, executionId)
      if (!execution) throw executionNotFound(executionId)
      return execution
    },
  }),

  route({
    id: 'followEvents',
    summary: 'Replay events, then follow them',
    method: 'get',
    path: '/threads/{threadId}/events',
    access: access.reader,
    query: z.strictObject({ after: wholeNumber(0).optional() }),
    headers: z.object({ 'Last-Event-ID': wholeNumber(0).optional() }),
    otherAnswers: { 'text/event-stream': answers.envelope },
    async handle(call, app) {
      // A browser reconnects to the same address, so the header is the newer of the two.
      const after = call.headers['Last-Event-ID'] ?? call.query.after ?? 0
      await readThread(call, app, 'events', { after })
      return eventStream(
        app.log,
        async function* (gone) {
          for await (const envelope of app.engine.threads.follow(call.params.threadId, after, gone)) {
            yield { id: envelope.sequence, data: envelope }
          }
        },
        FOLLOW_MS,
      )
    },
  }),

  route({
    id: 'exportThread',
    summary: 'Export a thread',
    method: 'get',
    path: '/threads/{threadId}/export',
    access: access.operator,
    answer: answers.threadExport,
    async handle({ params: { threadId }, audit }, { engine, log }) {
      const everything = await engine.threads.export(threadId)
      if (!everything) throw threadNotFound(threadId)
      audit('thread.export', { threadId })
      return jsonStream(log, everything)
    },
  }),
]

const readThread = (call: ThreadCall, app: App, part: string, fields = {}): Promise<ThreadSummary> =>
  auditedThread(call, app, 'thread.read', { part, ...fields })

function pageRoute<Item>(
  name: string,
  item: z.ZodType<unknown, Item>,
  read: (threads: Threads, threadId: string, page: PageOptions) => Promise<Page<NoInfer<Item>>>,
): Route {
  const part = name.toLowerCase()
  return route({
    id: `list${name}`,
    summary: `List ${part}`,
    method: 'get',
    path: `/threads/{threadId}/${part}` as '/threads/{threadId}',
    access: access.reader,
    query: pageQuery,
    answer: z.object({ [part]: z.array(item), cursor: answers.cursor }),
    async handle(call, app) {
      await readThread(call, app, part)
      const { items, cursor } = await read(app.engine.threads, call.params.threadId, call.query)
      return { [part]: items, cursor }
    },
  })
}
