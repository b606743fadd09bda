// Asking people to approve a call, and recording what they decide.
import { findCall, hasStatus } from '../../record/calls'
import { executionNotFound, ThreadError } from '../../record/errors'
import type { ApprovalTerms, Call, Consent, Head } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { isoTime } from '../../record/thread'
import type { User } from '../../record/views'
import { activeTurn, type TurnDraft } from '../draft'
import { editCopies } from '../replies/card-copies'
import { auditDecision, settle } from '../waits'
import { askerOf, isAsked, mayApprove, OPERATOR, withConsent } from './approval-terms'
import { moveCall } from './ledger'

/**
 * The person who clicked, or an operator, who may be named. `memberOf` has the threads that the
 * channel shows them to be in, by delivering their click from there.
 */
export type Decider = (User & { memberOf?: string[] }) | 'operator' | { operator: Actor }

/** Who acts from outside a turn: their name in the audit, and the person if they signed in. */
export interface Actor {
  actor: string
  user?: User
}

export interface ApprovalRequest {
  terms: ApprovalTerms
  input: unknown
  summary?: string
  /** Where the cards go, unless to the thread's own conversation. */
  threadIds?: string[]
  /** Approvals from an earlier request that still count. */
  given?: Consent[]
  repeatsUnknown: boolean
  timeoutMs: number
}

export function requestApproval(draft: TurnDraft, call: Call, request: ApprovalRequest): void {
  const active = activeTurn(draft)
  const { id: executionId, toolName, displayName, requestedBy } = call
  const { terms, input, summary, threadIds, given, repeatsUnknown } = request
  const [approvalsNeeded, approvalsGiven] = [terms.needed ?? 1, given?.length ?? 0]
  const cardsNeeded = terms.thread === undefined ? approvalsNeeded - approvalsGiven : 1
  const expiresAt = draft.now + request.timeoutMs
  const cards = threadIds && threadIds.length - cardsNeeded + 1
  const approval = structuredClone({
    ...terms,
    summary,
    given,
    expiresAt,
    cards,
    repeatsUnknown: repeatsUnknown || undefined,
  })
  moveCall(draft, call, 'ask', { approval })
  addEvent(draft, active.turn, { type: 'approval', executionId, toolName, decision: 'requested', user: requestedBy })
  const card = { threadId: draft.id, executionId, toolName, displayName, input, summary, requestedBy, repeatsUnknown }
  const quorum = approvalsNeeded > 1 && { approvalsNeeded, approvalsGiven }
  active.cards.push({
    reply: draft.items.keep({ kind: 'approval', ...card, ...quorum, expiresAt: isoTime(expiresAt) }),
    approvers: threadIds && { threadIds, executionId },
  })
}

/** False if this person had approved already. */
function recordConsent(draft: TurnDraft, call: Call<'awaitingApproval'>, consent: Consent, actor?: string): boolean {
  const { approval } = call
  const { given: before = [], needed = 1 } = approval
  approval.given = withConsent(before, consent)
  if (approval.given.length <= before.length) return false
  if (approval.given.length >= needed) {
    settle(draft, call.id, { kind: 'decided', decision: 'approved', user: consent.user, actor })
  } else {
    auditDecision(draft, call, 'approved', consent.user)
    // A group sees on its card how many approvals are still missing.
    if (approval.thread !== undefined) editCopies(draft, call)
  }
  return true
}

function consentOf(by: Decider, { thread }: ApprovalTerms): Consent {
  if (by === 'operator') return { user: OPERATOR, byOperator: true }
  if ('operator' in by) return { user: by.operator.user ?? OPERATOR, byOperator: true }
  const { memberOf = [], ...user } = by
  return thread !== undefined && memberOf.includes(thread) ? { user, thread } : { user }
}

/** Throws unless this decider may give this answer to the request. */
export function checkedConsent(head: Head, call: Call, terms: ApprovalTerms, approved: boolean, by: Decider): Consent {
  const consent = consentOf(by, terms)
  const mayDeny = consent.byOperator ?? isAsked(terms, askerOf(head, call), consent)
  if (approved ? mayApprove(terms, head, call, consent) : mayDeny) return consent
  throw new ThreadError('not_an_approver', 'Someone else was asked to decide this request.')
}

/** One denial ends a request. `changed` is false for a person's second approval, and for whatever comes too late. */
export async function decide(
  draft: TurnDraft,
  executionId: string,
  approved: boolean,
  by: Decider,
): Promise<{ changed: boolean; execution: Call }> {
  const call = await findCall(draft, executionId)
  if (!call?.approval) throw executionNotFound(executionId)
  const { approval } = call
  const consent = checkedConsent(draft.head, call, approval, approved, by)
  if (!hasStatus(call, 'awaitingApproval')) return { changed: false, execution: call }
  if (approval.expiresAt <= draft.now) {
    settle(draft, call.id, { kind: 'timeout' })
    return { changed: false, execution: call }
  }
  const actor = by !== 'operator' && 'operator' in by ? by.operator.actor : undefined
  if (approved) return { changed: recordConsent(draft, call, consent, actor), execution: call }
  settle(draft, call.id, { kind: 'decided', decision: 'denied', user: consent.user, actor })
  return { changed: true, execution: call }
}
