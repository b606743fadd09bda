import type { HttpRequest, HttpResponseInit } from '@azure/functions'
import type { Engine } from '../engine/engine-api'
import { threadNotFound } from '../record/errors'
import type { ThreadSummary } from '../record/views'
import type { Runtime } from './runtime'

/** One request to the `threads` function. `threadId` and `id` are the path's, where it has them. */
export interface ThreadsCall {
  request: HttpRequest
  engine: Engine
  threadId: string
  id: string
  audit(action: string, fields?: Record<string, unknown>): void
}

export type ThreadsRoutes = Record<string, (call: ThreadsCall) => Promise<HttpResponseInit>>

export function threadsCall(request: HttpRequest, { engine, log }: Runtime, args: string[]): ThreadsCall {
  const [threadId, id = ''] = args.map((arg) => arg.trim())
  const audit: ThreadsCall['audit'] = (action, fields) => log('info', 'audit', { action, threadId, ...fields })
  return { request, engine, threadId: threadId ?? '', id, audit }
}

/** The stores read an unknown thread as empty. Over HTTP that would hide a mistyped id. */
export async function existingThread({ engine, threadId }: ThreadsCall): Promise<ThreadSummary> {
  const thread = await engine.threads.get(threadId)
  if (!thread) throw threadNotFound(threadId)
  return thread
}
