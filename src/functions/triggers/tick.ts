// The timer that runs each minute. It gets work moving again that a fault of the queue has left lying.
import { recordTime } from '../../engine/telemetry'
import { LATE_MS } from '../../protocol/inputs/inbox'
import { decodeMessage, wakeUpSchema } from '../clients/wake-queue'
import type { Runtime } from '../runtime'
import { runChores } from './chores'
import { revivePoisoned } from './poison'

const budgetMs = 15_000

export async function handle(runtime: Runtime): Promise<void> {
  await runChores(runtime.log, 'tick.failed', budgetMs, {
    engine: (signal) => runtime.engine.tick({ signal }),
    poison: (signal) => revivePoisoned(runtime, signal),
    backlog: () => measureBacklog(runtime),
  })
  // The alert app.silent fires when this line stays away.
  runtime.log('info', 'tick.finished', {})
}

/** The timer has instances of its own, so it sees a worker that has stopped or cannot keep up. */
async function measureBacklog({ storageQueues, log }: Runtime): Promise<void> {
  const now = Date.now()
  const waiting = (await storageQueues?.wakeups.peek()) ?? []
  const dueTimes = waiting.map((text) => wakeUpSchema.safeParse(decodeMessage(text)).data?.at)
  const ageMs = now - Math.min(now, ...dueTimes.filter((at) => typeof at === 'number'))
  recordTime('work.oldest_age', ageMs)
  if (ageMs > LATE_MS) log('warn', 'work.late', { ageSeconds: Math.round(ageMs / 1000) })
}
