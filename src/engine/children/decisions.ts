// A caller of the API answers a child's request for approval through the parent's thread.
import { askerOf, isAsked, mayApprove, OPERATOR } from '../../protocol/calls/approval-terms'
import { decideForChild, findAsk } from '../../protocol/children/parent'
import type { TurnDraft } from '../../protocol/draft'
import { ThreadError } from '../../record/errors'
import { findExecution, hasStatus } from '../../record/executions'
import type { Input } from '../../record/head'
import type { Services } from '../services'

/** Undefined if no child asked. The child is read first, so that the caller hears of a refusal. */
export async function decideThroughParent(
  { records }: Services,
  draft: TurnDraft,
  input: Input,
  { executionId, approved }: { executionId: string; approved: boolean },
): Promise<{ changed: boolean } | undefined> {
  const found = findAsk(draft.head, executionId)
  if (!found) return undefined
  if (found.ask.approved !== undefined) return { changed: false }
  const child = await records.read(found.ask.threadId)
  const asked = await findExecution(child, executionId)
  if (!hasStatus(asked, 'awaitingApproval') || asked.approval.expiresAt <= draft.now) return { changed: false }
  const consent = input.user ? { user: input.user } : { user: OPERATOR, byOperator: true as const }
  const mayDeny = !input.user || isAsked(asked.approval, askerOf(child.head, asked), consent)
  if (!(approved ? mayApprove(asked.approval, child.head, asked, consent) : mayDeny)) {
    throw new ThreadError('not_an_approver', 'Someone else was asked to decide this request.')
  }
  decideForChild(draft, input, found.call, found.ask, approved)
  return { changed: true }
}
