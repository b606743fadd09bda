// Outcomes that arrive from outside a turn: from another system, from an operator, from a sign-in.
import { messageOf } from '../../errors'
import { callsIn, findExecution, hasStatus, isSettled } from '../../record/calls'
import { executionNotFound, ThreadError } from '../../record/errors'
import { executionView, setExternalStatus } from '../../record/executions'
import type { StoredExecution } from '../../record/head'
import { childIdFor } from '../../record/names'
import { toJson } from '../../record/state/savable'
import type { ToolExecution } from '../../record/views'
import type { TurnDraft } from '../draft'
import { queueResultTurn, settle, settleWithResult } from '../waits'
import type { Actor } from './approvals'
import { moveCall } from './ledger'

/** `by` is who says so. */
export type Outcome = ({ result: unknown } | { error: string }) & { by?: Actor }

export type Resolution = (Outcome | { retry: true; by?: Actor }) & { ifUpdatedAt?: number }

/** Operations and operators also settle external executions, of which the agent is not told. */
function giveOutcome(draft: TurnDraft, execution: StoredExecution, outcome: Outcome): void {
  const given = 'error' in outcome ? { error: messageOf(outcome.error) } : { result: toJson(outcome.result, 'result') }
  if (execution.kind !== 'external') return settleWithResult(draft, execution, given)
  execution.error = given.error
  execution.result = 'result' in given ? draft.items.keep(given.result) : undefined
  setExternalStatus(draft, execution, 'error' in given ? 'failed' : 'completed')
}

function retryUnknown(draft: TurnDraft, execution: StoredExecution): void {
  if (execution.kind === 'external') return setExternalStatus(draft, execution, 'pending')
  moveCall(draft, execution, 'runAgain', { retriedDuring: draft.head.active?.turn })
  queueResultTurn(draft, execution)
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
): Promise<{ changed: boolean; execution: ToolExecution }> {
  const execution = await findExecution(draft, executionId)
  if (!execution || execution.kind === 'step') throw operationNotFound()
  const { status, toolName } = execution
  const call = execution.kind === 'external' ? undefined : execution
  if (isSettled(status) || (hasStatus(call, 'inFlight') && call.early))
    return { changed: false, execution: await executionView(draft, execution) }
  if (call?.attempts === 0 || hasStatus(call, 'awaitingApproval')) {
    throw new ThreadError('execution_not_started', 'The tool has not run yet, so there is nothing to complete.')
  }
  draft.report('audit', { action: 'operation', actor: outcome.by?.actor ?? 'operation', executionId, toolName })
  // A call that is in flight takes the outcome only when its tool has returned.
  if (!hasStatus(call, 'inFlight')) execution.resolvedBy = 'operation'
  giveOutcome(draft, execution, outcome)
  return { changed: true, execution: await executionView(draft, execution) }
}

export async function resolve(draft: TurnDraft, executionId: string, resolution: Resolution): Promise<ToolExecution> {
  const execution = await findExecution(draft, executionId)
  if (!execution) throw executionNotFound(executionId)
  const { status, toolName } = execution
  const retry = 'retry' in resolution
  if (status !== 'unknown' && (retry || status !== 'waiting')) {
    const allowed = retry ? 'Only an unknown one can run again' : 'Only an unknown or waiting one can be resolved'
    throw new ThreadError('execution_not_resolvable', `This execution is ${status}. ${allowed}.`)
  }
  if ((resolution.ifUpdatedAt ?? execution.updatedAt) !== execution.updatedAt) {
    throw new ThreadError('concern_changed', 'This execution has changed since it was shown. Nothing was done.')
  }
  const { actor = 'operator', user } = resolution.by ?? {}
  execution.resolvedBy = 'operator'
  execution.operator = user
  if (retry) retryUnknown(draft, execution)
  else giveOutcome(draft, execution, resolution)
  const resolved = retry ? 'retry' : execution.status
  draft.report('audit', { action: 'resolution', actor, executionId, toolName, resolution: resolved })
  return executionView(draft, execution)
}

/** Gives how many calls it has resumed, and the threads of the sub-agents, which may wait for the same sign-in. */
export function resumeAfterSignIn(
  draft: TurnDraft,
  userId: string,
  connection: string,
): { own: number; children: string[] } {
  const waiting = callsIn(draft.head, 'waiting').filter(
    ({ waiting, requestedBy }) =>
      waiting.on === 'signIn' && waiting.connection === connection && requestedBy?.id === userId,
  )
  for (const { id } of waiting) settle(draft, id, { kind: 'signedIn' })
  const children = draft.head.ledger.open.filter(({ kind }) => kind === 'child')
  return { own: waiting.length, children: children.map(({ id }) => childIdFor(draft.id, id)) }
}
