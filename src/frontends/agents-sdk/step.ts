import type { TurnContext as SdkContext } from '@microsoft/agents-hosting'
import type { HostedTurn, StepContext, StepOptions, TurnContext } from '../../agent/agent'
import { scopeOf } from './adapter'
import { turnOver } from './clients/outbox-client'

function hostedTurn(context: SdkContext): HostedTurn {
  const scope = scopeOf(context)
  if (!scope?.open) throw turnOver()
  return scope.turn
}

/**
 * Runs a side effect once, however often the turn runs. `run` must not change state or send to the conversation:
 * when the turn runs again it is skipped, and its stored result is returned.
 */
export function step<T>(
  context: SdkContext,
  name: string,
  run: (context: StepContext) => T | PromiseLike<T>,
  options?: StepOptions,
): Promise<T> {
  const outcome = new Promise<T>((resolve) => resolve(hostedTurn(context).step(name, run, options)))
  // The handler may be awaiting another step when this one fails.
  outcome.catch(() => undefined)
  return outcome
}

/** What Turnkeep knows of the turn. Writes to its `storage` are made at once, so they belong in a step. */
export function turnOf(context: SdkContext): TurnContext {
  const { user, threadId, isGroup, storage, userStorage, now, timeZone, locale } = hostedTurn(context)
  return { user, threadId, isGroup, storage, userStorage, now, timeZone, locale }
}
