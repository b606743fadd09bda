import { Activity } from '@microsoft/agents-activity'
import { DeliveryError } from '../../../engine/ports'
import {
  ConnectorRefusal,
  envelopeOf,
  pathSegment,
  refusalOf,
  type BotAddress,
  type BotService,
  type ServiceAnswer,
  type ServiceRequest,
} from '../bot-service'
import { loadConnector } from './connector-module'

export interface CallOptions {
  /** The channel's id of the message to update, or to delete if the activity's type is `messageDelete`. */
  target?: string
  signal: AbortSignal
}

/** Sends one activity through the Agents SDK's connector client. */
export async function callConnector(
  service: BotService,
  address: BotAddress,
  body: Record<string, unknown>,
  { target, signal }: CallOptions,
): Promise<{ id?: string }> {
  if (!service.mayCall(address.serviceUrl, address.unsigned)) {
    throw new DeliveryError('refused', 'Without a Bot Service token, replies go only to loopback, from a local host.')
  }
  const client = clientOver(async (request) => {
    const answer = await service.request(address, request, signal).catch((error: unknown) => {
      throw new DeliveryError('retry', `The channel could not be reached (${causeOf(error)}).`)
    })
    if (answer.status >= 300) throw refusalOf(answer)
    return answer
  })
  const conversation = pathSegment(address.conversationId)
  const { conversation: place, channelId, ...defaults } = envelopeOf(address)
  const activity = Object.assign(new Activity('message'), defaults, body, { conversation: place, channelId })

  if (target !== undefined) {
    if (body.type !== 'messageDelete') await client.updateActivity(conversation, pathSegment(target), activity)
    else await client.deleteActivity(conversation, pathSegment(target)).catch(ifNotFound(() => undefined))
    return { id: target }
  }
  const send = (): Promise<{ id?: unknown }> => client.sendToConversation(conversation, activity)
  const { id } = await (address.replyToId
    ? // The message that is being answered may have been deleted.
      client.replyToActivity(conversation, address.replyToId, activity).catch(ifNotFound(send))
    : send())
  return typeof id === 'string' && id !== '' ? { id } : {}
}

/** The SDK's own transport follows redirects, cannot be aborted, and writes whole messages to its debug log. */
function clientOver(request: (request: ServiceRequest) => Promise<ServiceAnswer>): InstanceType<typeof Client> {
  return Object.assign(new Client({ request }), { executeRequest: request })
}

const { ConnectorClient } = loadConnector()
type Methods = 'sendToConversation' | 'replyToActivity' | 'updateActivity' | 'deleteActivity'
const Client = ConnectorClient as unknown as new (transport: object) => Pick<typeof ConnectorClient.prototype, Methods>

const ifNotFound =
  <T>(otherwise: () => T) =>
  (error: unknown): T => {
    if (error instanceof ConnectorRefusal && error.status === 404 && error.kind === 'refused') return otherwise()
    throw error
  }

function causeOf(error: unknown): string {
  const { name, cause } = error as Error
  return (cause as NodeJS.ErrnoException | undefined)?.code ?? name
}
