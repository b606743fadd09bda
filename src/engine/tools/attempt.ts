// One attempt at a side effect, a tool's or a step's, within its timeout.
import { errorCode } from '../../errors'
import { recordEnding, recordLateEnding, type Ending } from '../../protocol/calls/endings'
import { mayHaveRunBefore } from '../../protocol/calls/ledger'
import type { TurnChange } from '../../protocol/draft'
import { isLeased, LeaseLostError } from '../../protocol/lease'
import type { Execution } from '../../record/head'
import { timeCall } from '../controls/in-turn'
import { commitUnasked } from '../intake/outside-commit'
import type { Run } from '../run'
import { isStopped, STOPPED, untilStopped } from '../stopping'
import { inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'

const STOP_REASON = 'The turn was stopped.'

/** It reports its own failure as an ending, and never rejects. */
export type Effect = (signal: AbortSignal) => Promise<Ending>

async function recordLate({ services, thread }: Run, started: Execution, ending: Ending): Promise<void> {
  await commitUnasked(services, thread.id, (draft) => recordLateEnding(draft, started, ending)).catch(
    (error: unknown) => {
      services.log('error', 'result.lost', { threadId: thread.id, executionId: started.id, error: errorCode(error) })
    },
  )
}

/** `started` is in flight, in a commit that has landed. `commit` stores the ending under the lease. */
export async function attempt(
  run: Run,
  started: Execution,
  effect: Effect,
  commit: (change: TurnChange<void>) => Promise<unknown>,
): Promise<void> {
  const { id, toolName } = started
  const { timeoutMs, replay } = started.run
  const wasUnknown = mayHaveRunBefore(started)
  // After a stall the execution may be unknown already, and an operator may have seen that it had no effect.
  if (run.signal.aborted || !isLeased(run.thread.head, run.services.clock.now())) await run.save(() => undefined)
  // A sub-agent has been begun by now, so its call counts as made, and the stop is passed on to it.
  if (isStopped(run) && !started.run.child) {
    return void (await commit((draft) => recordEnding(draft, id, { kind: 'notRun', why: STOP_REASON, wasUnknown })))
  }
  const stop = new AbortController()
  const running = inSpan('tool', { 'turnkeep.tool': toolName, 'turnkeep.execution_id': id }, () => effect(stop.signal))
  if (started.run.untimed) void timeCall(run, started, running)
  // Aborting any other effect would make its outcome unknown, so a stop lets it finish.
  const ended = await within(run.services.clock, timeoutMs, replay === 'safe' ? untilStopped(run, running) : running)
  if (ended === STOPPED) stop.abort(run.signal.reason)
  const ending = ended === STOPPED ? ({ kind: wasUnknown ? 'unknown' : 'threw', error: STOP_REASON } as const) : ended
  const timeout = { kind: 'timedOut', error: `It did not finish within ${timeoutMs / 1000} s.` } as const
  if (ending === TIMED_OUT) stop.abort(new DOMException(timeout.error, 'TimeoutError'))

  try {
    await commit((draft) => recordEnding(draft, id, ending === TIMED_OUT ? timeout : ending))
  } catch (error) {
    const leaseLost = error instanceof LeaseLostError
    if (ending !== TIMED_OUT && (replay !== 'safe' || !leaseLost)) await recordLate(run, started, ending)
    throw error
  } finally {
    // An error after the abort may be the abort's own doing, and says nothing of the effect.
    if ((ended === TIMED_OUT || ended === STOPPED) && (replay !== 'safe' || wasUnknown)) {
      void running.then((late) =>
        ['threw', 'unknown'].includes(late.kind) ? undefined : recordLate(run, started, late),
      )
    }
  }
}
