import { z } from 'zod'
import { hasCode } from '../../../errors'
import { ActivityRefusal, type Activity } from '../activity'
import { timeLeft, type Acknowledgement, type Inbound } from './inbound'

const ours = z.object({ actionName: z.literal('feedback') })
const rating = z.object({
  actionValue: z.object({
    reaction: z
      .string()
      .trim()
      .toLowerCase()
      .pipe(z.enum(['like', 'dislike'])),
    feedback: z.unknown().optional(),
  }),
})
const form = z.object({ feedbackText: z.string().nullish() })

export const isFeedback = ({ type, name, value }: Activity): boolean =>
  type === 'invoke' && name === 'message/submitAction' && ours.safeParse(value).success

/** Teams sends its form as JSON within a string. Any other string is taken for the comment itself. */
function commentIn(feedback: unknown): string | null | undefined {
  if (typeof feedback !== 'string') return form.safeParse(feedback).data?.feedbackText
  try {
    return form.parse(JSON.parse(feedback)).feedbackText
  } catch {
    return feedback
  }
}

export async function answerFeedback(inbound: Inbound): Promise<Acknowledgement> {
  const { activity, engine, threadId, user } = inbound
  const { reaction, feedback } = rating.safeParse(activity.value).data?.actionValue ?? {}
  const messageId = activity.replyToId
  if (!reaction || typeof messageId !== 'string') {
    const needs = '"replyToId", and "like" or "dislike" as "value.actionValue.reaction"'
    throw new ActivityRefusal(400, 'invalid_request', `A rating needs ${needs}.`)
  }
  const text = commentIn(feedback)?.trim() || undefined
  await engine.rate(threadId, messageId, { reaction, text, user }, timeLeft(inbound) / 2).catch((error: unknown) => {
    if (!hasCode(error, 'thread_erased')) throw error
  })
  return { status: 200, body: {} }
}
