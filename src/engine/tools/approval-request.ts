// Asks a tool's own functions who must approve a call, and finds where those people can be reached.
import type { ApprovalContext, ForInput, RunnableTool } from '../../agent/agent'
import { MAX_APPROVERS } from '../../agent/define-agent'
import { durationMs } from '../../agent/duration'
import { impliesApproval } from '../../agent/tools/options'
import { askerOf, idsOf, idsOfConsent, overlap, type ApprovalRequest } from '../../protocol/calls/approvals'
import type { ApprovalTerms, Consent, FormField } from '../../record/head'
import { normalUserId } from '../../record/names'
import { rootIdOf } from '../../record/thread'
import type { User } from '../../record/views'
import * as forPeople from '../../words/for-people'
import { shorten } from '../../words/shorten'
import type { ThreadScope } from '../run/turn-context'
import { isReachable, ownChatOf } from './own-chat'

const DAY_SECONDS = 86_400
const MAX_SUMMARY = 500
/** A longer value would not fit on the card twice. */
const MAX_EDITABLE = 1000

export interface CallToApprove {
  tool: RunnableTool
  /** What the tool would get. */
  value: unknown
  /** What the card shows. */
  input: unknown
  /** What the tool's schema was given, and so what an approver changes. */
  args: unknown
  /** Called only if one of the tool's options is a function. */
  context(): Promise<ApprovalContext>
}

async function optionFor<Value>({ value, context }: CallToApprove, option: ForInput<unknown, Value>): Promise<Value> {
  if (typeof option !== 'function') return option
  return (option as (input: unknown, context: ApprovalContext) => Value)(value, await context())
}

export const tidyIds = (named: readonly string[]): string[] =>
  [...new Set(named.map((id) => normalUserId(id.trim())))].filter((id) => id !== '')

async function peopleIn(call: CallToApprove, option: RunnableTool['approvers']): Promise<string[] | undefined> {
  if (option === undefined) return undefined
  const approvers = tidyIds(await optionFor(call, option))
  if (approvers.length > MAX_APPROVERS) throw new Error(`A tool may name at most ${MAX_APPROVERS} approvers.`)
  return approvers
}

export const deputiesOf = (call: CallToApprove): Promise<string[] | undefined> =>
  peopleIn(call, call.tool.approvalEscalation?.to)

async function editableOf({ tool, args }: CallToApprove): Promise<FormField[] | undefined> {
  if (!tool.approvalEditable?.length) return undefined
  const { fieldsOfSchema } = await import('../../agent/forms/check-values')
  const given = new Map(Object.entries(args as object))
  return (await fieldsOfSchema('"approvalEditable"', tool.inputSchema, tool.approvalEditable))
    .map((field) => ({
      ...field,
      label: field.name,
      value: given.has(field.name) ? given.get(field.name) : field.value,
    }))
    .filter(({ value }) => String(value).length <= MAX_EDITABLE)
}

/** Gives undefined if the tool needs no approval for this call. */
export async function termsOf({ thread }: ThreadScope, call: CallToApprove): Promise<ApprovalTerms | undefined> {
  const { needsApproval = impliesApproval(call.tool), approvalThread, approvalsNeeded = 1, selfApproval } = call.tool
  // Only `false` waives it. A function that gives `undefined` has usually met a case that its author did not think of.
  if ((await optionFor(call, needsApproval)) === false) return undefined
  const terms: ApprovalTerms = { approvers: await peopleIn(call, call.tool.approvers) }
  if (approvalsNeeded !== 1) terms.needed = approvalsNeeded
  if (selfApproval === false) terms.selfApproval = false
  if (approvalThread !== undefined) {
    terms.thread = String((await optionFor(call, approvalThread)) ?? '').trim()
  } else if (!terms.approvers && (terms.needed !== undefined || selfApproval === false)) {
    // The asker is not enough, and nobody else is named: that leaves the others in this conversation.
    terms.thread = rootIdOf(thread)
  }
  return terms
}

