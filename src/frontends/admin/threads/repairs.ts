import { z } from 'zod'
import type { Decider } from '../../../engine/door/door'
import { threadNotFound } from '../../../engine/door/ids'
import type { Engine } from '../../../engine/engine'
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
    async handle({ params: { threadId, executionId }, body, caller }, { engine }) {
      const resolution = { ...toResolution(body), by: caller }
      if (body.retry) await assertEnabled(engine, threadId, executionId)
      return engine.settle(threadId, { kind: 'call', executionId, resolution })
    },
  }),

  route({
    id: 'decideExecution',
    summary: 'Approve or deny a call',
    method: 'post',
    path: '/threads/{threadId}/executions/{executionId}/decide',
    ...repair,
    body: z.strictObject({
      approved: z.boolean(),
      revision: z.int().min(0).optional().describe('How many edits the input had had when it was shown. 0 by default.'),
    }),
    answer: z.object({ changed: z.boolean(), execution }),
    async handle({ params, body, caller }, { engine }) {
      const decideAs = async (by: Decider) => {
        const decision = { executionId: params.executionId, ...body, by, runForMs: RUN_MS }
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

  route({
    id: 'retryTurn',
    summary: 'Have a held turn try again now, or run a failed turn again',
    method: 'post',
    path: '/threads/{threadId}/turns/{turn}/retry',
    ...repair,
    params: z.object({ turn: wholeNumber(1) }),
    status: 204,
    async handle(call, app) {
      const { threadId, turn } = call.params
      await auditedThread(call, app, 'turn.retry', { turn })
      await app.engine.settle(threadId, { kind: 'turn', turn })
    },
  }),

  turnRepair('unansweredTurn', 'retry', 'retryUnanswered', 'Run an unanswered turn again'),
  turnRepair('unansweredTurn', 'dismiss', 'dismissUnanswered', 'Forget an unanswered turn'),
  turnRepair('failingAfterTurn', 'retry', 'retryAfterTurn', 'Have a failing afterTurn try again now'),
  turnRepair('failingAfterTurn', 'dismiss', 'dismissAfterTurn', 'Have a failing afterTurn pass over a turn'),

  route({
    id: 'unblockThread',
    summary: 'Give up the state that blocks a thread, unless the thread has changed since it was shown',
    method: 'post',
    path: '/threads/{threadId}/unblock',
    ...repair,
    body: z.strictObject({
      repair: z.enum(['discardChanges', 'rollBack', 'resetState']).describe("One of the concern's repairs."),
      shown: z.string().trim().describe("The concern's fingerprint."),
    }),
    status: 204,
    async handle(call, app) {
      const { id } = await auditedThread(call, app, 'thread.unblock', { repair: call.body.repair })
      // Also after a refusal: an earlier attempt may have made the repair, and died before it could resume the thread.
      await app.engine.threads.unblock(id, call.body).finally(() => app.engine.settle(id, { kind: 'resume' }))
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

/** The gate would refuse the call, so the operator is told now. A sub-agent that is off takes its tools with it. */
async function assertEnabled({ threads, controls }: Engine, threadId: string, executionId: string): Promise<void> {
  const { disabledTools } = await controls.get()
  const execution = disabledTools.length > 0 ? await threads.execution(threadId, executionId) : undefined
  // A step has no operation id, and is no tool.
  if (execution?.status !== 'unknown' || !execution.operationId) return
  const names = [execution.toolName]
  for (let thread = await threads.get(threadId); thread?.parent; thread = await threads.get(thread.parent.threadId)) {
    names.push(thread.parent.agent)
  }
  const off = names.find((name) => disabledTools.some((tool) => tool.toLowerCase() === name.toLowerCase()))
  if (off)
    throw new HttpProblem(409, 'tool_disabled', `"${off}" is disabled, so this call would not run. Enable it first.`)
}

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
