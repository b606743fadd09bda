import { AppControls } from '../../src/engine/controls/app-controls'
import { Records } from '../../src/record/commits/records'
import { localRuntime } from '../rig/instance'
import { samplesOf } from '../rig/sampling'
import { round, type Measure, type Row } from '../table'

const idOf = (n: number) => `${String(n).padStart(8, '0')}-0000-4000-8000-000000000000`
const everything = { from: '2000-01-01', to: '2100-01-01' }

/** One day in which each person has a turn on each of two models, and cleanup has added up none of it. */
export const usage: Measure = async function* (stack) {
  const people = samplesOf(100_000, 5000)
  const controls = new AppControls(new Records(localRuntime(stack.settings).threadStorage), undefined)
  async function use(from: number, to: number) {
    for (let n = from; n < to; n++) {
      const turn = { input: { user: { id: idOf(n) } }, startedAt: Date.now() } as never
      for (const model of ['small', 'large'])
        controls.meter.count(turn, model, { inputTokens: n, outputTokens: 1 }, true)
      if (n % 1000 === 999 || n === to - 1) await controls.flush()
    }
  }
  async function timed(measure: string, work: () => Promise<unknown>): Promise<Row> {
    const startedAt = performance.now()
    const { total } = await stack.count(work)
    return { measure, figure: `${round((performance.now() - startedAt) / 1000, 1)} s, ${total} requests` }
  }
  async function checkTurns(expected: number) {
    const [{ turns }] = await controls.usage.report({ ...everything, by: 'day' })
    if (turns !== expected) throw new Error(`The day has ${turns} turns, and should have ${expected}.`)
  }

  await use(0, people)
  yield timed(`Usage of ${people.toLocaleString('en')} people in a day: adding up all of it`, () =>
    controls.usage.cleanUp(400),
  )
  const hour = Math.floor(people / 24)
  await use(0, hour)
  yield timed('– adding one more hour', () => controls.usage.cleanUp(400))
  yield timed('– a report by day', () => checkTurns(2 * (people + hour)))
  yield timed('– the top ten users', () => controls.usage.users({ ...everything, limit: 10 }))
  yield timed('– erasing one person', () => controls.usage.erase([idOf(7)]))
}
