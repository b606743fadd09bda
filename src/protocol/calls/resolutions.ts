// Outcomes that arrive from outside a turn: from another system, from an operator, from a sign-in.
import { messageOf } from '../../errors'
import { executionNotFound, ThreadError } from '../../record/errors'
import { executionsIn, findExecution, hasStatus, isSettled, setRecordedStatus } from '../../record/executions'
import type { StoredExecution, StoredOutcome } from '../../record/head'
import { toJson } from '../../record/state/savable'
import type { TurnDraft } from '../draft'
import type { Actor } from './approvals'
import { announce, moveExecution } from './ledger'

/** `by` is who says so. */
export type Outcome = ({ result: unknown } | { error: string }) & { by?: Actor }

export type Resolution = Outcome | { retry: true; by?: Actor }

function stored({ items }: TurnDraft, outcome: Outcome): StoredOutcome {
  return 'error' in outcome
    ? { status: 'failed', error: messageOf(outcome.error) }
    : { status: 'completed', result: items.keep(toJson(outcome.result, 'result')) }
}

/** These routes also settle what was recorded through the public store, of which the agent is not told. */
function change(draft: TurnDraft, execution: StoredExecution, next: StoredOutcome | { status: 'pending' }): void {
  if (execution.run) {
    moveExecution(draft, execution, next)
    announce(draft, execution)
  } else {
    if (next.status !== 'pending') Object.assign(execution, { result: undefined, error: undefined }, next)
    setRecordedStatus(draft, execution, next.status)
  }
}

export function operationNotFound(): ThreadError {
  return new ThreadError(
    'operation_not_found',
    'No execution has this operation id. It may have expired or been erased.',
  )
}

export async function completeOperation(
  draft: TurnDraft,
  executionId: string,
  outcome: Outcome,
): Promise<{ changed: boolean; execution: StoredExecution }> {
  const execution = await findExecution(draft, executionId)
  if (!execution || execution.run?.step) throw operationNotFound()
  const { run, status, toolName } = execution
  if (isSettled(status) || (hasStatus(execution, 'inFlight') && execution.early)) return { changed: false, execution }
  if (run?.attempts === 0 || hasStatus(execution, 'awaitingApproval')) {
    throw new ThreadError('execution_not_started', 'The tool has not run yet, so there is nothing to complete.')
  }
  draft.report('audit', { action: 'operation', actor: outcome.by?.actor ?? 'operation', executionId, toolName })
  if (hasStatus(execution, 'inFlight')) {
    // It has overtaken the tool's own return, and takes that return's place.
    execution.early = stored(draft, outcome)
  } else {
    execution.resolvedBy = 'operation'
    change(draft, execution, stored(draft, outcome))
  }
  return { changed: true, execution }
}

export async function resolve(draft: TurnDraft, executionId: string, resolution: Resolution): Promise<StoredExecution> {
  const execution = await findExecution(draft, executionId)
  if (!execution) throw executionNotFound(executionId)
  const { status, toolName } = execution
  const retry = 'retry' in resolution
  if (status !== 'unknown' && (retry || status !== 'waiting')) {
    const allowed = retry ? 'Only an unknown one can run again' : 'Only an unknown or waiting one can be resolved'
    throw new ThreadError('execution_not_resolvable', `This execution is ${status}. ${allowed}.`)
  }
  const { actor = 'operator', user } = resolution.by ?? {}
  execution.resolvedBy = 'operator'
  execution.operator = user
  const again = { status: 'pending', retriedDuring: draft.head.active?.turn } as const
  change(draft, execution, retry ? again : stored(draft, resolution))
  draft.report('audit', {
    action: 'resolution',
    actor,
    executionId,
    toolName,
    resolution: retry ? 'retry' : execution.status,
  })
  return execution
}

export function resumeAfterSignIn(draft: TurnDraft, userId: string, connection: string): number {
  const waiting = executionsIn(draft.head, 'waiting').filter(
    ({ waiting, requestedBy }) =>
      waiting.for === 'signIn' && waiting.connection === connection && requestedBy?.id === userId,
  )
  for (const execution of waiting) change(draft, execution, { status: 'pending' })
  return waiting.length
}
