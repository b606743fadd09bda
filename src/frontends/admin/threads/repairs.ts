import { z } from 'zod'
import type { Decider } from '../../../engine/door/door'
import { threadNotFound } from '../../../engine/door/ids'
import { hasCode } from '../../../errors'
import { access } from '../../../http/access/rules'
import { RUN_MS } from '../../../http/deadline'
import { refuseQuery, wholeNumber } from '../../../http/input'
import { HttpProblem } from '../../../http/problems'
import { route, type Route } from '../../../http/route'
import { OUTCOME_LIMIT, resolutionBody, toResolution } from '../outcome'
import { execution } from './answers'
import { auditedThread } from './audited-thread'

const repair = { access: access.operator, middleware: [refuseQuery] }

/** The engine itself audits decisions and resolutions, whichever way they arrive. */
export const repairRoutes = [
  route({
    id: 'eraseThread',
    summary: 'Erase a thread',
    method: 'delete',
    path: '/threads/{threadId}',
    ...repair,
    status: 204,
    async handle({ params: { threadId }, audit }, { engine }) {
      // Logged first, because an erasure that fails half way has still destroyed something.
      audit('thread.erase', { threadId })
      if (!(await engine.threads.erase(threadId))) throw threadNotFound(threadId)
    },
  }),

  route({
    id: 'stopTurn',
    summary: 'Stop a turn',
    method: 'post',
    path: '/threads/{threadId}/stop',
    ...repair,
    body: z.strictObject({ turn: z.int().min(1).nullish().describe('By default, the running one.') }).optional(),
    answer: z.object({ stopped: z.boolean().describe('False if that turn is not running.') }),
    async handle(call, app) {
      const turn = call.body?.turn ?? undefined
      await auditedThread(call, app, 'turn.stop', { turn })
      return { stopped: await app.engine.cancel(call.params.threadId, { input: turn, by: 'operator' }) }
    },
  }),

  route({
    id: 'resolveExecution',
    summary: 'Say what became of a call, or run it again',
    method: 'post',
    path: '/threads/{threadId}/executions/{executionId}/resolve',
    ...repair,
    body: resolutionBody,
    maxBodyBytes: OUTCOME_LIMIT,
    answer: execution,
    handle: ({ params, body, caller }, { engine }) =>
      engine.settle(params.threadId, {
        kind: 'call',
        executionId: params.executionId,
        resolution: { ...toResolution(body), by: caller },
      }),
  }),

  route({
    id: 'decideExecution',
    summary: 'Approve or deny a call',
    method: 'post',
    path: '/threads/{threadId}/executions/{executionId}/decide',
    ...repair,
    body: z.strictObject({ approved: z.boolean() }),
    answer: z.object({ changed: z.boolean(), execution }),
    async handle({ params, body, caller }, { engine }) {
      const decideAs = async (by: Decider) => {
        const decision = { executionId: params.executionId, approved: body.approved, by, runForMs: RUN_MS }
        const { changed, execution } = await engine.settle(params.threadId, { kind: 'approval', ...decision })
        return { changed, execution }
      }
      if (!caller.user) return decideAs({ operator: caller })
      // An operator who is among those asked decides as that person.
      return decideAs(caller.user).catch((error: unknown) => {
        if (!hasCode(error, 'not_an_approver')) throw error
        return decideAs({ operator: caller })
      })
    },
  }),

  route({
    id: 'retryReply',
    summary: 'Send an undelivered reply again',
    method: 'post',
    path: '/threads/{threadId}/replies/{replyId}/retry',
    ...repair,
    status: 204,
    async handle(call, app) {
      const { threadId, replyId } = call.params
      await auditedThread(call, app, 'reply.retry', { replyId })
      await app.engine.settle(threadId, { kind: 'undeliveredReply', replyId, action: 'retry' })
    },
  }),

  route({
    id: 'dismissReply',
    summary: 'Forget an undelivered reply',
    method: 'delete',
    path: '/threads/{threadId}/replies/{replyId}',
    ...repair,
    status: 204,
    async handle(call, app) {
      const { threadId, replyId } = call.params
      await auditedThread(call, app, 'reply.dismiss', { replyId })
      await app.engine.settle(threadId, { kind: 'undeliveredReply', replyId, action: 'dismiss' })
    },
  }),

  turnRepair('unansweredTurn', 'retry', 'retryUnanswered', 'Run an unanswered turn again'),
  turnRepair('unansweredTurn', 'dismiss', 'dismissUnanswered', 'Forget an unanswered turn'),
  turnRepair('failingAfterTurn', 'retry', 'retryAfterTurn', 'Have a failing afterTurn try again now'),
  turnRepair('failingAfterTurn', 'dismiss', 'dismissAfterTurn', 'Have a failing afterTurn pass over a turn'),

  route({
    id: 'deleteCheckpoint',
    summary: 'Delete a checkpoint',
    method: 'delete',
    path: '/threads/{threadId}/checkpoints/{checkpointId}',
    ...repair,
    status: 204,
    async handle(call, app) {
      const { threadId, checkpointId } = call.params
      await auditedThread(call, app, 'checkpoint.delete', { checkpointId })
      const deleted = await app.engine.threads.deleteCheckpoint(threadId, checkpointId)
      // Even if it is gone already: the attempt that deleted it may have died before this line.
      await app.engine.settle(threadId, { kind: 'resume' })
      if (deleted) return
      throw new HttpProblem(
        404,
        'checkpoint_not_found',
        `This thread has no checkpoint ${JSON.stringify(checkpointId)}.`,
      )
    },
  }),

  route({
    id: 'deleteState',
    summary: 'Delete all checkpoints',
    method: 'delete',
    path: '/threads/{threadId}/state',
    ...repair,
    status: 204,
    async handle(call, app) {
      await auditedThread(call, app, 'state.delete')
      await app.engine.threads.deleteState(call.params.threadId)
      await app.engine.settle(call.params.threadId, { kind: 'resume' })
    },
  }),

  route({
    id: 'discardPendingState',
    summary: "Discard an interrupted turn's changes to the state, if they block the thread",
    method: 'delete',
    path: '/threads/{threadId}/pending-state',
    ...repair,
    status: 204,
    async handle(call, app) {
      await auditedThread(call, app, 'state.discard')
      await app.engine.threads.discardPendingState(call.params.threadId)
      await app.engine.settle(call.params.threadId, { kind: 'resume' })
    },
  }),

  route({
    id: 'resumeThread',
    summary: 'Have a blocked thread try again',
    method: 'post',
    path: '/threads/{threadId}/resume',
    ...repair,
    status: 204,
    async handle(call, app) {
      await auditedThread(call, app, 'thread.resume')
      await app.engine.settle(call.params.threadId, { kind: 'resume' })
    },
  }),
]

function turnRepair(
  kind: 'unansweredTurn' | 'failingAfterTurn',
  action: 'retry' | 'dismiss',
  id: string,
  summary: string,
): Route {
  const [segment, audited] = kind === 'unansweredTurn' ? ['unanswered', 'unanswered'] : ['after-turn', 'afterTurn']
  const path = `/threads/{threadId}/turns/{turn}/${segment}${action === 'retry' ? '/retry' : ''}`
  return route({
    id,
    summary,
    method: action === 'retry' ? 'post' : 'delete',
    path: path as '/threads/{threadId}/turns/{turn}',
    ...repair,
    params: z.object({ turn: wholeNumber(1) }),
    status: 204,
    async handle(call, app) {
      const { threadId, turn } = call.params
      await auditedThread(call, app, `${audited}.${action}`, { turn })
      await app.engine.settle(threadId, { kind, turn, action })
    },
  })
}
