// A call of a sub-agent: it begins the child's thread, and waits for a report from there.
import { takeThread, type Budget } from '../../protocol/advance'
import { decide } from '../../protocol/calls/approvals'
import { CHILD_DUE_MS, type Ending } from '../../protocol/calls/endings'
import { beginChild, dismiss, standingOf } from '../../protocol/children/parent'
import { childIdFor } from '../../record/children'
import { ThreadError } from '../../record/errors'
import { hasStatus, openExecution } from '../../record/executions'
import type { Execution } from '../../record/head'
import { commitAndWake } from '../intake/outside-commit'
import { asOutage } from '../retry'
import type { Run } from '../run'
import { commit } from '../services'
import { isStopped } from '../stopping'
import { currentTraceparent } from '../telemetry'
import type { Effect } from '../tools/attempt'
import { ensureWakeUps, sendWakeUp } from '../wake-ups'

/** A new child runs on this instance, which spares it the queue. */
async function begin(run: Run, call: Execution, childId: string, task: string): Promise<void> {
  const { services } = run
  const { clock, ids, leaseMs } = services
  const token = ids.next(12)
  const until = Math.min(run.budget.until, clock.now() + call.run.timeoutMs)
  const budget: Budget = { until, inRequest: run.budget.inRequest }
  const traceparent = currentTraceparent()
  const { value: begun, thread } = await commit(services, childId, async (draft) => {
    const isNew = beginChild(draft, run.thread, call, task, traceparent)
    return isNew && { first: await takeThread(draft, token, budget) }
  })
  if (!begun || !thread.head.work.lease) return ensureWakeUps(services, thread, { known: [] })
  run.workBeside(thread, token, budget, begun.first)
  budget.wakeUpAt = await sendWakeUp(services, childId, clock.now() + leaseMs)
}

async function passOnDecisions({ services }: Run, call: Execution): Promise<void> {
  for (const { threadId, executionId, approved, by } of call.run.child?.asks ?? []) {
    if (approved === undefined) continue
    await commitAndWake(services, threadId, (draft) => decide(draft, executionId, approved, by ?? 'operator')).catch(
      // The child has gone, or has moved on.
      (error: unknown) => (error instanceof ThreadError ? undefined : Promise.reject(error)),
    )
  }
}

/** The report is committed to this thread, so it is this thread that is watched. */
async function waitForReport(run: Run, call: Execution, childId: string, timeout: AbortSignal): Promise<Ending> {
  const { services, thread } = run
  let plan = call.run
  let stopped = false
  const first = services.records.cached(thread.id)
  try {
    for await (const { head } of services.records.watch(thread.id, AbortSignal.any([timeout, run.signal]), first)) {
      const current = openExecution(head, call.id)
      if (!hasStatus(current, 'inFlight')) break
      plan = current.run
      stopped = head.active?.input.stop !== undefined
      if (current.early || plan.child?.paused || stopped) break
    }
    // The outbox would do this too, but only once the turn's other calls have ended.
    if (stopped || isStopped(run)) await commitAndWake(services, childId, dismiss)
  } catch {
    // The answer then comes as an input.
  }
  return { kind: 'inProgress', result: standingOf(plan), dueInMs: CHILD_DUE_MS }
}

/** The child exists, with a wake-up behind it, before the call's time begins. So the call can always end by waiting. */
export async function callChild(run: Run, call: Execution, { task }: { task: string }): Promise<Effect> {
  const childId = childIdFor(run.thread.id, call.id)
  await asOutage(begin(run, call, childId, task).then(() => passOnDecisions(run, call)))
  return (timeout) => waitForReport(run, call, childId, timeout)
}
