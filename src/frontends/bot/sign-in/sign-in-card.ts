import type { SignInAnswer, SignInRequest } from '../../../engine/ports'
import { TurnkeepError } from '../../../errors'
import * as words from '../../../words/requests'
import { TEAMS } from '../activity'
import type { BotAddress } from '../bot-service'
import type { SignInFlows } from './sign-in-flows'
import type { TokenService } from './token-service'

export interface SignInParts {
  readonly tokens: TokenService
  /** Each call starts with an empty cache. */
  flows(channelId: string, userId: string): SignInFlows
}

/** The user's token or, once the flow is stored, the card that asks them to sign in. */
export async function requestSignIn(parts: SignInParts, request: SignInRequest): Promise<SignInAnswer> {
  const { threadId, user, connection } = request
  const { channelId } = request.address as BotAddress
  const owner = { channelId, userId: user.id, connectionName: connection }
  const token = await parts.tokens.getToken(owner)
  if (token) return { token }

  // Teams signs nobody in from a group or a channel.
  const own = channelId === TEAMS && request.ownChat ? ((await request.ownChat()) ?? noOwnChat()) : undefined
  const { signInLink, ...resources } = await parts.tokens.signInResource(owner, (own ?? request).address as BotAddress)
  const flows = parts.flows(channelId, user.id)
  // A code is typed where the card is.
  for (const id of own ? [threadId, own.threadId] : [threadId]) await flows.join(connection, id)
  const content = {
    text: own ? words.SIGN_IN_FOR_GROUP : words.SIGN_IN,
    connectionName: connection,
    buttons: [{ type: 'signin', title: words.BUTTONS.signIn, value: signInLink }],
    ...resources,
  }
  const attachments = [{ contentType: 'application/vnd.microsoft.card.oauth', content }]
  // Teams tries single sign-on only for the card's recipient.
  return { card: { type: 'message', recipient: { id: user.id, name: user.name }, attachments }, sentTo: own?.threadId }
}

function noOwnChat(): never {
  const message = 'The user must sign in, in a chat of their own with this bot. Ask them to open one, and to ask again.'
  throw new TurnkeepError('sign_in_needs_chat', message)
}
