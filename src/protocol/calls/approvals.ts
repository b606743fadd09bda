// Who may approve a call, how they are asked, and how their decisions are counted.
import { findCall, hasStatus, namesOf, revisionOf } from '../../record/calls'
import { executionNotFound, ThreadError } from '../../record/errors'
import { executionView } from '../../record/executions'
import type { Approval, ApprovalReply, ApprovalTerms, Call, Consent, FormField, Head } from '../../record/head'
import { addEvent } from '../../record/logs/journal'
import { normalUserId } from '../../record/names'
import { isoTime, noteUnlinked, type Thread } from '../../record/thread'
import type { InputEdit, ToolExecution, User } from '../../record/views'
import { shorten } from '../../words/shorten'
import { activeTurn, type TurnDraft } from '../draft'
import { approvalReplyOf, editCopies } from '../replies/card-copies'
import { addCard } from '../turns/cards'
import { auditDecision, settle } from '../waits'
import { moveCall } from './ledger'

const OPERATOR: User = { id: 'operator' }
export const MAX_REASON = 1000

/** Entra writes object ids in lower case, and people often do not. */
export function idsOf(user: User | undefined): string[] {
  return [user?.id, user?.aadObjectId?.toLowerCase()].flatMap((id) => (id ? normalUserId(id) : []))
}

/** The ids of people as an author has written them. */
export const tidyIds = (named: readonly string[]): string[] =>
  [...new Set(named.map((id) => normalUserId(id.trim())))].filter((id) => id !== '')

export function idsOfConsent({ user, aliases = [] }: Consent): string[] {
  return [...idsOf(user), ...aliases]
}

export const overlap = (ids: string[], others: string[]): boolean => ids.some((id) => others.includes(id))

export function askerOf(head: Head, { requestedBy }: Pick<Call, 'requestedBy'>): User | undefined {
  return requestedBy ?? head.chat.conversation?.user
}

