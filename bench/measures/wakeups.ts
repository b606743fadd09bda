import { withApps } from '../rig/apps'
import { queueDrained } from '../rig/instance'
import { repeat, samplesOf } from '../rig/sampling'
import { round, type Measure } from '../table'

const TURNS = samplesOf(12, 6)
const LEASE_SECONDS = 15

/** What plain turns leave for the worker to do, on a real host and until its queue is empty. */
export const wakeups: Measure = (stack) =>
  withApps(
    stack,
    ['turnkeep'],
    async (app) => {
      const chat = stack.chat()
      await app.say(chat)
      await queueDrained(stack)

      let [reads, executions] = [0, 0]
      const dueAt = Date.now() + LEASE_SECONDS * 1000
      stack.storage.onRequest = ({ kind, url }) => (reads += Number(kind === 'read' && /heads|items/.test(url)))
      // The host deletes a message after its execution. One that is deleted before any is due has had none.
      stack.queue.onRequest = ({ kind }) => (executions += Number(kind === 'delete' && Date.now() >= dueAt))
      await repeat(TURNS, () => app.say(chat))
      if (Date.now() >= dueAt) throw new Error('The turns took longer than a lease.')
      await queueDrained(stack)
      return [
        {
          measure: 'Worker executions and reads that a plain turn causes',
          figure: `${round(executions / TURNS)} and ${round(reads / TURNS)}`,
          ...{ target: '0 and 0', met: executions + reads === 0 },
        },
      ]
    },
    { TURN_LEASE_SECONDS: String(LEASE_SECONDS) },
  )
