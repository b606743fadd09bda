// Outcomes that arrive from outside a turn: from another system, from an operator, from a sign-in.
import type { Outcome } from '../engine/engine-api'
import type { TurnDraft } from '../engine/services'
import { messageOf } from '../errors'
import { executionNotFound, ThreadError } from '../record/errors'
import { findExecution, isSettled } from '../record/executions'
import type { StoredExecution, StoredOutcome } from '../record/head'
import { toJson } from '../record/savable'
import { announce, moveTo, settle } from './ledger'

function stored({ items }: TurnDraft, outcome: Outcome): StoredOutcome {
  return 'error' in outcome
    ? { status: 'failed', error: messageOf(outcome.error) }
    : { status: 'completed', result: items.keep(toJson(outcome.result, 'result')) }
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
  if (isSettled(status) || run?.early) return { changed: false, execution }
  if (run?.attempts === 0) {
    throw new ThreadError('execution_not_started', 'The tool has not run yet, so there is nothing to complete.')
  }
  draft.report('audit', { action: 'operation', executionId, toolName })
  if (run && status === 'inFlight') {
    // It has overtaken the tool's own return, and takes that return's place.
    run.early = stored(draft, outcome)
  } else {
    execution.resolvedBy = 'operation'
    settle(draft, execution, stored(draft, outcome))
    announce(draft, execution)
  }
  return { changed: true, execution }
}

export async function resolve(
  draft: TurnDraft,
  executionId: string,
  resolution: Outcome | { retry: true },
): Promise<StoredExecution> {
  const execution = await findExecution(draft, executionId)
  if (!execution) throw executionNotFound(executionId)
  const { status, toolName } = execution
  const retry = 'retry' in resolution
  if (status !== 'unknown' && (retry || status !== 'waiting')) {
    const allowed = retry ? 'Only an unknown one can run again' : 'Only an unknown or waiting one can be resolved'
    throw new ThreadError('execution_not_resolvable', `This execution is ${status}. ${allowed}.`)
  }
  execution.resolvedBy = 'operator'
  if (retry) {
    moveTo(draft, execution, 'pending')
    if (execution.run) execution.run.retriedDuring = draft.head.active?.turn
  } else settle(draft, execution, stored(draft, resolution))
  draft.report('audit', { action: 'resolution', executionId, toolName, resolution: retry ? 'retry' : execution.status })
  announce(draft, execution)
  return execution
}

export function resumeAfterSignIn(draft: TurnDraft, userId: string, connection: string): number {
  const waiting = draft.head.executions.filter(
    ({ waiting, requestedBy }) => waiting?.connection === connection && requestedBy?.id === userId,
  )
  for (const execution of waiting) {
    moveTo(draft, execution, 'pending')
    announce(draft, execution)
  }
  return waiting.length
}
