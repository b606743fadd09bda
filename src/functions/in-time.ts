import type { Log } from '../engine/ports'
import { TurnkeepError } from '../errors'
import { HttpProblem, toProblem } from './http'
import { describeError } from './telemetry/log'

/** Channels wait ten seconds. A turn may use this much of them, which leaves time for its hand-over. */
const RUN_MS = 8000
const ANSWER_MS = 9500

const unavailable = (): HttpProblem =>
  new HttpProblem(503, 'storage_unavailable', 'Storage or the queue is not answering. Send the request again.', {
    'retry-after': '5',
  })

/** Gives `accept` its deadline. If it fails unexpectedly or hangs, the answer is 503 and never an acknowledgement. */
export async function inTime<T>(startedAt: number, log: Log, accept: (deadline: number) => Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined
  const late = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => reject(unavailable()), Math.max(1500, startedAt + ANSWER_MS - Date.now()))
  })
  try {
    return await Promise.race([accept(startedAt + RUN_MS), late])
  } catch (error) {
    if (error instanceof HttpProblem || toProblem(error).status !== 500) throw error
    if (error instanceof TurnkeepError && error.code in statuses) {
      throw new HttpProblem(statuses[error.code] ?? 503, error.code, error.message)
    }
    log('error', 'accept.failed', describeError(error))
    throw unavailable()
  } finally {
    clearTimeout(timer)
  }
}

const statuses: Record<string, number> = {
  bot_uninstalled: 409,
  answer_expired: 410,
  sign_in_not_configured: 501,
  turn_still_running: 503,
  type_not_registered: 503,
}
