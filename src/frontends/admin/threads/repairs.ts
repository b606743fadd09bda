import { z } from 'zod'
import type { Decider } from '../../../engine/engine-api'
import { access } from '../../../http/access/rules'
import { RUN_MS } from '../../../http/deadline'
import { refuseQuery, wholeNumber } from '../../../http/input'
import { HttpProblem } from '../../../http/problems'
import { route } from '../../../http/route'
import { hasCode, threadNotFound } from '../../../record/errors'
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
      return { stopped: await app.engine.stop(call.params.threadId, { turn, by: 'operator' }) }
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
      engine.resolve(params.threadId, params.executionId, { ...toResolution(body), by: caller }),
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
      const decideAs = (by: Decider) =>
        engine.decide(params.threadId, params.executionId, body.approved, by, { runForMs: RUN_MS })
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
      await app.engine.settleReply(threadId, replyId, 'retry')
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
      await app.engine.settleReply(threadId, replyId, 'dismiss')
    },
  }),

  route({
    id: 'retryUnanswered',
    summary: 'Run an unanswered turn again',
    method: 'post',
    path: '/threads/{threadId}/turns/{turn}/unanswered/retry',
    ...repair,
    params: z.object({ turn: wholeNumber(1) }),
    status: 204,
    async handle(call, app) {
      const { threadId, turn } = call.params
      await auditedThread(call, app, 'unanswered.retry', { turn })
      await app.engine.settleUnanswered(threadId, turn, 'retry')
    },
  }),

  route({
    id: 'dismissUnanswered',
    summary: 'Forget an unanswered turn',
    method: 'delete',
    path: '/threads/{threadId}/turns/{turn}/unanswered',
    ...repair,
    params: z.object({ turn: wholeNumber(1) }),
    status: 204,
    async handle(call, app) {
      const { threadId, turn } = call.params
      await auditedThread(call, app, 'unanswered.dismiss', { turn })
      await app.engine.settleUnanswered(threadId, turn, 'dismiss')
    },
  }),

  route({
    id: 'retryAfterTurn',
    summary: 'Have a failing afterTurn try again now',
    method: 'post',
    path: '/threads/{threadId}/turns/{turn}/after-turn/retry',
    ...repair,
    params: z.object({ turn: wholeNumber(1) }),
    status: 204,
    async handle(call, app) {
      const { threadId, turn } = call.params
      await auditedThread(call, app, 'afterTurn.retry', { turn })
      await app.engine.settleAfterTurn(threadId, turn, 'retry')
    },
  }),

  route({
    id: 'dismissAfterTurn',
    summary: 'Have a failing afterTurn pass over a turn',
    method: 'delete',
    path: '/threads/{threadId}/turns/{turn}/after-turn',
    ...repair,
    params: z.object({ turn: wholeNumber(1) }),
    status: 204,
    async handle(call, app) {
      const { threadId, turn } = call.params
      await auditedThread(call, app, 'afterTurn.dismiss', { turn })
      await app.engine.settleAfterTurn(threadId, turn, 'dismiss')
    },
  }),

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
      await app.engine.resume(threadId)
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
      await app.engine.resume(call.params.threadId)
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
      await app.engine.resume(call.params.threadId)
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
      await app.engine.resume(call.params.threadId)
    },
  }),
]
