// One attempt at a side effect, a tool's or a step's, within its timeout.
import { errorCode } from '../../errors'
import { plainObstacle } from '../../protocol/calls/gate'
import { isTriedAgain, recordLateAttempt, type AttemptOutcome } from '../../protocol/calls/outcomes'
import { isLeased, LeaseLostError } from '../../protocol/lease'
import { openCall } from '../../record/calls'
import type { Call } from '../../record/head'
import { jittered } from '../../record/ports'
import { callTimedOut } from '../../words/for-model'
import { OBSTACLES } from '../../words/for-people'
import { timeCall } from '../controls/in-turn'
import type { Run } from '../run/run'
import { isStopped, STOPPED, untilStopped } from '../run/stopping'
import { inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'
import { commitWithGuardWakeUp } from '../wake-ups'

const RETRY_PAUSE_MS = 500
const MAX_PAUSE_MS = 30_000

/** What a call does when it runs. An action reports its own failure as an outcome, and never rejects. */
export type Action = (signal: AbortSignal) => Promise<AttemptOutcome>

async function recordLate({ services, thread }: Run, started: Call, outcome: AttemptOutcome): Promise<void> {
  await commitWithGuardWakeUp(services, thread.id, (draft) => recordLateAttempt(draft, started, outcome)).catch(
    (error: unknown) => {
      services.log('error', 'result.lost', { threadId: thread.id, executionId: started.id, error: errorCode(error) })
    },
  )
}

/** `started` is in flight. Unless it is `readOnly`, the commit that says so has landed. `commit` stores the outcome. */
export async function attempt<T>(
  run: Run,
  started: Call,
  action: Action,
  commit: (outcome: AttemptOutcome) => Promise<T>,
): Promise<T> {
  const { id, toolName, timeoutMs, replay, attempts } = started
  const isChild = started.kind === 'child'
  const { clock, ids } = run.services
  // After a stall the call may be unknown already, and an operator may have seen that it had no effect.
  if (run.signal.aborted || !isLeased(run.thread.head, clock.now())) await run.save(() => undefined)
  // A sub-agent has been begun by now, so its call counts as made, and the stop is passed on to it. A task goes on.
  const stored = openCall(run.thread.head, id)
  const hasBegunTask = stored?.kind === 'tool' && stored.taskId !== undefined
  if (isStopped(run) && !isChild && !hasBegunTask) {
    return commit({ kind: 'notRun', ...plainObstacle(OBSTACLES.turnStopped) })
  }
  const stop = new AbortController()
  const running = inSpan('tool', { 'turnkeep.tool': toolName, 'turnkeep.execution_id': id }, () => action(stop.signal))
  if (started.kind === 'tool' && started.untimed) void timeCall(run, started, running)
  // Aborting a call with an effect of its own would make its outcome unknown, so a stop lets it finish.
  const hasOwnEffect = replay !== 'readOnly' && !isChild
  const ended = await within(clock, timeoutMs, hasOwnEffect ? running : untilStopped(run, running))
  const timeout = callTimedOut(timeoutMs)
  if (ended === STOPPED) stop.abort(run.signal.reason)
  if (ended === TIMED_OUT) stop.abort(new DOMException(timeout, 'TimeoutError'))
  // A sub-agent whose time is up goes on, and its answer comes as an input.
  const overtime: AttemptOutcome = isChild ? { kind: 'childGoesOn' } : { kind: 'lost', error: timeout }
  const outcome: AttemptOutcome =
    ended === STOPPED ? { kind: 'threw', error: OBSTACLES.turnStopped } : ended === TIMED_OUT ? overtime : ended

  try {
    if (isTriedAgain(started, outcome)) {
      await clock.sleep(jittered(ids, Math.min(RETRY_PAUSE_MS * 2 ** (attempts - 1), MAX_PAUSE_MS)), run.signal, {
        backoff: true,
      })
    }
    return await commit(outcome)
  } catch (error) {
    if (ended !== TIMED_OUT && (hasOwnEffect || !(error instanceof LeaseLostError)))
      await recordLate(run, started, outcome)
    throw error
  } finally {
    // An error after the abort may be the abort's own doing, and says nothing of the effect.
    if (ended === TIMED_OUT && hasOwnEffect) {
      void running.then((late) => (['threw', 'lost'].includes(late.kind) ? undefined : recordLate(run, started, late)))
    }
  }
}
