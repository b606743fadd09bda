import type { Agent } from '../../../agent/agent'
import { unknownInvoke } from '../activity'
import { answerClick, clickOf } from '../approvals/approval-click'
import { answerSignIn } from '../sign-in/sign-in-answer'
import { answerCardAction, isCardAction, pressedCard } from './card-action'
import { answerFeedback, isFeedback } from './feedback'
import { answerFileConsent, isFileConsent } from './file-consent'
import { acknowledge, runTurn, submissionOf, type Acknowledgement, type Inbound } from './inbound'
import { greet, membershipOf, noteRemoval, refreshAddress } from './membership'
import { messageBody } from './message-body'

/** Decides what an activity leads to. Whatever it acknowledges has been stored, or needs no storing. */
export async function dispatch(inbound: Inbound, agent: Agent): Promise<Acknowledgement> {
  const { activity } = inbound

  const click = clickOf(activity)
  if (click) return answerClick(inbound, click)
  const signIn = await answerSignIn(inbound)
  if (signIn) return signIn
  if (isFeedback(activity)) return answerFeedback(inbound)
  if (isFileConsent(activity)) return answerFileConsent(inbound)
  if (isCardAction(activity)) return answerCardAction(inbound)
  if (activity.type === 'invoke') throw unknownInvoke()

  const body = activity.type === 'message' && (await messageBody(activity))
  if (body) {
    // `Action.Submit` sends a message that is only a value.
    const replaces = body.text === '' && body.value !== undefined ? pressedCard(inbound) : undefined
    return runTurn(inbound, submissionOf(inbound, 'message', { ...body, replaces }))
  }

  const membership = membershipOf(inbound)
  if (membership === 'added') return greet(inbound, agent.welcome)
  if (membership === 'removed') await noteRemoval(inbound)
  else if (activity.type === 'conversationUpdate') await refreshAddress(inbound)
  return acknowledge(inbound)
}
