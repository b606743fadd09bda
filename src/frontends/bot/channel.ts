import type { Address, Channel } from '../../engine/ports'
import { WORKING } from '../../words/for-people'
import { Admission } from './access/admission'
import { SELF_DECLARED, TEAMS } from './activity'
import { BotService, canStream, type BotAddress, type BotOptions } from './bot-service'
import { Live } from './outgoing/live-reply'
import { renderWithFile, type Outgoing } from './outgoing/render'
import { endStream, isRefusal, removeMessage, type Post } from './outgoing/stream'
import { requestSignIn, type SignInParts } from './sign-in/sign-in-card'
import { SignInFlows } from './sign-in/sign-in-flows'
import { TokenService } from './sign-in/token-service'

export interface BotChannel extends Required<Channel>, SignInParts {
  readonly admission: Admission
}

/** Bot Service, as the engine's channel. */
export function createBotChannel(options: BotOptions): BotChannel {
  const service = new BotService(options)
  const postTo =
    (address: Address): Post =>
    async (activity, { target, signal }) => {
      const to = address as BotAddress
      // A message in Copilot never changes, so an edit follows it as a new one.
      if (to.copilot && activity.type === 'messageDelete') return {}
      const how = { signal, target: to.copilot ? undefined : target }
      return (await import('./outgoing/connector')).callConnector(service, to, activity, how)
    }

  const channel: BotChannel = {
    opensChatsIn: TEAMS,
    offersWithdrawal: true,
    isSelfDeclared: ({ channelId, unsigned }) => !unsigned && SELF_DECLARED.includes(String(channelId)),
    admission: new Admission(options.settings),
    tokens: new TokenService(service, options.settings),
    flows: (channelId, userId) => new SignInFlows(options.storage, channelId, userId),
    signIn: (request) => requestSignIn(channel, request),
    render: (reply, address, readFile) => renderWithFile(reply, address as BotAddress, readFile),
    openChat: async (from, user) => (await import('./outgoing/open-chat')).openChat(service, from as BotAddress, user),
    download: async (address, attachment, limits) =>
      (await import('./incoming/download')).download(service, address as BotAddress, attachment, limits),

    async send(address, body, how) {
      const post = postTo(address)
      const { $stream: stream, $replaces: target, $upload: file, ...activity } = body as Outgoing
      if (file) return (await import('./outgoing/upload')).upload(service, address as BotAddress, file, how.signal)
      const send = (): Promise<{ id?: string }> => post(activity, how)
      // The card that was pressed may be gone, or too old to edit.
      if (target)
        return post(activity, { ...how, target }).catch((e: unknown) => (isRefusal(e) ? send() : Promise.reject(e)))
      if (!stream) return send()
      if (activity.type === 'message' && (await endStream(post, stream, activity, how.signal))) return { id: stream.id }
      options.log('info', 'stream.abandoned')
      // The half answer goes first. If it outlived a reply that was recorded, nothing would come back for it.
      await removeMessage(post, stream.id, how.signal).catch((e: unknown) => isRefusal(e) || Promise.reject(e))
      return send()
    },

    async live(address, turn) {
      // The turn is about to wait for its model, which is the cheapest moment to load the connector client.
      setTimeout(() => void import('./outgoing/connector').catch(() => undefined), 20).unref()
      const { channelId, copilot, replyToId } = address as BotAddress
      // Teams streams only in answer to a message.
      const streams = channelId === TEAMS && canStream(address as BotAddress) && replyToId !== undefined
      // Copilot wants a first response within 15 seconds, so its stream begins without waiting for any words.
      return new Live(postTo(address), streams, turn, copilot && WORKING)
    },
  }
  return channel
}
