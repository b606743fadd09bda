import type { ThreadSummary } from '../../../engine/door/door'
import { threadNotFound } from '../../../engine/door/ids'
import type { App } from '../../../http/app'
import type { Call } from '../../../http/route'

export type ThreadCall = Call<{ threadId: string }, unknown, unknown, unknown>

/**
 * Logs what is about to be done to the path's thread, once that is known to exist. The stores read an unknown thread
 * as empty, which over HTTP would hide a mistyped id.
 */
export async function auditedThread(
  { params, audit }: ThreadCall,
  { engine }: App,
  action: string,
  fields = {},
): Promise<ThreadSummary> {
  const { threadId } = params
  const thread = await engine.threads.get(threadId)
  if (!thread) throw threadNotFound(threadId)
  audit(action, { threadId, ...fields })
  return thread
}
