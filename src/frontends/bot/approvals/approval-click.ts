import { z } from 'zod'
import { hasCode } from '../../../record/errors'
import type { Conversation } from '../../../record/head'
import { threadIdFor } from '../../../record/names'
import type { ToolExecution } from '../../../record/views'
import { expectsReplies, TEAMS, type Activity } from '../activity'
import type { Acknowledgement, Inbound } from '../incoming/inbound'
import { acknowledge, remark } from '../incoming/run-turn'
import { ActivityRefusal } from '../refusal'
import { ADAPTIVE_CARD, APPROVAL_VERB, decidedCard } from './approval-card'

const ours = z.looseObject({ verb: z.literal(APPROVAL_VERB) })
const execute = z.object({ action: z.object({ data: z.unknown() }) })
const clickSchema = z.object({ threadId: z.string().max(256), executionId: z.string().max(256), approved: z.boolean() })

type Click = z.infer<typeof clickSchema>

/** A press of an approval card's button, as `Action.Execute` or `Action.Submit` sends it. */
export function clickOf({ type, name, value }: Activity): Click | undefined {
  const executed = type === 'invoke' && name === 'adaptiveCard/action'
  const data = executed ? execute.safeParse(value).data?.action.data : type === 'message' && value
  if (!ours.safeParse(data).success) return undefined
  const click = clickSchema.safeParse(data).data
  if (click) return click
  throw new ActivityRefusal(400, 'invalid_request', 'An approval needs "threadId", "executionId" and "approved".')
}

export async function answerClick(inbound: Inbound, click: Click): Promise<Acknowledgement> {
  const { activity, threadId } = inbound
  const { text, execution, changed } = await decide(inbound, click)
  const isOpen = execution?.status === 'awaitingApproval'
  if (activity.type === 'invoke') {
    // Others still have to approve, and in a group they need this card's buttons.
    const body =
      execution && !isOpen
        ? { statusCode: 200, type: ADAPTIVE_CARD, value: decidedCard(execution, text) }
        : { statusCode: 200, type: 'application/vnd.microsoft.activity.message', value: text }
    return { status: 200, body }
  }
  // In the conversation that asked, the agent's own follow-up is the answer.
  const followed = changed && !isOpen && click.threadId === threadId && !expectsReplies(activity)
  return followed ? acknowledge(inbound) : remark(inbound, text)
}

interface Verdict {
  text: string
  changed?: boolean
  execution?: ToolExecution
}

/** A card that is posted to a Teams channel begins a conversation of its own, whose id extends the channel's. */
function threadsOf({ channelId, conversationId }: Conversation): string[] {
  const ids = channelId === TEAMS ? [conversationId, conversationId.replace(/;messageid=.*$/, '')] : [conversationId]
  return ids.map((id) => threadIdFor(channelId, id))
}

async function decide({ engine, user, selfDeclared, conversation }: Inbound, click: Click): Promise<Verdict> {
  const { threadId, executionId, approved } = click
  const notYours = { text: 'This request is not yours to decide.' }
  try {
    if (!user) return notYours
    // A Web Chat client can give itself the id of someone in Teams.
    if (selfDeclared && (await engine.threads.get(threadId))?.channelId !== conversation.channelId) return notYours
    const by = { ...user, memberOf: threadsOf(conversation) }
    const { changed, execution } = await engine.decide(threadId, executionId, approved, by)
    return { text: outcomeOf(execution, changed), changed, execution }
  } catch (error) {
    if (hasCode(error, 'not_an_approver')) return notYours
    const gone = ['execution_not_found', 'thread_not_found', 'thread_erased'].some((code) => hasCode(error, code))
    if (gone) return { text: 'This request no longer exists.' }
    throw error
  }
}

function outcomeOf({ status, approval }: ToolExecution, changed: boolean): string {
  const { decision, decidedBy, approvedBy = [], approvalsNeeded = 1 } = approval ?? {}
  if (status === 'awaitingApproval') {
    const count = `${approvedBy.length} of ${approvalsNeeded}`
    return `${changed ? 'Your approval is recorded' : 'You have already approved'}: ${count}. Nothing runs until the rest are given.`
  }
  if (decision !== 'approved' && decision !== 'denied') return 'This request has expired. Nothing was done.'
  const verdict = changed ? { approved: 'Approved', denied: 'Denied' }[decision] : `Already ${decision}`
  const deciders = decision === 'approved' && approvedBy.length > 0 ? approvedBy : [decidedBy]
  const names = deciders.flatMap((user) => user?.name || [])
  return names.length === deciders.length ? `${verdict} by ${names.join(' and ')}.` : `${verdict}.`
}
