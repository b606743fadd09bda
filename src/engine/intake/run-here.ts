// A request's commit that also takes the thread, if that is free, so that no queue stands between it and the work.
import { errorCode } from '../../errors'
import { takeThread, type Budget } from '../../protocol/advance'
import type { TurnChange } from '../../protocol/draft'
import { isLeased, isSuspect } from '../../protocol/lease'
import { readLog } from '../../record/logs/segment-log'
import type { Thread } from '../../record/thread'
import { dueAt } from '../../record/work'
import { LeasedRun } from '../leased-run'
import { commit, type Services } from '../services'
import { ensureWakeUps, sendWakeUp } from '../wake-ups'

/** An instance that did not run the thread's last turn loads what the model needs while its commit is on the way. */
function prepareForModel(services: Services, { head, items }: Thread): void {
  if (!services.agent.hosted) services.loadModel()
  readLog(items, head.history.log).catch(() => undefined)
}

/**
 * Resolves when the commit and a wake-up both stand. The change gives the `ordinal` of the input that it accepted, if
 * any. `working` ends when this request's own run does, and never rejects.
 */
export async function commitAndRun<T extends object>(
  services: Services,
  threadId: string,
  budget: Budget,
  change: TurnChange<T & { ordinal?: number }>,
): Promise<T & { ordinal?: number; thread: Thread; working: Promise<void> }> {
  const { clock, ids, log, leaseMs } = services
  const token = ids.next(12)
  const knownRevision = services.records.cached(threadId)?.head.version.revision
  if (clock.now() < budget.until) services.controls.prepare()

  const { value, thread } = await commit(services, threadId, async (draft) => {
    const { head, now } = draft
    const changed = await change(draft)
    const isFree = now < budget.until && !isLeased(head, now) && !isSuspect(head, now)
    if (!isFree || (changed.ordinal === undefined && (dueAt(head) ?? Infinity) > now)) return { changed }
    if (head.version.revision !== knownRevision && !services.agent.onMessage) prepareForModel(services, draft)
    return { changed, runs: true, first: await takeThread(draft, token, budget) }
  })

  const working = value.runs
    ? new LeasedRun(services, token, budget, thread)
        .work(value.first)
        .catch((error: unknown) => log('error', 'run.interrupted', { threadId, error: errorCode(error) }))
    : Promise.resolve()
  // For a repeated request too: its first delivery may have died between the commit and the wake-up.
  const input = value.changed.ordinal
  if (!value.runs) await ensureWakeUps(services, thread, { known: [], input })
  else if (dueAt(thread.head) !== undefined) {
    budget.wakeUpAt = await sendWakeUp(services, threadId, clock.now() + leaseMs, input)
  }
  return { ...value.changed, thread, working }
}
