// A call of a sub-agent: it begins the child's thread, and waits for a report from there.
import type { RunDeadline } from '../../protocol/advance'
import { decide } from '../../protocol/calls/approvals'
import type { AttemptOutcome } from '../../protocol/calls/outcomes'
import { dismiss, standingOf } from '../../protocol/children/parent'
import { takeNewChild } from '../../protocol/taking'
import { openCall } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { ChildCall } from '../../record/head'
import { childIdFor } from '../../record/names'
import { asOutage } from '../retry'
import type { Run } from '../run/run'
import { isStopped } from '../run/stopping'
import { commit } from '../services'
import { currentTraceparent } from '../telemetry'
import type { Action } from '../tools/attempt'
import { commitAndWake, ensureWakeUps, sendWakeUp } from '../wake-ups'

/** A new child runs on this instance, which spares it the queue. */
async function begin(run: Run, call: ChildCall, childId: string, task: string): Promise<void> {
  const { services } = run
  const { clock, ids, leaseMs } = services
  const token = ids.next(12)
  const until = Math.min(run.deadline.until, clock.now() + call.timeoutMs)
  const deadline: RunDeadline = { until, inRequest: run.deadline.inRequest }
  const traceparent = currentTraceparent()
  const { value: begun, thread } = await commit(services, childId, (draft) =>
    takeNewChild(draft, { parent: run.thread, call, task, traceparent }, token, deadline),
  )
  if (!begun || !thread.head.work.lease) return ensureWakeUps(services, thread, { known: [] })
  run.workBeside(thread, token, deadline, begun.first)
  deadline.wakeUpAt = await sendWakeUp(services, childId, clock.now() + leaseMs)
}

/** Begins the sub-agent that a workflow delegates to. Harmless when repeated. */
export const beginChildOf = (run: Run, call: ChildCall, task: string): Promise<void> =>
  asOutage(begin(run, call, childIdFor(run.thread.id, call.id), task))

async function passOnDecisions({ services }: Run, call: ChildCall): Promise<void> {
  for (const { threadId, executionId, approved, by } of call.asks ?? []) {
    if (approved === undefined) continue
    await commitAndWake(services, threadId, (draft) => decide(draft, executionId, approved, by ?? 'operator')).catch(
      // The child has gone, or has moved on.
      (error: unknown) => (error instanceof ThreadError ? undefined : Promise.reject(error)),
    )
  }
}

/** The report is committed to this thread, so it is this thread that is watched. */
async function waitForReport(
  run: Run,
  call: ChildCall,
  childId: string,
  timeout: AbortSignal,
): Promise<AttemptOutcome> {
  const { services, thread } = run
  let latest = call
  let stopped = false
  const first = services.records.cached(thread.id)
  try {
    for await (const { head } of services.records.watch(thread.id, AbortSignal.any([timeout, run.signal]), first)) {
      const current = openCall(head, call.id)
      if (current?.kind !== 'child' || current.status !== 'inFlight') break
      latest = current
      stopped = head.active?.input.stop !== undefined
      if (current.early || current.paused || stopped) break
    }
    // The outbox would do this too, but only once the turn's other calls have ended.
    if (stopped || isStopped(run)) await commitAndWake(services, childId, dismiss)
  } catch {
    // The answer then comes as an input.
  }
  return { kind: 'childGoesOn', standing: standingOf(latest) }
}

/** The child exists, with a wake-up behind it, before the call's time begins. So the call can always end by waiting. */
export async function callChild(run: Run, call: ChildCall, { task }: { task: string }): Promise<Action> {
  const childId = childIdFor(run.thread.id, call.id)
  await asOutage(begin(run, call, childId, task).then(() => passOnDecisions(run, call)))
  return (timeout) => waitForReport(run, call, childId, timeout)
}
