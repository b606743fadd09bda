// The messages function loads this file and its neighbours, which must not import the SDK.
import { ActivityRefusal, unknownInvoke } from '../../bot/activity'
import { ask, runTurn, submissionOf, type Acknowledgement, type Inbound } from '../../bot/incoming/inbound'
import { membershipOf, noteRemoval } from '../../bot/incoming/membership'
import { textOf } from '../../bot/incoming/message-body'
import { withoutCode } from './codes'
import { exchangeToken, withoutTokens } from './tokens'

/** A hosted bot's own handlers see every type of activity. */
export async function dispatch(inbound: Inbound): Promise<Acknowledgement> {
  const { inputId, refusal } = await exchangeToken(inbound)
  if (refusal) return refusal
  const activity = await withoutCode(inbound)
  const sendsReplies = (activity.type === 'invoke' && inbound.reachable) || undefined
  const body = { text: textOf(activity), activity: withoutTokens(activity), sendsReplies }
  const submission = submissionOf(inbound, activity.type === 'message' ? 'message' : 'activity', body)
  submission.id = inputId ?? submission.id

  if (activity.type === 'invoke') {
    const { result, error } = await ask(inbound, submission)
    if (error) throw new ActivityRefusal(500, 'turn_failed', `The turn failed. Reference: ${error.reference}`)
    if (!result) throw unknownInvoke()
    return result as Acknowledgement
  }
  const acknowledgement = await runTurn(inbound, submission)
  if (membershipOf(inbound) === 'removed') await noteRemoval(inbound)
  return acknowledgement
}