/** One chat for each person, less those who are `known`. */
async function chatsOf(scope: ThreadScope, approvers: string[], known: string[]): Promise<string[]> {
  const chats = await Promise.all(approvers.filter((id) => !known.includes(id)).map((id) => ownChatOf(scope, { id })))
  const seen = [...known]
  return chats.flatMap((chat) => {
    const ids = idsOf(chat?.head.chat.conversation?.user)
    if (!chat || overlap(ids, seen)) return []
    seen.push(...ids)
    return chat.id
  })
}

/** The threads that get a card, or why too few people could see one. */
async function destinationsOf(
  scope: ThreadScope,
  { approvers, thread, needed = 1, selfApproval }: ApprovalTerms,
  asker: string[],
  given: Consent[],
): Promise<Pick<ApprovalRequest, 'threadIds' | 'cards'> | { why: string }> {
  const excluded = [...(selfApproval === false ? asker : []), ...given.flatMap(idsOfConsent)]
  const missing = needed - given.length
  const tooFew = { why: selfApproval === false ? forPeople.TOO_FEW_BESIDES_ASKER : forPeople.TOO_FEW_APPROVERS }
  if (thread === undefined) {
    const threadIds = approvers && (await chatsOf(scope, approvers, excluded))
    if (!threadIds) return {}
    const listed = approvers.filter((id) => !excluded.includes(id)).length
    if (listed < missing && selfApproval === false) return tooFew
    // Approvers who have no chat can still answer through `/api/requests`.
    const canAnswer = scope.services.requestsRoute === 'signedIn' ? listed : threadIds.length
    if (canAnswer < missing) return { why: forPeople.approversUnreachable(threadIds.length, missing) }
    return { threadIds, cards: canAnswer - missing + 1 }
  }

  const isOwn = thread === rootIdOf(scope.thread)
  const { head } = isOwn ? scope.thread : /^[\w-]{1,256}$/.test(thread) ? await scope.services.records.read(thread) : {}
  if (!head || (!isOwn && !isReachable(head))) return { why: forPeople.APPROVAL_THREAD_UNREACHABLE }
  const { isGroup, user } = head.chat.conversation ?? {}
  const people = isGroup ? Infinity : Number(user !== undefined && !overlap(idsOf(user), excluded))
  const listed = approvers?.filter((id) => !excluded.includes(id)).length ?? Infinity
  if (Math.min(people, listed) < missing) return tooFew
  return isOwn ? {} : { threadIds: [thread], cards: 1 }
}

export async function requestFor(
  scope: ThreadScope,
  call: CallToApprove,
  {
    terms,
    asker,
    given,
    repeatsUnknown,
  }: Pick<ApprovalRequest, 'terms' | 'given' | 'repeatsUnknown'> & { asker?: User },
): Promise<ApprovalRequest | { unreachable: string }> {
  const { tool } = call
  const askerIds = idsOf(askerOf(scope.thread.head, { requestedBy: asker }))
  const destinations = await destinationsOf(scope, terms, askerIds, given)
  if ('why' in destinations) return { unreachable: destinations.why }
  const summary = shorten(String((await optionFor(call, tool.approvalSummary)) ?? '').trim(), MAX_SUMMARY) || undefined
  const { approvalEscalation, approvalTimeoutSeconds: seconds } = tool
  const afterMs = approvalEscalation ? durationMs(approvalEscalation.after, '"approvalEscalation.after"') : 0
  const timeoutMs = seconds === undefined ? afterMs + DAY_SECONDS * 1000 : seconds * 1000
  const to = (await deputiesOf(call))?.filter((id) => terms.selfApproval !== false || !askerIds.includes(id))
  const life = { editable: await editableOf(call), escalation: to?.length ? { afterMs, to } : undefined }
  return { terms, summary, given, repeatsUnknown, timeoutMs, ...life, ...destinations }
}
