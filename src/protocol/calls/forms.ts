// A form is a step that waits for a person, as an approval does, and on the same cards.
import { findCall } from '../../record/calls'
import { executionNotFound, ThreadError } from '../../record/errors'
import type { Approval, Call } from '../../record/head'
import { keepState } from '../../record/state/checkpoints'
import type { Thread } from '../../record/thread'
import type { User } from '../../record/views'
import type { TurnDraft } from '../draft'
import { sendCopies } from '../replies/card-copies'
import { fireTimers, settle } from '../waits'
import { assertMayDecide, consentOf, decidedOf, isStillOpen, type Decided, type Decider } from './approvals'
import { moveCall } from './ledger'
import type { AttemptOutcome } from './outcomes'

interface FormTerms {
  of: string[]
  expiresAt: number
  remindAt?: number
}

/** The step's input is the form. */
export function askForm(draft: TurnDraft, step: Call, { of, expiresAt, remindAt }: FormTerms): void {
  const isListed = draft.rules.requestsRoute !== undefined
  const approval: Approval = {
    ...{ form: true, approvers: [...of], expiresAt },
    followUp: remindAt !== undefined && remindAt < expiresAt ? { at: remindAt } : undefined,
    // Someone who has no chat can still answer through the route.
    ...(isListed ? { listedFor: [...of] } : { cards: of.length }),
  }
  moveCall(draft, step, 'ask', { approval })
  sendCopies(draft, step, 'form', of)
}

/** Gives the form's step and the person, or throws unless this person was asked. */
export async function formFor(thread: Thread, executionId: string, by: Decider): Promise<{ step: Call; user: User }> {
  const call = await findCall(thread, executionId)
  if (!call?.approval) throw executionNotFound(executionId)
  if (!call.approval.form) throw new ThreadError('invalid_answer', 'This request is an approval, and not a form.')
  assertMayDecide(thread.head, call, true, by)
  return { step: call, user: consentOf(by, call.approval).user }
}

export type Returned = Extract<AttemptOutcome, { kind: 'returned' }>

/** Only the first answer counts. It has been checked, and is what the workflow will get. */
export async function answerForm(
  draft: TurnDraft,
  executionId: string,
  by: Decider,
  { result, typed }: Returned,
): Promise<Decided> {
  const { step: call, user } = await formFor(draft, executionId, by)
  // The form may be in a race with a wait whose time is up, although no worker has come yet.
  fireTimers(draft)
  const changed = isStillOpen(draft, call)
  if (changed) {
    const answer = { result: draft.items.keep(result), typed: typed && keepState(draft, typed) }
    settle(draft, call.id, { kind: 'answered', user, answer })
  }
  return decidedOf(draft, call, changed)
}
