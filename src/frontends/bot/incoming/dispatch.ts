import type { Agent } from '../../../agent/agent'
import { withoutCode } from '../../agents-sdk/activities/codes'
import { exchangeToken, withoutTokens } from '../../agents-sdk/activities/tokens'
import { answerClick, clickOf } from '../approvals/approval-click'
import { ActivityRefusal } from '../refusal'
import { answerSignIn } from '../sign-in/sign-in-answer'
import { submissionOf, type Acknowledgement, type Inbound } from './inbound'
import { greet, membershipOf, noteRemoval, refreshAddress } from './membership'
import { messageBody, textOf } from './message-body'
import { acknowledge, ask, runTurn } from './run-turn'

/** Decides what an activity leads to. Whatever it acknowledges has been stored, or needs no storing. */
export async function dispatch(inbound: Inbound, agent: Agent): Promise<Acknowledgement> {
  if (agent.hosted) return dispatchHosted(inbound)
  const { activity } = inbound

  const click = clickOf(activity)
  if (click) return answerClick(inbound, click)
  const signIn = await answerSignIn(inbound)
  if (signIn) return signIn
  if (activity.type === 'invoke') throw unknownInvoke()

  const body = activity.type === 'message' && messageBody(activity)
  if (body) return runTurn(inbound, submissionOf(inbound, 'message', body))

  const membership = membershipOf(inbound)
  if (membership === 'added') return greet(inbound, agent.welcome)
  if (membership === 'removed') await noteRemoval(inbound)
  else if (activity.type === 'conversationUpdate') await refreshAddress(inbound)
  return acknowledge(inbound)
}

/** A hosted bot's own handlers see every type of activity. */
async function dispatchHosted(inbound: Inbound): Promise<Acknowledgement> {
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

const unknownInvoke = (): ActivityRefusal =>
  new ActivityRefusal(501, 'invoke_not_implemented', 'This agent does not handle that invoke.')
