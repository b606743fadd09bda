// What a person has open in a thread and can still take back: requests, reminders and tasks.
import { findCall, openCall, waitOf } from '../../record/calls'
import { executionNotFound, ThreadError } from '../../record/errors'
import type { Call, Head, Input, StoredReminder } from '../../record/head'
import type { User } from '../../record/views'
import * as forModel from '../../words/for-model'
import type { TurnDraft } from '../draft'
import { auditDecision, settle } from '../waits'
import { askerOf, consentOf, decidedOf, idsOf, isStillOpen, overlap, type Decided, type Decider } from './approvals'

export const PENDING_TOOLS = ['list_pending', 'cancel_pending']

export type Pending = { id: string } & ({ kind: 'request' | 'task'; call: Call } | { kind: 'reminder'; input: Input })

/** In a group, what nobody in particular asked for is not any member's. */
function isOwnedBy(head: Head, requestedBy: User | undefined, user: User | undefined): boolean {
  const owner = askerOf(head, { requestedBy })
  if (!owner) return !user || !head.chat.conversation?.isGroup
  return overlap(idsOf(owner), idsOf(askerOf(head, { requestedBy: user })))
}

const isReminder = (input: Input): input is StoredReminder => 'reminderId' in input

/** What another system has begun cannot be taken back, so an operation is not among these. */
export function pendingOf(head: Head, user: User | undefined): Pending[] {
  const { inbox, ledger } = head
  const calls = ledger.open.flatMap((call): Pending[] => {
    const on = waitOf(call)?.on
    if (!on || on === 'event' || call.kind === 'step' || !isOwnedBy(head, call.requestedBy, user)) return []
    return [{ id: call.id, kind: on === 'thread' ? 'task' : 'request', call }]
  })
  // A reminder that has fallen due can be cancelled until its turn begins.
  const reminders = [...inbox.waiting.filter(isReminder), ...inbox.reminders]
    .filter((input) => isOwnedBy(head, input.user, user))
    .map((input): Pending => ({ id: input.reminderId, kind: 'reminder', input }))
  return [...calls, ...reminders]
}

/** Gives false if this person has no such thing open, as when a decision has got in first. */
export function cancelPending(draft: TurnDraft, id: string, user: User | undefined): boolean {
  const { head } = draft
  if (!pendingOf(head, user).some((one) => one.id === id)) return false
  const call = openCall(head, id)
  if (call?.status === 'awaitingApproval') auditDecision(draft, call, 'withdrawn', user)
  const why = waitOf(call)?.on === 'thread' ? forModel.TASK_WITHDRAWN : forModel.WITHDRAWN_BY_ASKER
  settle(draft, id, { kind: 'withdrawn', why, untold: true })
  head.inbox.waiting = head.inbox.waiting.filter((input) => !isReminder(input) || input.reminderId !== id)
  return true
}

/** A decision and a withdrawal are each one commit, so whichever lands first is the outcome. */
export async function withdrawRequest(draft: TurnDraft, executionId: string, by: Decider): Promise<Decided> {
  const call = await findCall(draft, executionId)
  if (!call?.approval || call.approval.form) throw executionNotFound(executionId)
  const asker = askerOf(draft.head, call)
  const { user, byOperator } = consentOf(by, call.approval)
  // Whoever holds the key is the asker of a turn that has no user.
  if (byOperator ? asker : !overlap(idsOf(user), idsOf(asker))) {
    throw new ThreadError('not_an_approver', 'Only the person who asked can withdraw this request.')
  }
  const changed = isStillOpen(draft, call)
  if (changed) {
    auditDecision(draft, call, 'withdrawn', user)
    settle(draft, call.id, { kind: 'withdrawn', why: forModel.WITHDRAWN_BY_ASKER })
  }
  return decidedOf(draft, call, changed)
}
