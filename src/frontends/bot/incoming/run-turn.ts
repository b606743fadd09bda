import type { Answer, Submission } from '../../../engine/engine-api'
import { expectsReplies } from '../activity'
import { envelopeOf } from '../address'
import { renderReply } from '../outgoing/render'
import { timeLeft, type Acknowledgement, type Inbound } from './inbound'

/** Hands an input to the thread. Its replies go to the connector, or into the answer if the sender expects them. */
export async function runTurn(inbound: Inbound, submission: Submission): Promise<Acknowledgement> {
  if (expectsReplies(inbound.activity)) return acknowledge(inbound, repliesOf(inbound, await ask(inbound, submission)))
  await inbound.engine.submit(submission, { runForMs: timeLeft(inbound) })
  return acknowledge(inbound)
}

export const ask = (inbound: Inbound, submission: Submission): Promise<Answer> =>
  inbound.engine.ask(submission, { withinMs: timeLeft(inbound) })

const repliesOf = ({ address }: Inbound, { replies }: Answer): object[] =>
  replies.flatMap((reply) => renderReply(reply, address)).map(({ body, id }) => ({ id, ...body }))

export function acknowledge({ activity, address }: Inbound, replies: object[] = []): Acknowledgement {
  if (!expectsReplies(activity)) return { status: 200 }
  const envelope = { ...envelopeOf({ ...address, replyToId: activity.id }), recipient: activity.from }
  return { status: 200, body: { activities: replies.map((reply) => ({ ...envelope, ...reply })) } }
}

/** Answers an activity that makes no turn. The remark is not stored, so it may be lost: nothing must depend on it. */
export async function remark(inbound: Inbound, text: string): Promise<Acknowledgement> {
  const { activity, address, channel, reachable } = inbound
  const message = { type: 'message', textFormat: 'plain', text }
  if (reachable && !expectsReplies(activity)) {
    await channel.send(address, message, { signal: AbortSignal.timeout(timeLeft(inbound)) }).catch(() => undefined)
  }
  return acknowledge(inbound, [message])
}
