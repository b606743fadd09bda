// The threads in which `turnkeep doctor --url` tries a deployed app.
import type { Agent } from '../agent/agent'
import type { Conversation, Head } from '../record/head'
import { PROBE_INSTRUCTIONS } from '../words/for-model'

const CHANNEL = 'turnkeep-doctor'

/** It is temporary, so it erases itself if the request that made it dies. */
export const probeConversation = (conversationId: string): Conversation => ({
  channelId: CHANNEL,
  conversationId,
  temporary: true,
})

export const isProbe = ({ chat: { conversation } }: Head): boolean =>
  conversation?.temporary === true && conversation.channelId === CHANNEL

export const usesModel = ({ onMessage, hosted }: Agent): boolean => !onMessage && !hosted

/** The app's model and none of its code, so that no instance runs a tool or a hook for a probe, even in a takeover. */
export function probeAgent(agent: Agent): Agent {
  if (!usesModel(agent)) return { onMessage: (turn) => turn.reply('OK') }
  return { model: agent.model, settings: agent.settings, instructions: PROBE_INSTRUCTIONS }
}
