// Each place where an approval's card has been sent holds a copy of it. These are the copies, and the edits that keep them true.
import { findCall, hasStatus, namesOf, NEVER, revisionOf } from '../../record/calls'
import { executionView } from '../../record/executions'
import type { ApprovalReply, Call, CardCopy, CopyPurpose, Form } from '../../record/head'
import type { Thread } from '../../record/thread'
import type { TurnDraft } from '../draft'
import { post } from './outbox'

/** The card of a request as it stands now. */
export async function approvalReplyOf(thread: Thread, call: Call): Promise<ApprovalReply> {
  const execution = await executionView(thread, call)
  const { form: isForm, editable, repeatsUnknown, reason, thread: group } = call.approval ?? {}
  const form = isForm && (execution.input as Form)
  const { id: executionId, threadId, toolName, displayName, input, requestedBy, status } = execution
  const { summary, expiresAt = '', approvalsNeeded, approvedBy = [], decision, decidedBy } = execution.approval ?? {}
  const by = decision === 'approved' && approvedBy.length > 0 ? approvedBy : decidedBy && [decidedBy]
  return {
    ...{ kind: 'approval', threadId, executionId, toolName, displayName, input, summary, requestedBy, expiresAt },
    ...(approvalsNeeded && { approvalsNeeded, approvalsGiven: approvedBy.length }),
    ...(repeatsUnknown && { repeatsUnknown }),
    ...(group !== undefined && { isForGroup: true }),
    ...(editable && { fields: await thread.items.load(editable) }),
    ...(execution.edits && { revision: revisionOf(call), changedBy: execution.edits.at(-1)?.by }),
    ...(form && {
      input: null,
      fields: form.fields,
      form: { text: form.text, neverExpires: call.approval?.expiresAt === NEVER },
    }),
    ...(status !== 'awaitingApproval' && {
      outcome: { decision: form && decision === 'approved' ? 'answered' : (decision ?? 'withdrawn'), by, reason },
    }),
  }
}

export function sendCopies(draft: TurnDraft, { id, turn }: Call, purpose: CopyPurpose, destinations: string[]): void {
  for (const destination of destinations) post(draft, turn, [], { kind: 'copy', destination, executionId: id, purpose })
}

/** Nobody has answered in time, so deputies are asked too, or those who were asked are reminded. */
export function followUp(draft: TurnDraft, call: Call<'awaitingApproval'>): void {
  const { approval } = call
  const { approvers = [], listedFor } = approval
  const deputies = approval.followUp?.to
  approval.followUp = undefined
  if (!deputies) return sendCopies(draft, call, 'reminder', approvers)
  approval.deputies = deputies
  approval.listedFor = listedFor && [...new Set([...listedFor, ...deputies])]
  sendCopies(draft, call, 'deputy', deputies)
  draft.report('audit', { action: 'approval.escalate', actor: 'turnkeep', ...namesOf(call) })
}

function editCopy(draft: TurnDraft, { id, turn }: Call, { threadId, ...copy }: CardCopy): void {
  post(draft, turn, [], { kind: 'edit', destination: threadId, executionId: id, ...copy })
}

/** An edit says only which copy. What it shows is read when it is sent, so a late one cannot bring the buttons back. */
export function editCopies(draft: TurnDraft, execution: Call): void {
  for (const copy of execution.approval?.copies ?? []) editCopy(draft, execution, copy)
}

/** Has every copy of the card edited, because its request is ending. */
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
