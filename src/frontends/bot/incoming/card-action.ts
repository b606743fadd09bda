// A press of a button on one of the agent's own cards.
import { z } from 'zod'
import { cardIn } from '../../../agent/activities'
import type { Content } from '../../../engine/door/door'
import type { Reply } from '../../../engine/ports'
import { ActivityRefusal, TEAMS, type Activity } from '../activity'
import { ADAPTIVE_CARD } from '../approvals/approval-card'
import { ask, submissionOf, timeLeft, type Acknowledgement, type Inbound } from './inbound'

const execute = z.object({
  action: z.object({ verb: z.string().max(1024).nullish(), data: z.unknown().optional() }),
  trigger: z.string().nullish(),
})

export const isCardAction = ({ type, name }: Activity): boolean => type === 'invoke' && name === 'adaptiveCard/action'

/** How an `Action.Execute` is answered: with the card that takes its place, or with a line that Teams shows on it. */
export function cardAnswer(value: object | string): Acknowledgement {
  const type = typeof value === 'string' ? 'application/vnd.microsoft.activity.message' : ADAPTIVE_CARD
  return { status: 200, body: { statusCode: 200, type, value } }
}

/** The message whose card was pressed, where the channel can edit it. */
export function pressedCard({ activity: { replyToId }, address }: Inbound): string | undefined {
  return address.channelId === TEAMS &&
    !address.copilot &&
    typeof replyToId === 'string' &&
    /^[\w:=-]{1,200}$/.test(replyToId)
    ? replyToId
    : undefined
}

/** A card in the invoke's answer changes only for the person who pressed. The outbox edits it for all, however late. */
async function press(inbound: Inbound, body: Content): Promise<Reply[]> {
  const { engine } = inbound
  const submission = submissionOf(inbound, 'message', { ...body, replaces: pressedCard(inbound), meta: 'card' })
  const receipt = await engine.submit(submission, { runForMs: Math.max(0, timeLeft(inbound) - 500) })
  return (await engine.read(receipt))?.replies ?? []
}

export async function answerCardAction(inbound: Inbound): Promise<Acknowledgement> {
  const { action, trigger } = execute.safeParse(inbound.activity.value).data ?? {}
  if (!action) throw new ActivityRefusal(400, 'invalid_request', 'A card\'s invoke needs "value.action".')
  const body = { text: '', value: action.data ?? {}, verb: action.verb || undefined }
  // A card that refreshes itself does so for one reader, and an edit would make it refresh again.
  const isPrivate = trigger === 'automatic' || !inbound.reachable
  const replies = isPrivate
    ? (await ask(inbound, submissionOf(inbound, 'message', body))).replies
    : await press(inbound, body)
  return cardAnswer(replies.map(cardIn).find(Boolean) ?? 'Received.')
}
