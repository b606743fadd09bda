// The queue worker.
import { errorCode } from '../../errors'
import type { Budget } from '../../protocol/advance'
import { LATE_MS } from '../../protocol/inbox'
import { isCovered, noteWakeUp, sendWakeUp } from '../../protocol/wake-ups'
import { dueAt } from '../../record/work'
import type { WakeUp } from '../ports'
import { Run, takeThread } from '../run'
import { commit, type Services } from '../services'

/** After this a worker hands a busy thread to the next, well within the function's timeout. */
const WORKER_MS = 5 * 60_000

export async function wake(services: Services, { threadId, at = 0, input }: WakeUp): Promise<void> {
  const { clock, leaseMs, records, log } = services
  const { head } = await records.read(threadId)
  const due = dueAt(head)
  if (due === undefined) return
  // The thread has rested since this input, and what it is busy with now brought a wake-up of its own.
  if (input !== undefined && input < (head.busySince ?? 0)) return

  const now = clock.now()
  const waitedMs = now - (head.inbox[0]?.at ?? now)
  if (waitedMs > LATE_MS) log('warn', 'input.late', { threadId, waitedMs })

  // The next wake-up is sent before any work, because if this worker dies its own stays hidden for ten minutes.
  // Times only rise along a chain, so whatever the clocks say, no wake-up counts on one that counted on it.
  const nextAt = Math.max(due > now ? due : now + leaseMs, at + 1)
  const covered = isCovered(services, head.wakeUps ?? [], nextAt, Math.max(now, at))
  if (covered && due > now) return
  const wakeUpAt = covered ? undefined : await sendWakeUp(services, threadId, nextAt)

  // From here on the next wake-up is the retry. If this one came back as well, each failure would double them.
  await work(services, threadId, { until: now + WORKER_MS, inRequest: false, wakeUpAt }, due <= now).catch(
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
  if (value) await new Run(services, token, budget, thread).work(value.first)
}
