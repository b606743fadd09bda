import type { MiddlewareHandler } from 'hono'
import type { Log } from '../engine/ports'
import { describeError } from '../errors'
import { notAnswering, toProblem } from './problems'

/** Channels wait ten seconds. A turn may use this much of them, which leaves time for its hand-over. */
export const RUN_MS = 8000
const ANSWER_MS = 9500

export type Timed = { Variables: { deadline?: number; log: Log } }

/** Gives the handler its `deadline`. If it hangs, the answer is 503 and never an acknowledgement. */
export const channelDeadline: MiddlewareHandler<Timed> = async (context, next) => {
  context.set('deadline', Date.now() + RUN_MS)
  let timer: NodeJS.Timeout | undefined
  const late = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => reject(notAnswering()), ANSWER_MS)
  })
  try {
    await Promise.race([next(), late])
  } catch (error) {
    if (toProblem(error).code === 'internal_error') context.var.log('error', 'accept.failed', describeError(error))
    throw error
  } finally {
    clearTimeout(timer)
  }
}
