import type { ConversationReference } from '@microsoft/agents-activity'
import { UserTokenClient, type TokenResponse } from '@microsoft/agents-hosting'
import { channelOf } from '../../bot/activity'
import { WITHHELD_CODE } from '../activities/codes'
import { WITHHELD } from '../activities/tokens'
import { currentHost } from '../host'
import { Scope } from '../scope'
import { SIGN_IN_SECONDS } from '../state/shared-item'
import { threadOf } from '../state/state-keys'

type Call<Name extends 'getUserToken' | 'exchangeTokenAsync' | 'getTokenOrSignInResource' | 'getSignInResource'> =
  Parameters<UserTokenClient[Name]>

/** The SDK's user token client, for turns whose code or token was used before they ran, and that may run twice. */
export class RepeatableTokenClient extends UserTokenClient {
  override async getUserToken(...[connection, channelId, userId, code]: Call<'getUserToken'>): Promise<TokenResponse> {
    const found = code && code !== WITHHELD_CODE && (await super.getUserToken(connection, channelId, userId, code))
    return found && found.token ? found : super.getUserToken(connection, channelId, userId)
  }

  override async getSignInResource(
    ...call: Call<'getSignInResource'>
  ): ReturnType<UserTokenClient['getSignInResource']> {
    const [, connection, reference] = call
    const resource = await super.getSignInResource(...call)
    await expectCode(connection, reference)
    return resource
  }

  override async getTokenOrSignInResource(
    ...[userId, connection, channelId, reference, relatesTo, code, ...rest]: Call<'getTokenOrSignInResource'>
  ): ReturnType<UserTokenClient['getTokenOrSignInResource']> {
    const ask = (code: string): ReturnType<UserTokenClient['getTokenOrSignInResource']> =>
      super.getTokenOrSignInResource(userId, connection, channelId, reference, relatesTo, code, ...rest)
    const redeemed = code && code !== WITHHELD_CODE ? await ask(code) : undefined
    const found = redeemed?.tokenResponse ? redeemed : await ask('')
    if (!found.tokenResponse) await expectCode(connection, reference)
    return found
  }

  /** The token that an activity carried has been exchanged already. */
  override exchangeTokenAsync(...call: Call<'exchangeTokenAsync'>): Promise<TokenResponse> {
    const [userId, connection, channelId, { token }] = call
    return token === WITHHELD ? super.getUserToken(connection, channelId, userId) : super.exchangeTokenAsync(...call)
  }
}

/** A code does not name its connection, so that is stored before the bot has the link that leads to one. */
async function expectCode(connection: string, reference: ConversationReference): Promise<void> {
  const { user, channelId, conversation } = reference
  if (!user?.id) return
  const flows = (await currentHost()).app.channel.flows(channelOf(reference), user.id)
  const joined = flows.join(connection, threadOf(channelId, conversation.id), SIGN_IN_SECONDS)
  await (Scope.current()?.needs(joined) ?? joined)
}
