// Finds where an approval's cards can go, and whether enough people would see one.
import { idsOf, idsOfConsent, overlap, type ApprovalRequest } from '../../protocol/calls/approvals'
import type { ApprovalTerms, Consent } from '../../record/head'
import { rootIdOf } from '../../record/thread'
import * as forPeople from '../../words/for-people'
import type { ThreadScope } from '../run/turn-context'
import { isReachable, ownChatOf } from './own-chat'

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
export async function destinationsOf(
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