/** Whether this person is among those who are asked. Any of them may deny. */
function isAsked(
  { approvers, thread, deputies = [] }: ApprovalTerms,
  asker: User | undefined,
  consent: Consent,
): boolean {
  if (overlap(idsOfConsent(consent), deputies)) return true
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
  const hasPerson = call.requestedBy && !call.requestedBy.isCallingAgent
  if (consent.byOperator) return !hasPerson && !approvers && !thread && needed === 1 && selfApproval
  const asker = askerOf(head, call)
  if (asker?.isCallingAgent && overlap(idsOfConsent(consent), idsOf(asker))) return false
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
export type Decider = (User & { memberOf?: string[] }) | { operator: Actor }

/** Whoever holds the key decides in a turn that has no user. */
export const KEY_HOLDER: Decider = { operator: { actor: OPERATOR.id } }

/** Who acts from outside a turn: their name in the audit, and the person if they signed in. */
export interface Actor {
  actor: string
  user?: User
}

export interface ApprovalRequest extends Pick<Approval, 'summary' | 'cards'> {
  terms: ApprovalTerms
  /** Where the cards go, unless to the thread's own conversation. */
  threadIds?: string[]
  /** Approvals from an earlier request that still count. */
  given: Consent[]
  repeatsUnknown: boolean
  timeoutMs: number
  editable?: FormField[]
  escalation?: { afterMs: number; to: string[] }
}

/** Only the channel can show that someone is a member of a thread, so such a request is not listed. */
function listedFor(head: Head, call: Call, { approvers, thread }: ApprovalTerms): string[] {
  return thread === undefined ? (approvers ?? idsOf(askerOf(head, call) ?? OPERATOR)) : []
}

/** Marks the call as awaiting approval. Its card is sent when the turn ends. */
export async function requestApproval(draft: TurnDraft, call: Call, request: ApprovalRequest): Promise<void> {
  const { terms, summary, threadIds, cards, given, repeatsUnknown, timeoutMs, editable, escalation } = request
  const escalates = escalation && escalation.afterMs < timeoutMs
  const approval: Approval = structuredClone({
    ...terms,
    // Deputies are asked anew, when this request has waited as long.
    deputies: undefined,
    followUp: escalates ? { at: draft.now + escalation.afterMs, to: escalation.to } : undefined,
    listedFor: draft.rules.requestsRoute && listedFor(draft.head, call, terms),
    summary,
    given,
    expiresAt: draft.now + timeoutMs,
    cards,
    repeatsUnknown: repeatsUnknown || undefined,
    editable: editable && draft.items.keep(editable),
  })
  moveCall(draft, call, 'ask', { approval })
  const { turn } = activeTurn(draft)
  addEvent(draft, turn, { type: 'approval', ...namesOf(call), decision: 'requested', user: call.requestedBy })
  addCard(draft, await approvalReplyOf(draft, call), { approvers: threadIds && { threadIds, executionId: call.id } })
}

/** A request whose time is up ends here, even if no worker has come for it yet. */
export function isStillOpen(draft: TurnDraft, call: Call): call is Call<'awaitingApproval'> {
  if (hasStatus(call, 'awaitingApproval') && call.approval.expiresAt <= draft.now) {
    settle(draft, call.id, { kind: 'timeout' })
  }
  return call.status === 'awaitingApproval'
}

/** A call's input as an approver has changed it. The tool's schema has taken it. */
export interface Edit extends Pick<InputEdit, 'changes'> {
  input: unknown
  unparsed?: boolean
  source: object
  inputHash: string
}

function applyEdit(
  draft: TurnDraft,
  call: Call,
  { input, unparsed, source, inputHash, changes }: Edit,
  by: User,
): void {
  const { items, now } = draft
  noteUnlinked(draft)
  Object.assign(call, { input: items.keep(input), source: items.keep(source), unparsed, inputHash })
  call.edits = [...(call.edits ?? []), { edit: items.keep({ by, time: isoTime(now), changes }) }]
  // It is another act now, and must not run under the key of an earlier call that it repeated.
  if (call.kind === 'tool') call.key = undefined
  const fields = changes.map(({ field }) => field)
  draft.report('audit', { action: 'approval.edit', actor: by.aadObjectId ?? by.id, ...namesOf(call), fields })
}

interface Particulars {
  /** The revision of the input that the approver saw. */
  revision?: number
  edit?: Edit
  reason?: string
}

/** Gives false if this person had approved already. */
function countDecision(
  draft: TurnDraft,
  call: Call<'awaitingApproval'>,
  approved: boolean,
  by: Decider,
  { edit, reason = '' }: Particulars,
): boolean {
  const { id, approval } = call
  const { given: before = [], needed = 1 } = approval
  const consent = consentOf(by, approval)
  if (!approved) approval.reason = shorten(reason.trim(), MAX_REASON) || undefined
  else if (edit) {
    applyEdit(draft, call, edit, consent.user)
    // The others approved something else. The gate judges the new input, and asks for whatever approvals that needs.
    approval.given = [consent]
  } else {
    approval.given = withConsent(before, consent)
    if (approval.given.length <= before.length) return false
    if (approval.given.length < needed) {
      auditDecision(draft, call, 'approved', consent.user)
      // A group sees on its card how many approvals are still missing.
      if (approval.thread !== undefined) editCopies(draft, call)
      return true
    }
  }
  const actor = 'operator' in by ? by.operator.actor : undefined
  settle(draft, id, { kind: 'decided', decision: approved ? 'approved' : 'denied', user: consent.user, actor })
  return true
}

export function consentOf(by: Decider, { thread }: ApprovalTerms): Consent {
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

/** `changed` is false for a person's second approval, and for whatever comes too late. */
export interface Decided {
  changed: boolean
  execution: ToolExecution
  /** The request's card as it now stands. */
  request: ApprovalReply
  /** The approval was for an input that has been changed since, so it did not count. */
  isStale?: boolean
}

export async function decidedOf(thread: Thread, call: Call, changed: boolean): Promise<Decided> {
  return { changed, execution: await executionView(thread, call), request: await approvalReplyOf(thread, call) }
}

/** Checks who is deciding, and records the decision. Enough approvals end the request, and so does one denial. */
export async function decide(
  draft: TurnDraft,
  executionId: string,
  approved: boolean,
  by: Decider,
  particulars: Particulars = {},
): Promise<Decided> {
  const call = await findCall(draft, executionId)
  if (!call?.approval) throw executionNotFound(executionId)
  assertMayDecide(draft.head, call, approved, by)
  if (call.approval.form && approved)
    throw new ThreadError('invalid_answer', 'This request is a form. Give its "value".')
  if (!isStillOpen(draft, call)) return decidedOf(draft, call, false)
  if (approved && (particulars.revision ?? 0) !== revisionOf(call))
    return { ...(await decidedOf(draft, call, false)), isStale: true }
  return decidedOf(draft, call, countDecision(draft, call, approved, by, particulars))
}
