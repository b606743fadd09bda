import { executionNotFound, ThreadError } from '../record/errors'
import { findExecution, hasStatus } from '../record/executions'
import type { Execution, Head, StoredExecution } from '../record/head'
import { addEvent } from '../record/journal'
import { normalUserId } from '../record/names'
import type { Decision, User } from '../record/views'
import type { TurnDraft } from './draft'
import { announce, isOfActiveTurn, moveExecution } from './ledger'

/** The person who clicked, or whoever holds the key of the `threads` function. */
export type Decider = User | 'operator'

const OPERATOR: User = { id: 'operator' }

function idsOf(user: User | undefined): string[] {
  // Entra writes object ids in lower case, and people often do not.
  return [user?.id, user?.aadObjectId?.toLowerCase()].filter((id) => id !== undefined)
}

export function normalApprover(id: string): string {
  return normalUserId(id.trim())
}

function mayDecide(head: Head, { approval, requestedBy }: StoredExecution, by: Decider, approved: boolean): boolean {
  if (by === 'operator') return !approved || (!approval?.approvers && !requestedBy)
  const deciders = approval?.approvers ?? idsOf(requestedBy ?? head.chat.conversation?.user)
  return idsOf(by).some((id) => deciders.includes(id))
}

export function recordDecision(
  draft: TurnDraft,
  execution: Execution<'awaitingApproval'>,
  decision: Decision,
  user?: User,
): void {
  const { head, now } = draft
  const { id: executionId, toolName } = execution
  Object.assign(execution.approval, { decision, decidedBy: user, decidedAt: now })
  if (head.active && isOfActiveTurn(head, execution)) {
    addEvent(draft, head.active.turn, { type: 'approval', executionId, toolName, decision, user })
  }
  moveExecution(draft, execution, decision === 'approved' ? { status: 'pending' } : { status: 'denied' })
  draft.report('audit', { action: 'approval', executionId, toolName, decision, userId: user?.aadObjectId ?? user?.id })
  announce(draft, execution)
}

/** Only the first decision counts. `changed` is false for any other, and for one that comes too late. */
export async function decide(
  draft: TurnDraft,
  executionId: string,
  approved: boolean,
  by: Decider,
): Promise<{ changed: boolean; execution: StoredExecution }> {
  const execution = await findExecution(draft, executionId)
  if (!execution?.approval) throw executionNotFound(executionId)
  if (!mayDecide(draft.head, execution, by, approved)) {
    throw new ThreadError('not_an_approver', 'Someone else was asked to decide this request.')
  }
  if (!hasStatus(execution, 'awaitingApproval')) return { changed: false, execution }
  const expired = execution.approval.expiresAt <= draft.now
  if (expired) recordDecision(draft, execution, 'expired')
  else recordDecision(draft, execution, approved ? 'approved' : 'denied', by === 'operator' ? OPERATOR : by)
  return { changed: !expired, execution }
}
