// A sign-in code must not be stored with its activity either. So it is redeemed first, and a stand-in takes its place.
// The messages function loads this file, which must not import the SDK.
import { z } from 'zod'
import { inputKey } from '../../../engine/door/ids'
import type { Activity } from '../../bot/activity'
import type { Inbound } from '../../bot/incoming/inbound'
import { textOf } from '../../bot/incoming/message-body'

/** The SDK takes nothing but six digits for a code. */
export const WITHHELD_CODE = '000000'

const stateCarrier = z.looseObject({ state: z.string().regex(/^\d{6,64}$/) })

/**
 * The activity, without its sign-in code if it holds one: a message's first six-digit number, or an invoke's numeric
 * `state`. Digits that the token service refuses are left as they are.
 */
export async function withoutCode(inbound: Inbound): Promise<Activity> {
  const { activity } = inbound
  // Cards and message extensions repeat their invoke with the code in the same place as `signin/verifyState` has it.
  const value = activity.type === 'invoke' && stateCarrier.safeParse(activity.value).data
  if (value) {
    const isCode = await redeem(inbound, value.state, activity.name === 'signin/verifyState')
    return isCode ? { ...activity, value: { ...value, state: WITHHELD_CODE } } : activity
  }
  const digits = /(?<!\d)(\d{3})[\s-]?(\d{3})(?!\d)/.exec(textOf(activity).normalize('NFKC'))
  if (!digits || !(await redeem(inbound, digits.slice(1).join('')))) return activity
  // Teams repeats a message's text as an HTML attachment.
  const attachments = activity.attachments?.filter(({ contentType }) => contentType !== 'text/html')
  return { ...activity, text: WITHHELD_CODE, attachments }
}

/** Whether these digits finished one of the user's sign-ins, now or on an earlier delivery of the activity. */
async function redeem(inbound: Inbound, code: string, meansCode = false): Promise<boolean> {
  const { activity, user, channel, conversation, threadId } = inbound
  if (!user) return false
  const { channelId } = conversation
  const key = activity.id && inputKey(threadId + activity.type + activity.id)
  const flows = channel.flows(channelId, user.id)
  let redeemed = false
  for (const { connection } of await flows.all()) {
    const getToken = (code?: string): Promise<string | undefined> =>
      channel.tokens.getToken({ channelId, userId: user.id, connectionName: connection }, code)
    if (await getToken()) {
      // Read anew: another delivery may have noted the activity and used its code since the flows were listed.
      const noted = (await channel.flows(channelId, user.id).get(connection))?.codeMessages
      redeemed ||= meansCode || Boolean(key && noted?.includes(key))
      continue
    }
    if (key) await flows.noteCodeMessage(connection, key)
    if ((await getToken(code)) ?? (await getToken())) return true
  }
  return redeemed
}
