// The copies of an approval's card that people have been sent, and the edits that keep them true.
import { findCall, hasStatus } from '../../record/calls'
import type { ApprovalReply, Call, CardCopy } from '../../record/head'
import type { ToolExecution } from '../../record/views'
import type { TurnDraft } from '../draft'
import { post } from './outbox'

/** The card of a request as it stands now. */
export function approvalReplyOf(execution: ToolExecution): ApprovalReply {
  const { id: executionId, threadId, toolName, displayName, input, requestedBy, status } = execution
  const { summary, expiresAt = '', approvalsNeeded, approvedBy = [], decision, decidedBy } = execution.approval ?? {}
  const by = decision === 'approved' && approvedBy.length > 0 ? approvedBy : decidedBy && [decidedBy]
  return {
    ...{ kind: 'approval', threadId, executionId, toolName, displayName, input, summary, requestedBy, expiresAt },
    ...(approvalsNeeded && { approvalsNeeded, approvalsGiven: approvedBy.length }),
    ...(status !== 'awaitingApproval' && { outcome: { decision: decision ?? 'withdrawn', by } }),
  }
}

function editCopy(draft: TurnDraft, { id, turn }: Call, { threadId, ...copy }: CardCopy): void {
  post(draft, turn, [], { kind: 'edit', destination: threadId, executionId: id, ...copy })
}

/** An edit says only which copy. What it shows is read when it is sent, so a late one cannot bring the buttons back. */
export function editCopies(draft: TurnDraft, execution: Call): void {
  for (const copy of execution.approval?.copies ?? []) editCopy(draft, execution, copy)
}

/** For a request that is ending. */
export function closeCopies(draft: TurnDraft, execution: Call): void {
  editCopies(draft, execution)
  delete execution.approval?.copies
}

/** The request may have ended while its card was on the way. */
export async function noteCopy(draft: TurnDraft, executionId: string, copy: CardCopy): Promise<void> {
  const execution = await findCall(draft, executionId)
  if (hasStatus(execution, 'awaitingApproval') && execution.approval.expiresAt === copy.expiresAt) {
    execution.approval.copies = [...(execution.approval.copies ?? []), copy]
  } else if (execution) {
    editCopy(draft, execution, copy)
  }
}
