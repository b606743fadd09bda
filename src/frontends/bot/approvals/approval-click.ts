import { z } from 'zod'
import type { Conversation } from '../../../engine/door/door'
import { threadIdFor } from '../../../engine/door/ids'
import type { ApprovalReply } from '../../../engine/ports'
import { hasCode } from '../../../errors'
import { ActivityRefusal, expectsReplies, TEAMS, type Activity } from '../activity'
import { cardAnswer, isCardAction, pressedCard } from '../incoming/card-action'
import { acknowledge, remark, timeLeft, type Acknowledgement, type Inbound } from '../incoming/inbound'
import { holding } from '../outgoing/render'
import { APPROVAL_VERB, approvalCards, outcomeOf } from './approval-card'

const ours = z.looseObject({ verb: z.literal(APPROVAL_VERB) })
const execute = z.object({ action: z.object({ data: z.unknown() }) })
const clickSchema = z.object({ threadId: z.string().max(256), executionId: z.string().max(256), approved: z.boolean() })

type Click = z.infer<typeof clickSchema>

/** A press of an approval card's button, as `Action.Execute` or `Action.Submit` sends it. */
export function clickOf(activity: Activity): Click | undefined {
  const { type, value } = activity
  const data = isCardAction(activity) ? execute.safeParse(value).data?.action.data : type === 'message' && value
  if (!ours.safeParse(data).success) return undefined
  const click = clickSchema.safeParse(data).data
  if (click) return click
  throw new ActivityRefusal(400, 'invalid_request', 'An approval needs "threadId", "executionId" and "approved".')
}

export async function answerClick(inbound: Inbound, click: Click): Promise<Acknowledgement> {
  const { activity, threadId } = inbound
  const { text, request, changed } = await decide(inbound, click)
  const isOpen = request !== undefined && !request.outcome
  if (activity.type === 'invoke') {
    // Others still have to approve, and in a group they need this card's buttons.
    const closed = !isOpen && request
    if (closed && !changed) await closeCard(inbound, closed)
    return cardAnswer((closed && approvalCards(closed, true, text).at(-1)) || text)
  }
  // In the conversation that asked, the agent's own follow-up is the answer.
  const followed = changed && !isOpen && click.threadId === threadId && !expectsReplies(activity)
  return followed ? acknowledge(inbound) : remark(inbound, text)
}

/** A late click shows a copy that kept its buttons, such as one that was sent twice. Best effort. */
async function closeCard(inbound: Inbound, closed: ApprovalReply): Promise<void> {
  const target = pressedCard(inbound)
  const body = holding(approvalCards(closed, true).at(-1) ?? {})
  const signal = AbortSignal.timeout(Math.min(timeLeft(inbound), 2000))
  if (target) await inbound.channel.send(inbound.address, body, { target, signal }).catch(() => undefined)
}

interface Verdict {
  text: string
  changed?: boolean
  request?: ApprovalReply
}

/** A card that is posted to a Teams channel begins a conversation of its own, whose id extends the channel's. */
function threadsOf({ channelId, conversationId }: Conversation): string[] {
  const ids = channelId === TEAMS ? [conversationId, conversationId.replace(/;messageid=.*$/, '')] : [conversationId]
  return ids.map((id) => threadIdFor(channelId, id))
}

async function decide(inbound: Inbound, click: Click): Promise<Verdict> {
  const { engine, user, selfDeclared, conversation } = inbound
  const { threadId, executionId, approved } = click
  const notYours = { text: 'This request is not yours to decide.' }
  try {
    if (!user) return notYours
    // A Web Chat client can give itself the id of someone in Teams.
    if (selfDeclared && (await engine.threads.get(threadId))?.channelId !== conversation.channelId) return notYours
    const by = { ...user, memberOf: threadsOf(conversation) }
    const runForMs = Math.max(0, timeLeft(inbound) - 500)
    const { changed, request } = await engine.settle(threadId, {
      kind: 'approval',
      executionId,
      approved,
      by,
      runForMs,
    })
    return { text: verdictOn(request, changed), changed, request }
  } catch (error) {
    if (hasCode(error, 'not_an_approver')) return notYours
    const gone = ['execution_not_found', 'thread_not_found', 'thread_erased'].some((code) => hasCode(error, code))
    if (gone) return { text: 'This request no longer exists.' }
    throw error
  }
}

function verdictOn({ outcome, approvalsGiven, approvalsNeeded }: ApprovalReply, changed: boolean): string {
  if (outcome) return outcomeOf(outcome, changed ? undefined : 'Already')
  const count = `${approvalsGiven} of ${approvalsNeeded}`
  return `${changed ? 'Your approval is recorded' : 'You have already approved'}: ${count}. Nothing runs until the rest are given.`
}
