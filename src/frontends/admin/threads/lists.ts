import { z } from 'zod'
import type { Page, ThreadSummary } from '../../../engine/door/door'
import type { Engine } from '../../../engine/engine'
import { access } from '../../../http/access/rules'
import { blameCursor, listQuery } from '../../../http/pages'
import { HttpProblem } from '../../../http/problems'
import { route } from '../../../http/route'
import { concern, cursor, rating, thread } from './answers'

const text = z.string().trim()

export const listRoutes = [
  route({
    id: 'listThreads',
    summary: 'List threads, the most recently active first',
    method: 'get',
    path: '/threads',
    access: access.reader,
    query: listQuery.extend({
      conversationId: text.optional(),
      userId: text.optional().describe("A person's id or Entra object id."),
      q: text
        .max(200)
        .optional()
        .describe("The start of any word of a person's name or a group's title. Each word must fit."),
      status: text.toLowerCase().pipe(thread.shape.status).optional().describe('idle, running, waiting or trouble.'),
      held: text
        .pipe(z.stringbool())
        .optional()
        .describe('true for only those that have a `hold`, false for only the others.'),
      reference: text.max(300).optional().describe('What a failure message gave the user, or a thread id.'),
    }),
    answer: z.object({ threads: z.array(thread), cursor }),
    async handle({ query: { reference, ...filter }, audit }, { engine }) {
      if (
        reference &&
        (filter.conversationId || filter.userId || filter.q || filter.status || filter.held !== undefined)
      ) {
        throw new HttpProblem(400, 'invalid_request', '"reference" names one thread, so it takes no other filter.')
      }
      const { items, cursor } = await (reference
        ? byReference(engine, reference)
        : engine.threads.list(filter).catch(blameCursor))
      audit('threads.list', { threadIds: items.map(({ id }) => id) })
      return { threads: items, cursor }
    },
  }),

  route({
    id: 'listAttention',
    summary: 'List threads that need attention',
    method: 'get',
    path: '/threads/attention',
    access: access.reader,
    query: listQuery,
    answer: z.object({ attention: z.array(z.object({ thread, concerns: z.array(concern) })), cursor }),
    async handle({ query, audit }, { engine }) {
      const { items, cursor } = await engine.threads.attention(query).catch(blameCursor)
      audit('threads.attention', { threadIds: items.map(({ thread }) => thread.id) })
      return { attention: items, cursor }
    },
  }),

  route({
    id: 'listFeedback',
    summary: "List people's ratings of answers, those of the most recently rated threads first",
    method: 'get',
    path: '/threads/feedback',
    access: access.reader,
    query: listQuery.extend({
      reaction: text.toLowerCase().pipe(rating.shape.reaction).optional(),
      version: text.optional(),
    }),
    answer: z.object({
      feedback: z.array(rating.extend({ threadId: z.string(), turn: z.int(), version: z.string().optional() })),
      cursor,
    }),
    async handle({ query, audit }, { engine }) {
      const { items, cursor } = await engine.threads.feedback(query).catch(blameCursor)
      audit('threads.feedback', { threadIds: [...new Set(items.map(({ threadId }) => threadId))] })
      return { feedback: items, cursor }
    },
  }),
]

/** People paste a reference with whatever stood around it, and retype it in either case. */
async function byReference({ threads }: Engine, reference: string): Promise<Page<ThreadSummary>> {
  const threadId = /(?<![\da-f])[\da-f]{32}(?![\da-f])/.exec(reference.toLowerCase())?.[0]
  const thread = threadId && (await threads.get(threadId))
  return { items: thread ? [thread] : [] }
}
