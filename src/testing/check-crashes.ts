import { TurnkeepError } from '../errors'
import { crashReport, FAULTS, type FaultKind } from './crash-report'
import { withRemoteFetch } from './remote'
import { Trial, type Point } from './trial'

export interface CrashOptions {
  /** One case, by the name that a failure gave it. */
  only?: string
  /**
   * After the fault, the model tries each call again that fails or is in doubt. There are also cases in which the answer
   * to a tool's or a step's own `fetch` is lost.
   */
  stubborn?: boolean
}

interface Case {
  name: string
  kind: FaultKind
  number: number
  point: Point
}

/** A crash after such a call is the same as one before it. */
const CHANGES_NOTHING = /^(read|list|ask|receive)\b/

/** A request that no tool or step has made, such as a real model's. */
const isOfEngine = ({ what, running }: Point): boolean => running.length === 0 && /^[A-Z]+ /.test(what)

function casesOf(points: Point[]): Case[] {
  // Faults in the user's own code come first, and then crashes beside it, because they explain a mistake best.
  const rank = ({ kind, point }: Case): number =>
    point.service === 'remote'
      ? -1
      : (kind === 'lostAnswer' ? 2 : 0) + (point.events?.length || point.service === 'data' ? 0 : 1)
  return points
    .flatMap((point, index) =>
      (Object.keys(FAULTS) as FaultKind[]).map((kind) => ({
        name: `${kind}@${index + 1}`,
        kind,
        number: index + 1,
        point,
      })),
    )
    .filter(({ kind, point }) => (kind === 'restart') === (point.service === 'task'))
    .filter(({ kind, point }) => kind !== 'crashAfter' || !CHANGES_NOTHING.test(point.what))
    .filter(({ kind, point }) => point.service !== 'remote' || (kind === 'lostAnswer' && !isOfEngine(point)))
    .sort((a, b) => rank(a) - rank(b))
}

/**
 * Runs a scenario as it is, and then again for each call that its agents make to the outside: with a crash before it,
 * a crash after it, and its answer lost. It also restarts the app at each wait of a task.
 * The scenario makes its own `testAgent` and throws if something is wrong.
 */
export function checkCrashes(scenario: () => unknown, options: CrashOptions = {}): Promise<{ cases: number }> {
  return options.stubborn ? withRemoteFetch(() => check(scenario, options)) : check(scenario, options)
}

async function check(scenario: () => unknown, { only, stubborn = false }: CrashOptions): Promise<{ cases: number }> {
  const plain = new Trial(stubborn)
  const failure = await plain.run(scenario)
  if (failure) throw failure.error
  if (plain.points.length === 0) {
    throw new TurnkeepError(
      'invalid_test',
      'Nothing could crash. Call testAgent() inside the scenario, and await what it does.',
    )
  }
  const cases = casesOf(plain.points).filter(({ name }) => name.toLowerCase() === (only?.trim() ?? name).toLowerCase())
  if (cases.length === 0) {
    const points = `${plain.points.length} points, with names such as "crashBefore@1"`
    throw new TurnkeepError('invalid_test', `This scenario has no case "${only}". It has ${points}.`)
  }

  for (const { number, ...found } of cases) {
    const trial = new Trial(stubborn, { kind: found.kind === 'restart' ? 'crashAfter' : found.kind, point: number })
    const failed = await trial.run(scenario)
    if (!failed) continue
    if (only === undefined) await assertRepeatable(scenario)
    const report = crashReport({ ...found, error: failed.error, events: await trial.events(), trial })
    throw new TurnkeepError('crash_check_failed', report, { cause: failed.error })
  }
  return { cases: cases.length }
}

async function assertRepeatable(scenario: () => unknown): Promise<void> {
  const failure = await new Trial(false).run(scenario)
  if (!failure) return
  const problem = 'The scenario passes once, but fails when it runs again, even without a crash.'
  const advice = 'Make its scripted model, and whatever counts effects, anew inside it.'
  throw new TurnkeepError('invalid_test', `${problem} ${advice}`, { cause: failure.error })
}
