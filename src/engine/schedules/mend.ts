import { Calendar } from '../../agent/calendar'
import { errorCode } from '../../errors'
import { mendSchedule, needsMending, scheduleThreadId } from '../../protocol/inputs/schedules'
import { dueAt } from '../../record/work'
import type { Services } from '../services'
import { commitAndWake, ensureWakeUps } from '../wake-ups'

async function mend(services: Services, name: string, calendar: Calendar): Promise<void> {
  const threadId = scheduleThreadId(name)
  const thread = await services.records.read(threadId)
  const now = services.clock.now()
  if (needsMending(thread.head, calendar, now)) {
    return commitAndWake(services, threadId, (draft) => mendSchedule(draft, name, calendar))
  }
  // The tick that set it may have died before it sent the wake-up. Its index entries are then still due.
  if ((dueAt(thread.head) ?? Infinity) <= now) await ensureWakeUps(services, thread, { known: [] })
}

/** One read for each schedule, unless something is amiss. */
export async function mendSchedules(services: Services): Promise<void> {
  await Promise.all(
    Object.entries(services.agent.schedules ?? {}).map(([name, schedule]) =>
      mend(services, name, new Calendar(name, schedule)).catch((error: unknown) =>
        services.log('error', 'schedule.failed', { schedule: name, error: errorCode(error) }),
      ),
    ),
  )
}
