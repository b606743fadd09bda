// What a running turn asks of the controls, and how it tells them its tools' times.
import { timedName } from '../../protocol/advance'
import type { AttemptOutcome } from '../../protocol/calls/outcomes'
import { PausedError } from '../../protocol/hold'
import type { Call } from '../../record/head'
import type { Controls } from '../../threads/controls/controls'
import { retry } from '../retry'
import type { Run } from '../run/run'
import { TIMED_OUT, within } from '../time-limit'

/** No request lasts longer, so a call that does is simply slow. */
const TIMED_MS = 10_000

/** An instance that has never read the controls waits for them. If they do not come, the next worker gets the turn. */
export function currentControls({ services: { clock, controls } }: Run): Promise<Controls> {
  return retry({ clock }, () => controls.current())
}

export async function assertNotPaused(run: Run): Promise<void> {
  if ((await currentControls(run)).paused) throw new PausedError()
}

/** Times a call. One that outlasts its request is reported at once, since the platform may stop this instance. */
export async function timeCall(
  { services, deadline, thread }: Run,
  { toolName, timeoutMs }: Call,
  running: Promise<AttemptOutcome>,
): Promise<void> {
  const { clock, controls } = services
  const name = timedName(thread.head, toolName)
  const startedAt = clock.now()
  const outcome = await within(clock, Math.min(deadline.until - startedAt, TIMED_MS), running)
  const tookMs = outcome === TIMED_OUT ? timeoutMs : clock.now() - startedAt
  // A call that fails quickly says nothing of one that works.
  const worked = outcome !== TIMED_OUT && (outcome.kind === 'returned' || outcome.kind === 'inProgress')
  if (worked || tookMs > (controls.toolTimes.slowest(name) ?? 1000)) controls.toolTimes.note(name, tookMs)
  if (outcome === TIMED_OUT) await controls.flush().catch(() => undefined)
}
