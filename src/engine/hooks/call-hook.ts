// Calls a hook that a turn waits for.
import type { AgentState, TurnContext } from '../../agent/agent'
import { TurnkeepError } from '../../errors'
import { activeTurn } from '../../protocol/draft'
import { TurnStoppedError } from '../../protocol/turns/stop'
import { StorageServiceError } from '../../storage/errors'
import type { Run } from '../run/run'
import { orStop } from '../run/stopping'
import { loadState, turnContext, type ThreadScope } from '../run/turn-context'
import { inSpan } from '../telemetry'
import { TIMED_OUT, within } from '../time-limit'

export const HOOK_MS = 60_000

type HookContext = TurnContext & { state: AgentState; abortSignal: AbortSignal }

/**
 * `failure` makes the turn's error of the hook's. As in a handler, a failure of storage is left for the next worker.
 * `place` is the thread that the hook is shown.
 */
export async function callHook<T>(
  run: Run,
  name: string,
  hook: (context: HookContext) => Promise<T>,
  failure: (error: unknown) => TurnkeepError,
  scope: ThreadScope = run,
): Promise<T> {
  const { thread, services } = scope
  const state = await loadState(thread, services.types)
  const stop = new AbortController()
  const context = { ...turnContext(scope, activeTurn(run.thread).input.user), state, abortSignal: stop.signal }
  try {
    const result = await within(
      services.clock,
      HOOK_MS,
      orStop(
        run,
        inSpan(name, {}, () => hook(context)),
      ),
    )
    if (result === TIMED_OUT) throw new TurnkeepError('hook_timeout', `It did not finish within ${HOOK_MS / 1000} s.`)
    return result
  } catch (error) {
    stop.abort(error)
    throw error instanceof StorageServiceError || error instanceof TurnStoppedError ? error : failure(error)
  }
}
