// Sees to it that each schedule has a next occurrence, and runs an occurrence as a handler in the schedule's thread.
import { Calendar } from '../../agent/calendar'
import { errorCode, TurnkeepError } from '../../errors'
import { beginOccurrence, mendSchedule, needsMending, scheduleThreadId } from '../../protocol/inputs/schedules'
import type { InputBody } from '../../record/head'
import { dueAt } from '../../record/work'
import { handle } from '../handlers/handler-turn'
import type { Run } from '../run/run'
import type { Services } from '../services'
import { commitAndWake, ensureWakeUps } from '../wake-ups'
import { Sends } from './sends'

export async function runOccurrence(run: Run, body: InputBody): Promise<void> {
  const { agent, dataStorage: storage, log } = run.services
  const { name = '', lastAt = 0 } = run.thread.head.schedule ?? {}
  const { schedules = {} } = agent
  const schedule = Object.hasOwn(schedules, name) ? schedules[name] : undefined
  const at = body.value
  const finish = (): Promise<void> => run.endTurn({ kind: 'silent' })
  if (typeof at !== 'number') return finish()
  if (!schedule && at <= lastAt) throw new TurnkeepError('schedule_removed', 'The schedule was removed while it ran.')

  if (!schedule || !(await run.save((draft) => beginOccurrence(draft, new Calendar(name, schedule), at)))) {
    log('info', 'schedule.changed', { schedule: name })
    return finish()
  }
  const handled = await handle(run, body, async ({ step }, _replies, steps) => {
    const sends = new Sends(run, steps)
    try {
      await schedule.run({ scheduledAt: new Date(at), storage, step, send: (message) => sends.send(message) })
    } finally {
      await sends.ended()
    }
  })
  if (handled) await finish()
}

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
