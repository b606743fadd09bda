// What each step and wait of a workflow costs. test/tasks/costs.test.ts holds these counts.
import { DAY } from '../../test/engine/world'
import { after, answered, costOfEach, form, measured, signalled, sleep, timed, times } from '../rig/task-costs'
import { round, type Measure } from '../table'

const STEPS = 1000

export const steps: Measure = async function* () {
  const task = await measured(times(STEPS, (flow, n) => flow.step(`step ${n}`, () => ({ n }))))
  const { writes, commits } = await task.during(() => task.pass(600_000))
  yield {
    measure: 'A step',
    figure: `${round(writes / STEPS)} writes, of which ${round(commits / STEPS)} are commits`,
    ...{ target: '≤ 2 writes', met: writes / STEPS <= 2 },
  }

  const waits = {
    'A sleep': [sleep({ days: 1 }), after(DAY)],
    'A wait that an event ends': [timed({ days: 10 }), signalled(10_000)],
    'A form for one person': [form({ days: 1 }), answered],
  }
  for (const [measure, [wait, end]] of Object.entries(waits)) {
    const { writes, commits, messages } = await costOfEach(wait, end)
    yield {
      measure,
      figure: `${round(writes)} writes, of which ${round(commits)} are commits, and ${round(messages)} messages`,
      ...{ target: '≤ 3 writes, 1 message and its spare', met: writes <= 3 && messages <= 2 },
    }
  }

  await task.engine.tasks.signal(task.id, 'end')
  const { reads } = await task.during(() => task.world.pass(0, task.coldInstance()))
  const { status } = await task.engine.tasks.get(task.id)
  if (status !== 'completed') throw new Error(`The task is ${status} after its event.`)
  yield {
    measure: 'Waking a task with 1,000 finished steps, on an instance that has never seen it',
    ...{ figure: `${reads} reads`, target: '≤ 36 reads', met: reads <= 36 },
  }
}
