import type { SignInRequest } from '../../../engine/ports'
import type { BotAddress } from '../address'
import type { SignInFlows } from './sign-in-flows'
import type { TokenService } from './token-service'

/** The user's token or, once the flow is stored, the card that asks them to sign in. */
export async function requestSignIn(
  channel: { tokens: TokenService; flows(channelId: string, userId: string): SignInFlows },
  { threadId, address: stored, user, connection }: SignInRequest,
): Promise<{ token: string } | { card: object }> {
  const address = stored as BotAddress
  const owner = { channelId: address.channelId, userId: user.id, connectionName: connection }
  const token = await channel.tokens.getToken(owner)
  if (token) return { token }

  const { signInLink, ...resources } = await channel.tokens.signInResource(owner, address)
  await channel.flows(address.channelId, user.id).join(connection, threadId)
  const content = {
    text: 'Please sign in, so that I can go on.',
    connectionName: connection,
    buttons: [{ type: 'signin', title: 'Sign in', value: signInLink }],
    ...resources,
  }
  const attachments = [{ contentType: 'application/vnd.microsoft.card.oauth', content }]
  // Teams tries single sign-on only for the card's recipient.
  return { card: { type: 'message', recipient: { id: user.id, name: user.name }, attachments } }
}
