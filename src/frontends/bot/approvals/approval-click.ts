import { z } from 'zod'
import type { Conversation, PersonsAnswer } from '../../../engine/door/door'
import { threadIdFor } from '../../../engine/door/ids'
import type { ApprovalReply } from '../../../engine/ports'
import { hasCode } from '../../../errors'
import * as words from '../../../words/requests'
import { ActivityRefusal, expectsReplies, TEAMS, type Activity } from '../activity'
import { cardAnswer, isCardAction, pressedCard } from '../incoming/card-action'
import { acknowledge, remark, timeLeft, type Acknowledgement, type Inbound } from '../incoming/inbound'
import { holding } from '../outgoing/render'
import { APPROVAL_VERB, approvalCards } from './approval-card'
import type { Refused } from './inputs'

const approvalPress = z.looseObject({ verb: z.literal(APPROVAL_VERB) })
const execute = z.object({ action: z.object({ data: z.unknown() }) })
const names = { threadId: z.string().max(256), executionId: z.string().max(256) }
const decision = z.looseObject({
  ...names,
  approved: z.boolean(),
  turnkeep: z.object({ revision: z.int().optional(), reasonId: z.string() }).optional(),
})
/** A form's fields may have any name, so its button keeps its own data apart. */
const submitOrWithdrawPress = z.looseObject({
  turnkeep: z.object({ ...names, action: z.enum(['submit', 'withdraw']) }),
})

type WithoutDecider<Answer> = Answer extends unknown ? Omit<Answer, 'by'> : never
/** `typed` holds the card's inputs. */
type Click = { threadId: string; answer: WithoutDecider<PersonsAnswer>; typed: Record<string, unknown> }

/** A press of a button on a request's card, as `Action.Execute` or `Action.Submit` sends it. */
export function clickOf(activity: Activity): Click | undefined {
  const { type, value } = activity
  const data = isCardAction(activity) ? execute.safeParse(value).data?.action.data : type === 'message' && value
  const pressed = submitOrWithdrawPress.safeParse(data).data
  if (pressed) {
    const { turnkeep, msteams: _, ...typed } = pressed
    const { action, threadId, executionId } = turnkeep
    const answer = action === 'submit' ? ({ kind: 'form', value: typed } as const) : ({ kind: 'withdrawal' } as const)
    return { threadId, answer: { ...answer, executionId }, typed }
  }
  if (!approvalPress.safeParse(data).success) return undefined
  const click = decision.safeParse(data).data
  if (click) {
    const { threadId, executionId, approved, turnkeep, verb: _verb, msteams: _, ...typed } = click
    const { [turnkeep?.reasonId ?? 'reason']: reason, ...input } = typed
    const given = { input, revision: turnkeep?.revision, reason: typeof reason === 'string' ? reason : undefined }
    return { threadId, answer: { kind: 'approval', executionId, approved, ...given }, typed }
  }
  throw new ActivityRefusal(400, 'invalid_request', 'An approval needs "threadId", "executionId" and "approved".')
}

export async function answerClick(inbound: Inbound, click: Click): Promise<Acknowledgement> {
  const { activity, threadId } = inbound
  const { text, request, changed, refused } = await settleClick(inbound, click)
  if (request && refused) {
    const cards = approvalCards(request, activity.type === 'invoke', undefined, refused)
    // A card in the answer to an invoke changes only for the person who pressed.
    return activity.type === 'invoke' ? cardAnswer(cards.at(-1) ?? text) : remark(inbound, holding(cards.at(-1) ?? {}))
  }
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

interface Reaction {
  text: string
  changed?: boolean
  request?: ApprovalReply
  /** The card is shown again, with what was wrong. */
  refused?: Refused
}

/** A card that is posted to a Teams channel begins a conversation of its own, whose id extends the channel's. */
function threadsOf({ channelId, conversationId }: Conversation): string[] {
  const ids = channelId === TEAMS ? [conversationId, conversationId.replace(/;messageid=.*$/, '')] : [conversationId]
  return ids.map((id) => threadIdFor(channelId, id))
}

async function settleClick(inbound: Inbound, click: Click): Promise<Reaction> {
  const { engine, user, selfDeclared, conversation } = inbound
  const { threadId, answer, typed } = click
  const notYours = { text: words.NOT_YOURS[answer.kind] }
  try {
    if (!user) return notYours
    // A Web Chat client can give itself the id of someone in Teams.
    if (selfDeclared && (await engine.threads.get(threadId))?.channelId !== conversation.channelId) return notYours
    const by = answer.kind === 'approval' ? { ...user, memberOf: threadsOf(conversation) } : user
    const runForMs = Math.max(0, timeLeft(inbound) - 500)
    const { changed, request, problems, isStale } = await engine.settle(threadId, { ...answer, by, runForMs })
    if (isStale) return { text: words.STALE, request, refused: { typed: {}, problems: { '': words.STALE } } }
    if (problems) return { text: words.VALUE_REFUSED, request, refused: { typed, problems } }
    return { text: words.afterClick(request, changed), changed, request }
  } catch (error) {
    if (hasCode(error, 'not_an_approver')) return notYours
    const gone = ['execution_not_found', 'thread_not_found', 'thread_erased'].some((code) => hasCode(error, code))
    if (gone) return { text: words.GONE }
    throw error
  }
}
