// A person's answer to the card that offers them a file.
import { z } from 'zod'
import type { Reply } from '../../../engine/ports'
import { ActivityRefusal, type Activity } from '../activity'
import { pressedCard } from './card-action'
import type { Acknowledgement, Inbound } from './inbound'

const word = z.string().min(1).max(400)
const url = z.string().max(8000)

const consent = z.discriminatedUnion('action', [
  z.object({ action: z.literal('decline') }),
  z.object({
    action: z.literal('accept'),
    context: z.object({ threadId: word, turn: z.int(), id: word, name: word, contentType: word, size: z.int() }),
    uploadInfo: z.object({
      name: word,
      uploadUrl: url,
      contentUrl: url,
      uniqueId: word,
      fileType: z.string().max(200),
    }),
  }),
])

export const isFileConsent = ({ type, name }: Activity): boolean => type === 'invoke' && name === 'fileConsent/invoke'

/** The upload goes through the outbox, so it is made even if this instance dies. A declined card can still be accepted. */
export async function answerFileConsent(inbound: Inbound): Promise<Acknowledgement> {
  const { data } = consent.safeParse(inbound.activity.value)
  if (!data) {
    const needs = '"value.action" and, to accept, the card\'s "value.context" and "value.uploadInfo"'
    throw new ActivityRefusal(400, 'invalid_request', `An answer about a file needs ${needs}.`)
  }
  if (data.action === 'accept') {
    const target = pressedCard(inbound)
    const replies: Reply[] = [{ kind: 'file', ...data.context, upload: data.uploadInfo }]
    if (target) replies.push({ kind: 'activity', activity: { type: 'messageDelete' }, target })
    await inbound.engine.settle(inbound.threadId, { kind: 'upload', uploadId: data.uploadInfo.uploadUrl, replies })
  }
  return { status: 200, body: {} }
}
