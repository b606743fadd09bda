// The queue worker.
import { errorCode } from '../../errors'
import { takeThread, type Budget } from '../../protocol/advance'
import { LATE_MS } from '../../protocol/inbox'
import { noteWakeUp, planWake } from '../../protocol/wake-ups'
import { dueAt } from '../../record/work'
import { LeasedRun } from '../leased-run'
import type { WakeUp } from '../ports'
import { commit, type Services } from '../services'
import { sendWakeUp } from '../wake-ups'

/** After this a worker hands a busy thread to the next, well within the function's timeout. */
const WORKER_MS = 5 * 60_000

export async function wake(services: Services, message: WakeUp): Promise<void> {
  const { clock, records, log } = services
  const { threadId } = message
  const { head } = await records.read(threadId)
  const now = clock.now()
  const plan = planWake(services, head, message, now)
  if (!plan) return
  const waitedMs = now - (head.inbox.waiting[0]?.at ?? now)
  if (waitedMs > LATE_MS) log('warn', 'input.late', { threadId, waitedMs })

  if (plan.covered && !plan.isDue) return
  // The next wake-up is sent before any work, because if this worker dies its own stays hidden for ten minutes.
  const wakeUpAt = plan.covered ? undefined : await sendWakeUp(services, threadId, plan.nextAt)

  // From here on the next wake-up is the retry. If this one came back as well, each failure would double them.
  await work(services, threadId, { until: now + WORKER_MS, inRequest: false, wakeUpAt }, plan.isDue).catch(
    (error: unknown) => log('error', 'run.interrupted', { threadId, error: errorCode(error) }),
  )
}

async function work(services: Services, threadId: string, budget: Budget, wasDue: boolean): Promise<void> {
  const token = services.ids.next(12)
  const { value, thread } = await commit(services, threadId, async (draft) => {
    const due = dueAt(draft.head)
    if (due === undefined) return undefined
    if (budget.wakeUpAt !== undefined) noteWakeUp(draft, budget.wakeUpAt)
    return wasDue && due <= draft.now ? { first: await takeThread(draft, token, budget) } : undefined
  })
  if (value) await new LeasedRun(services, token, budget, thread).work(value.first)
}
