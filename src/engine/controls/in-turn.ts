// What a running turn asks of the controls, and tells them.
import { timedName } from '../../protocol/advance'
import type { Ending } from '../../protocol/calls/endings'
import { PausedError } from '../../protocol/hold'
import type { Execution } from '../../record/head'
import type { Controls } from '../../threads/controls/controls'
import { retry } from '../retry'
import type { Run } from '../run'
import { TIMED_OUT, within } from '../time-limit'

/** No request lasts longer, so a call that does is simply slow. */
const TIMED_MS = 10_000

/** An instance that has never read them waits for them, and if they do not come, leaves the turn to the next worker. */
export function currentControls({ services: { clock, controls } }: Run): Promise<Controls> {
  return retry({ clock }, () => controls.current())
}

export async function assertNotPaused(run: Run): Promise<void> {
  if ((await currentControls(run)).paused) throw new PausedError()
}

/** One that outlasts its request is made known at once, since the platform may stop this instance before it ends. */
export async function timeCall(
  { services, budget, thread }: Run,
  { toolName, run }: Execution,
  running: Promise<Ending>,
): Promise<void> {
  const { clock, controls } = services
  const name = timedName(thread.head, toolName)
  const startedAt = clock.now()
  const ending = await within(clock, Math.min(budget.until - startedAt, TIMED_MS), running)
  const tookMs = ending === TIMED_OUT ? run.timeoutMs : clock.now() - startedAt
  // A call that fails quickly says nothing of one that works.
  const worked = ending !== TIMED_OUT && (ending.kind === 'returned' || ending.kind === 'inProgress')
  if (worked || tookMs > (controls.toolTimes.slowest(name) ?? 1000)) controls.toolTimes.note(name, tookMs)
  if (ending === TIMED_OUT) await controls.flush().catch(() => undefined)
}
