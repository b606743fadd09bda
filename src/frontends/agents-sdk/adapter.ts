// The bot keeps its own adapter, with its middleware and error handler. Only the clients that it makes are ours.
// A workaround: the SDK has no public way to supply those, so its protected methods are replaced.
import type { Activity } from '@microsoft/agents-activity'
import { CloudAdapter, type AuthProvider, type TurnContext } from '@microsoft/agents-hosting'
import { hasCode } from '../../errors'
import type { BotAddress } from '../bot/bot-service'
import { OutboxClient } from './clients/outbox-client'
import { RepeatableTokenClient } from './clients/token-client'
import { Transport } from './clients/transport'
import { currentHost } from './host'
import { Scope } from './scope'
import { threadOf } from './state/state-keys'

type ErrorHandler = CloudAdapter['onTurnError']

const SCOPE = Symbol('turnkeep')
const NO_TOKEN = { getAccessToken: async () => '' } as Partial<AuthProvider> as AuthProvider

export const scopeOf = (context: TurnContext): Scope | undefined => context.turnState.get<Scope | undefined>(SCOPE)

/** In production the SDK insists on a client id, though this adapter never signs in. */
export const plainAdapter = (): CloudAdapter => new CloudAdapter({ clientId: 'turnkeep' })

export function takeOver(adapter: CloudAdapter): void {
  const continueConversation = adapter.continueConversation.bind(adapter)
  const runMiddleware = adapter['runMiddleware'].bind(adapter)

  adapter['createConnectorClient'] = (serviceUrl) => connectorFor({ serviceUrl })
  adapter['createConnectorClientWithIdentity'] = (_identity, activity) => connectorFor(activity)
  adapter['createUserTokenClient'] = async () => {
    const { service, app } = await currentHost()
    const serviceUrl = app.settings.tokenServiceEndpoint ?? 'https://api.botframework.com'
    return new RepeatableTokenClient(new Transport(serviceUrl, service, async () => ({ serviceUrl })))
  }
  adapter['runMiddleware'] = (context, next) => {
    const scope = Scope.current()
    context.turnState.set(SCOPE, scope)
    scope?.buffers.push(context.bufferedReplyActivities)
    return runMiddleware(context, next)
  }
  // With `longRunningMessages`, and after a token exchange, the SDK runs the handler here without waiting for it.
  adapter.continueConversation = (...call) => {
    const work = continueConversation(...call)
    return Scope.current()?.include(work) ?? work
  }
  // The SDK's file downloader gets the bot's token here, and sends it to any address that an attachment names.
  adapter.connectionManager.getTokenProviderFromActivity = () => NO_TOKEN
  guardErrors(adapter)
}

/** A reference is the bot's own data and may name any address, so it only selects among those that were vouched for. */
async function connectorFor(
  place: Partial<Pick<Activity, 'serviceUrl' | 'channelId' | 'conversation'>>,
): Promise<OutboxClient> {
  const { serviceUrl = '', channelId, conversation } = place
  const scope = Scope.current()
  const host = await currentHost()
  const own = scope?.turn.address as BotAddress | undefined
  const threadId = channelId && conversation ? threadOf(channelId, conversation.id) : undefined
  const transport = new Transport(serviceUrl, host.service, async () => {
    if (own?.serviceUrl === serviceUrl) return own
    return threadId === undefined ? undefined : host.addressOf(threadId)
  })
  return new OutboxClient(transport, scope)
}

/** The SDK's own handler apologises and carries on, which would commit half a turn as a success. */
function guardErrors(adapter: CloudAdapter): void {
  const isDefault = String(adapter.onTurnError) === String(plainAdapter().onTurnError)
  let own = isDefault ? undefined : adapter.onTurnError
  const guarded: ErrorHandler = async (context, error) => {
    const scope = Scope.current()
    try {
      // Only a failed turn runs again when an operator resolves its step.
      if (!own || hasCode(error, 'step_outcome_unknown')) throw error
      await own(context, error)
    } catch (unhandled) {
      scope?.fail(unhandled)
      throw unhandled
    }
  }
  Object.defineProperty(adapter, 'onTurnError', {
    configurable: true,
    get: () => guarded,
    set: (handler: ErrorHandler) => void (own = handler),
  })
}
