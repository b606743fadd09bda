import { TurnkeepError } from '../errors'
import { crashReport, FAULTS, type FaultKind } from './crash-report'
import { Trial, type Point } from './trial'

export interface CrashOptions {
  /** One case, by the name that a failure gave it. */
  only?: string
}

interface Case {
  name: string
  kind: FaultKind
  number: number
  point: Point
}

/** A crash after such a call is the same as one before it. */
const CHANGES_NOTHING = /^(read|list|ask|receive)\b/

function casesOf(points: Point[]): Case[] {
  // Crashes come first, and of those the ones beside the user's own code, because they explain a mistake best.
  const rank = ({ kind, point }: Case): number =>
    (kind === 'lostAnswer' ? 2 : 0) + (point.events?.length || point.service === 'data' ? 0 : 1)
  return points
    .flatMap((point, index) =>
      (Object.keys(FAULTS) as FaultKind[]).map((kind) => ({
        name: `${kind}@${index + 1}`,
        kind,
        number: index + 1,
        point,
      })),
    )
    .filter(({ kind, point }) => kind !== 'crashAfter' || !CHANGES_NOTHING.test(point.what))
    .sort((a, b) => rank(a) - rank(b))
}

/**
 * Runs a scenario as it is, and then again for each call that its agents make to the outside: with a crash before it,
 * a crash after it, and its answer lost. The scenario makes its own `testAgent` and throws if something is wrong.
 */
export async function checkCrashes(scenario: () => unknown, { only }: CrashOptions = {}): Promise<{ cases: number }> {
  const plain = new Trial()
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
    const trial = new Trial({ kind: found.kind, point: number })
    const failed = await trial.run(scenario)
    if (!failed) continue
    if (only === undefined) await assertRepeatable(scenario)
    const report = crashReport({ ...found, error: failed.error, events: await trial.events() })
    throw new TurnkeepError('crash_check_failed', report, { cause: failed.error })
  }
  return { cases: cases.length }
}

async function assertRepeatable(scenario: () => unknown): Promise<void> {
  const failure = await new Trial().run(scenario)
  if (!failure) return
  const problem = 'The scenario passes once, but fails when it runs again, even without a crash.'
  const advice = 'Make its scripted model, and whatever counts effects, anew inside it.'
  throw new TurnkeepError('invalid_test', `${problem} ${advice}`, { cause: failure.error })
}
