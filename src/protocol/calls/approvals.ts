// Who may approve a call, how they are asked, and how their decisions are counted.
import { findCall, hasStatus } from '../../record/calls'
import { executionNotFound, ThreadError } from '../../record/errors'
import { executionView } from '../../record/executions'
import type { ApprovalTerms, Call, Consent, Head } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { normalUserId } from '../../record/names'
import { isoTime } from '../../record/thread'
import type { ToolExecution, User } from '../../record/views'
import { activeTurn, type TurnDraft } from '../draft'
import { editCopies } from '../replies/card-copies'
import { auditDecision, settle } from '../waits'
import { moveCall } from './ledger'

const OPERATOR: User = { id: 'operator' }

/** Entra writes object ids in lower case, and people often do not. */
export function idsOf(user: User | undefined): string[] {
  return [user?.id, user?.aadObjectId?.toLowerCase()].flatMap((id) => (id ? normalUserId(id) : []))
}

export function idsOfConsent({ user, aliases = [] }: Consent): string[] {
  return [...idsOf(user), ...aliases]
}

export const overlap = (ids: string[], others: string[]): boolean => ids.some((id) => others.includes(id))

export function askerOf(head: Head, { requestedBy }: Pick<Call, 'requestedBy'>): User | undefined {
  return requestedBy ?? head.chat.conversation?.user
}

/** Whether this person is among those who are asked. Any of them may deny. */
function isAsked({ approvers, thread }: ApprovalTerms, asker: User | undefined, consent: Consent): boolean {
  if (thread !== undefined && consent.thread !== thread) return false
  if (thread !== undefined && !approvers) return true
  return overlap(idsOfConsent(consent), approvers ?? idsOf(asker))
}

export function mayApprove(
  terms: ApprovalTerms,
  head: Head,
  call: Pick<Call, 'requestedBy'>,
  consent: Consent,
): boolean {
  const { approvers, thread, needed = 1, selfApproval = true } = terms
  // Whoever holds the key is the asker of a turn that has no user, and stands for nobody else.
  if (consent.byOperator) return !call.requestedBy && !approvers && !thread && needed === 1 && selfApproval
  const asker = askerOf(head, call)
  return isAsked(terms, asker, consent) && (selfApproval || !overlap(idsOfConsent(consent), idsOf(asker)))
}

/** A person counts once. Ids that turn out to be theirs are kept, so that a third cannot pass for someone else. */
function withConsent(given: Consent[], consent: Consent): Consent[] {
  const [first, ...same] = given.filter((other) => overlap(idsOfConsent(other), idsOfConsent(consent)))
  if (!first) return [...given, consent]
  const ids = new Set([first, ...same, consent].flatMap(idsOfConsent))
  const aliases = [...ids].filter((id) => !idsOf(first.user).includes(id))
  const merged = aliases.length > 0 ? { ...first, aliases } : first
  return given.filter((other) => !same.includes(other)).map((other) => (other === first ? merged : other))
}

/** Whether a request that was made on the earlier terms could be approved in a way that the later ones refuse. */
export function isStricter(later: ApprovalTerms, earlier: ApprovalTerms): boolean {
  if (later.thread !== earlier.thread || (later.needed ?? 1) > (earlier.needed ?? 1)) return true
  if (later.selfApproval === false && earlier.selfApproval !== false) return true
  if (!later.approvers) return earlier.approvers !== undefined && later.thread === undefined
  return earlier.approvers?.some((id) => !later.approvers?.includes(id)) ?? true
}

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

/** Gives false if the request has expired, or this person had approved already. */
function countDecision(draft: TurnDraft, call: Call<'awaitingApproval'>, approved: boolean, by: Decider): boolean {
  const { id, approval } = call
  const { given: before = [], needed = 1, expiresAt } = approval
  if (expiresAt <= draft.now) {
    settle(draft, id, { kind: 'timeout' })
    return false
  }
  const consent = consentOf(by, approval)
  if (approved) {
    approval.given = withConsent(before, consent)
    if (approval.given.length <= before.length) return false
    if (approval.given.length < needed) {
      auditDecision(draft, call, 'approved', consent.user)
      // A group sees on its card how many approvals are still missing.
      if (approval.thread !== undefined) editCopies(draft, call)
      return true
    }
  }
  const actor = by !== 'operator' && 'operator' in by ? by.operator.actor : undefined
  settle(draft, id, { kind: 'decided', decision: approved ? 'approved' : 'denied', user: consent.user, actor })
  return true
}

function consentOf(by: Decider, { thread }: ApprovalTerms): Consent {
  if (by === 'operator') return { user: OPERATOR, byOperator: true }
  if ('operator' in by) return { user: by.operator.user ?? OPERATOR, byOperator: true }
  const { memberOf = [], ...user } = by
  return thread !== undefined && memberOf.includes(thread) ? { user, thread } : { user }
}

/** Throws unless this person may give this answer. An operator may deny any request. */
export function assertMayDecide(head: Head, call: Call, approved: boolean, by: Decider): void {
  const terms = call.approval ?? {}
  const consent = consentOf(by, terms)
  const mayDeny = consent.byOperator ?? isAsked(terms, askerOf(head, call), consent)
  if (approved ? mayApprove(terms, head, call, consent) : mayDeny) return
  throw new ThreadError('not_an_approver', 'Someone else was asked to decide this request.')
}

/** One denial ends a request. `changed` is false for a person's second approval, and for whatever comes too late. */
export async function decide(
  draft: TurnDraft,
  executionId: string,
  approved: boolean,
  by: Decider,
): Promise<{ changed: boolean; execution: ToolExecution }> {
  const call = await findCall(draft, executionId)
  if (!call?.approval) throw executionNotFound(executionId)
  assertMayDecide(draft.head, call, approved, by)
  const changed = hasStatus(call, 'awaitingApproval') && countDecision(draft, call, approved, by)
  return { changed, execution: await executionView(draft, call) }
}
