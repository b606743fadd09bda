import type { Activity } from '@microsoft/agents-activity'
import { ConnectorClient, type ResourceResponse } from '@microsoft/agents-hosting'
import { TurnkeepError } from '../../../errors'
import type { Scope } from '../scope'
import type { Transport } from './transport'

const isStreamInfo = ({ type }: { type: string }): boolean => type.toLowerCase() === 'streaminfo'

/** An activity without its envelope, which delivery adds. A stream's last message becomes an ordinary one. */
export function outgoing(activity: Activity): object {
  const { _channelId, channelId, serviceUrl, conversation, from, id, ...rest } = activity as unknown as Record<
    string,
    unknown
  >
  return { ...rest, entities: activity.entities?.filter((entity) => !isStreamInfo(entity)) }
}

/** The SDK's connector client, except that what a turn sends to its own conversation goes into the outbox. */
export class OutboxClient extends ConnectorClient {
  constructor(
    transport: Transport,
    private readonly scope: Scope | undefined,
  ) {
    super(transport)
  }

  override async sendToConversation(conversationId: string, activity: Activity): Promise<ResourceResponse> {
    if (!this.#isOwn(conversationId)) return super.sendToConversation(conversationId, activity)
    if (activity.type !== 'typing') return { id: this.#send(outgoing(activity)) }
    // An indicator is of use only now, and nothing depends on it. A stream's chunks could not be taken back.
    if (!activity.entities?.some(isStreamInfo))
      await super.sendToConversation(conversationId, activity).catch(() => undefined)
    return { id: '' }
  }

  override replyToActivity(conversationId: string, activityId: string, activity: Activity): Promise<ResourceResponse> {
    if (!this.#isOwn(conversationId)) return super.replyToActivity(conversationId, activityId, activity)
    return this.sendToConversation(conversationId, activity)
  }

  override async updateActivity(conversationId: string, target: string, activity: Activity): Promise<ResourceResponse> {
    if (!this.#isOwn(conversationId)) return super.updateActivity(conversationId, target, activity)
    return { id: this.#send(outgoing(activity), target) }
  }

  override async deleteActivity(conversationId: string, target: string): Promise<void> {
    if (!this.#isOwn(conversationId)) return super.deleteActivity(conversationId, target)
    this.#send({ type: 'messageDelete' }, target)
  }

  #isOwn(conversationId: string): boolean {
    return conversationId === this.scope?.conversationId
  }

  #send(activity: object, target?: string): string {
    if (this.scope?.open) return this.scope.turn.send(activity, { target })
    throw turnOver()
  }
}

export function turnOver(): TurnkeepError {
  return new TurnkeepError('outside_turn', 'This works only during a turn of a hosted bot. Await it in the handler.')
}
