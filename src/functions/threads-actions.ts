import { z } from 'zod'
import { threadNotFound } from '../record/errors'
import { HttpProblem, json, readJson } from './http'
import { OUTCOME_LIMIT, resolutionBody, toResolution } from './operations-outcome'
import { existingThread, type ThreadsCall, type ThreadsRoutes } from './threads-call'

export const decisionBody = z.strictObject({ approved: z.boolean() })

const noContent = { status: 204 }

/** The engine itself audits decisions and resolutions, whichever way they arrive. */
export const actionRoutes: ThreadsRoutes = {
  async 'DELETE *'({ engine, threadId, audit }) {
    // Logged first, because an erasure that fails half way has still destroyed something.
    audit('thread.erase')
    if (!(await engine.threads.erase(threadId))) throw threadNotFound(threadId)
    return noContent
  },

  async 'POST */executions/*/resolve'({ request, engine, threadId, id }) {
    const resolution = toResolution(await readJson(request, resolutionBody, OUTCOME_LIMIT))
    return json(await engine.resolve(threadId, id, resolution))
  },

  async 'POST */executions/*/decide'({ request, engine, threadId, id }) {
    const { approved } = await readJson(request, decisionBody)
    return json(await engine.decide(threadId, id, approved, 'operator'))
  },

  'POST */replies/*/retry': (call) => settleReply(call, 'retry'),
  'DELETE */replies/*': (call) => settleReply(call, 'dismiss'),

  async 'DELETE */checkpoints/*'(call) {
    const { engine, threadId, id } = await begin(call, 'checkpoint.delete', { checkpointId: call.id })
    const deleted = await engine.threads.deleteCheckpoint(threadId, id)
    // Even if it is gone already: the attempt that deleted it may have died before this line.
    await engine.resume(threadId)
    if (deleted) return noContent
    throw new HttpProblem(404, 'checkpoint_not_found', `This thread has no checkpoint ${JSON.stringify(id)}.`)
  },

  async 'DELETE */state'(call) {
    const { engine, threadId } = await begin(call, 'state.delete')
    await engine.threads.deleteState(threadId)
    await engine.resume(threadId)
    return noContent
  },

  async 'POST */resume'(call) {
    const { engine, threadId } = await begin(call, 'thread.resume')
    await engine.resume(threadId)
    return noContent
  },
}

async function begin(call: ThreadsCall, action: string, fields = {}): Promise<ThreadsCall> {
  await existingThread(call)
  call.audit(action, fields)
  return call
}

async function settleReply(call: ThreadsCall, action: 'retry' | 'dismiss'): Promise<typeof noContent> {
  const { engine, threadId, id } = await begin(call, `reply.${action}`, { replyId: call.id })
  await engine.settleReply(threadId, id, action)
  return noContent
}
