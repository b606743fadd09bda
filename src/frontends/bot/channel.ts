import type { Channel } from '../../engine/ports'
import type { Address } from '../../record/head'
import { Gate } from './access/gate'
import { TEAMS } from './activity'
import type { BotAddress } from './address'
import { BotService } from './bot-service'
import type { BotOptions } from './options'
import type { CallOptions } from './outgoing/connector'
import { endStream, Live, type Post } from './outgoing/live-reply'
import { renderReply, type Outgoing } from './outgoing/render'
import { requestSignIn } from './sign-in/sign-in-card'
import { SignInFlows } from './sign-in/sign-in-flows'
import { TokenService } from './sign-in/token-service'

export interface BotChannel extends Required<Channel> {
  readonly gate: Gate
  readonly tokens: TokenService
  /** Each call starts with an empty cache. */
  flows(channelId: string, userId: string): SignInFlows
}

/** Bot Service, as the engine's channel. */
export function createBotChannel(options: BotOptions): BotChannel {
  const service = new BotService(options)
  const call = async (address: Address, activity: Outgoing, how: CallOptions): Promise<{ id?: string }> =>
    (await import('./outgoing/connector')).callConnector(service, address as BotAddress, activity, how)
  const postTo =
    (address: Address): Post =>
    (activity, signal) =>
      call(address, activity, { signal })

  const channel: BotChannel = {
    gate: new Gate(options.settings),
    tokens: new TokenService(service, options.settings),
    flows: (channelId, userId) => new SignInFlows(options.storage, channelId, userId),
    signIn: (request) => requestSignIn(channel, request),
    render: async (reply, address) => renderReply(reply, address as BotAddress),

    async send(address, body, how) {
      const { $stream: stream, ...activity } = body as Outgoing
      if (!stream) return call(address, activity, how)
      if (await endStream(postTo(address), stream, activity, how.signal)) return { id: stream.id }
      options.log('info', 'stream.abandoned')
      const sent = await call(address, activity, how)
      // What was streamed now stands twice. The reply has arrived whether or not that can be removed.
      await call(address, { type: 'messageDelete' }, { ...how, target: stream.id }).catch(() => undefined)
      return sent
    },

    async live(address) {
      // The turn is about to wait for its model, which is the cheapest moment to load the connector client.
      setTimeout(() => void import('./outgoing/connector').catch(() => undefined), 20).unref()
      return new Live(postTo(address), address.channelId === TEAMS && address.type === 'personal')
    },
  }
  return channel
}
