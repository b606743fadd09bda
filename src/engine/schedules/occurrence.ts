// One turn of a schedule's thread: its `run`, as a handler.
import { Calendar } from '../../agent/calendar'
import { TurnkeepError } from '../../errors'
import { beginOccurrence } from '../../protocol/inputs/schedules'
import { endTurn } from '../../protocol/turns/ending'
import type { InputBody } from '../../record/head'
import { handle } from '../handlers/handler-turn'
import type { Run } from '../run/run'
import { Sends } from './sends'

export async function runOccurrence(run: Run, body: InputBody): Promise<void> {
  const { agent, dataStorage: storage, log } = run.services
  const { name = '', lastAt = 0 } = run.thread.head.schedule ?? {}
  const { schedules = {} } = agent
  const schedule = Object.hasOwn(schedules, name) ? schedules[name] : undefined
  const at = body.value
  const finish = (): Promise<void> => run.proceed((draft) => endTurn(draft, { kind: 'silent' }))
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
