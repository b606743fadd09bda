// Who may decide a request, and when enough of them have.
import type { ApprovalTerms, Call, Consent, Head } from '../../record/head'
import { normalUserId } from '../../record/names'
import type { User } from '../../record/views'

export const OPERATOR: User = { id: 'operator' }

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
export function isAsked({ approvers, thread }: ApprovalTerms, asker: User | undefined, consent: Consent): boolean {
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
export function withConsent(given: Consent[], consent: Consent): Consent[] {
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
