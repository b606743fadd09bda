// A call of a sub-agent begins the child's thread and waits for its report. Thread messages, decisions and sign-ins
// pass between the two threads here.
import type { RunDeadline } from '../../protocol/advance'
import { decide, KEY_HOLDER } from '../../protocol/calls/approvals'
import type { AttemptOutcome } from '../../protocol/calls/outcomes'
import { resumeAfterSignIn } from '../../protocol/calls/resolutions'
import { dismiss, noteOnProgress, takeReport } from '../../protocol/children/parent'
import type { TurnChange } from '../../protocol/draft'
import { takeNewChild } from '../../protocol/taking'
import { takeCancellation } from '../../protocol/tasks/task'
import { openCall } from '../../record/calls'
import { ThreadError } from '../../record/errors'
import type { ChildCall, OutboxEntry } from '../../record/head'
import { childIdFor } from '../../record/names'
import { dismissOrForbid } from '../../threads/erase'
import { asOutage, retry } from '../retry'
import type { Run } from '../run/run'
import { isStopped } from '../run/stopping'
import { commit, type Services } from '../services'
import { resultForCaller } from '../tasks/task-tool'
import { currentTraceparent } from '../telemetry'
import type { Action } from '../tools/attempt'
import { commitAndWake, ensureWakeUps } from '../wake-ups'

/** A new child runs on this instance, which spares it the queue. Harmless when repeated. */
export async function startChild(run: Run, call: ChildCall, task: string): Promise<void> {
  const { services } = run
  const { clock, ids } = services
  const token = ids.next(12)
  const until = Math.min(run.deadline.until, clock.now() + call.timeoutMs)
  const deadline: RunDeadline = { until, inRequest: run.deadline.inRequest }
  const traceparent = currentTraceparent()
  const { value: begun, thread } = await commit(services, childIdFor(run.thread.id, call.id), (draft) =>
    takeNewChild(draft, { parent: run.thread, call, task, traceparent }, token, deadline),
  )
  if (!begun || !thread.head.work.lease) return ensureWakeUps(services, thread, { known: [] })
  await run.workBeside(thread, token, deadline, begun.first)
}

async function passOnDecisions({ services }: Run, call: ChildCall): Promise<void> {
  for (const { threadId, executionId, approved, by } of call.asks ?? []) {
    if (approved === undefined) continue
    await commitAndWake(services, threadId, (draft) => decide(draft, executionId, approved, by ?? KEY_HOLDER)).catch(
      // The child has gone, or has moved on.
      (error: unknown) => (error instanceof ThreadError ? undefined : Promise.reject(error)),
    )
  }
}

/** The report is committed to this thread, so it is this thread that is watched. */
async function waitForReport(run: Run, call: ChildCall, timeout: AbortSignal): Promise<AttemptOutcome> {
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
    if (stopped || isStopped(run)) await commitAndWake(services, childIdFor(thread.id, call.id), dismiss)
  } catch {
    // The answer then comes as an input.
  }
  return { kind: 'childGoesOn', standing: noteOnProgress(latest) }
}

/** The child exists, with a wake-up behind it, before the call's time begins. So the call can always end by waiting. */
export async function callChild(run: Run, call: ChildCall, { task }: { task: string }): Promise<Action> {
  await asOutage(startChild(run, call, task).then(() => passOnDecisions(run, call)))
  return (timeout) => waitForReport(run, call, timeout)
}

type ThreadMessage = OutboxEntry & { kind: 'threadMessage' }

async function changeFor({ thread }: Run, message: ThreadMessage): Promise<TurnChange<void>> {
  if (message.task === 'result') return resultForCaller(thread)
  if (message.task === 'cancel') return takeCancellation
  const { head, items } = thread
  const { parent } = head
  if (!message.report || !parent) return dismissOrForbid
  const [report, cards] = await Promise.all([items.load(message.report), items.load(message.replies)])
  return (draft) => takeReport(draft, parent, report, cards)
}

/** A thread message is never given up. If this throws, the next worker delivers it. */
export async function deliverToThread(run: Run, message: ThreadMessage): Promise<void> {
  const { services } = run
  const change = await changeFor(run, message)
  await asOutage(retry({ clock: services.clock }, () => commitAndWake(services, message.destination, change)))
}

/** Runs what waits for this sign-in, in the thread and in those below it. Gives the number of calls. */
export async function signedIn(
  services: Services,
  threadId: string,
  userId: string,
  connection: string,
): Promise<number> {
  const { own, children } = await commitAndWake(services, threadId, (draft) =>
    resumeAfterSignIn(draft, userId, connection),
  )
  const below = await Promise.all(children.map((childId) => signedIn(services, childId, userId, connection)))
  return below.reduce((sum, count) => sum + count, own)
}
