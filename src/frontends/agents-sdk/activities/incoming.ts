import type { HostedTurn } from '../../../agent/agent'
import { channelOf, type Activity } from '../../bot/activity'
import { envelopeOf, type BotAddress } from '../../bot/bot-service'
import type { Host } from '../host'
import { API_CHANNEL } from '../state/state-keys'
import { WITHHELD } from './tokens'

/** The activity that the bot's handlers get for a turn. */
export async function activityOf(turn: HostedTurn, host: Host): Promise<Activity> {
  const stored = structuredClone(turn.body.activity) as Activity | undefined
  if (stored) return stored.name === 'tokens/response' ? withToken(stored, host) : stored

  const { text, threadId } = turn
  const address = turn.address as BotAddress | undefined
  if (!address) {
    const parties = { conversation: { id: threadId }, from: { id: threadId }, recipient: { id: 'bot' } }
    // Nothing is ever sent to this service, but the SDK will not continue a conversation that names none.
    const route = { channelId: API_CHANNEL, serviceUrl: API_CHANNEL, deliveryMode: 'expectReplies' }
    return { type: 'message', text, ...route, ...parties }
  }
  // As a message it would pass for something that the user had typed.
  const { channelId, conversation } = envelopeOf(address) as Pick<Activity, 'channelId' | 'conversation'>
  const user = turn.user ?? (await host.app.engine.threads.get(threadId))?.user
  const recipient = address.bot ?? { id: 'bot' }
  const envelope = {
    channelId,
    conversation,
    serviceUrl: address.serviceUrl,
    recipient,
    from: { ...(user ?? recipient) },
  }
  return { type: 'event', name: 'turnkeep/prompt', text, ...envelope }
}

/** Dialogs take the token straight from this event. The token service that sent it still has it. */
async function withToken(activity: Activity, { app }: Host): Promise<Activity> {
  const value = activity.value as { token?: string; connectionName?: string } | undefined
  const userId = activity.from?.id
  if (value?.token !== WITHHELD) return activity
  const { connectionName } = value
  const owner = userId && connectionName && { channelId: channelOf(activity), userId, connectionName }
  return { ...activity, value: { ...value, token: owner ? await app.channel.tokens.getToken(owner) : undefined } }
}
