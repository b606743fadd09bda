import { z } from 'zod'
import { TurnkeepError } from '../../../errors'
import type { BotAddress, BotService, BotSettings, ServiceAnswer, ServiceRequest } from '../bot-service'

/** Whose token, for which OAuth connection. */
export type TokenOwner = { channelId: string; userId: string; connectionName: string }

const resourceSchema = z.object({
  signInLink: z.string(),
  tokenExchangeResource: z.unknown().optional(),
  tokenPostResource: z.unknown().optional(),
})

/** Bot Service's store of users' tokens. They stay there: nothing that it returns is kept or logged. */
export class TokenService {
  constructor(
    private readonly service: BotService,
    private readonly settings: BotSettings,
  ) {}

  /** With a `code`, this also finishes the sign-in that gave the user that code. */
  async getToken(owner: TokenOwner, code?: string): Promise<string | undefined> {
    const answer = await this.call({ method: 'get', url: 'api/usertoken/GetToken', params: { ...owner, code } })
    return tokenIn(answer, code === undefined ? [404] : [400, 404])
  }

  /** Trades a Teams client's single sign-on token. Undefined if the user has yet to consent, or it is no good. */
  async exchange(owner: TokenOwner, token: string): Promise<string | undefined> {
    const answer = await this.call({ method: 'post', url: 'api/usertoken/exchange', params: owner, data: { token } })
    return tokenIn(answer, [400, 404, 412])
  }

  async signInResource(owner: TokenOwner, address: BotAddress): Promise<z.infer<typeof resourceSchema>> {
    const { serviceUrl, channelId, conversationId, type, tenantId, bot, replyToId } = address
    const conversation = { id: conversationId, conversationType: type, tenantId }
    const reference = { activityId: replyToId, user: { id: owner.userId }, bot, conversation, channelId, serviceUrl }
    const flow = { connectionName: owner.connectionName, conversation: reference, msAppId: this.settings.botAppId }
    const state = Buffer.from(JSON.stringify(flow)).toString('base64')
    const answer = await this.call({ method: 'get', url: 'api/botsignin/GetSignInResource', params: { state } })
    const resource = resourceSchema.safeParse(answer.data).data
    if (answer.status === 200 && resource) return resource
    const name = JSON.stringify(owner.connectionName)
    throw unavailable(`answered ${answer.status}. Check that the bot has an OAuth connection named ${name}`)
  }

  private async call(request: ServiceRequest): Promise<ServiceAnswer> {
    const serviceUrl = this.settings.tokenServiceEndpoint ?? 'https://api.botframework.com'
    if (!this.service.mayCall(serviceUrl)) {
      const message = 'Sign-in needs BOT_APP_ID and an https token service, or a TOKEN_SERVICE_ENDPOINT on loopback.'
      throw new TurnkeepError('sign_in_not_configured', message)
    }
    // The error of a failed request can hold its URL, and so a sign-in code.
    return this.service.request({ serviceUrl }, request, AbortSignal.timeout(6000)).catch(() => {
      throw unavailable('could not be reached')
    })
  }
}

function tokenIn({ status, data }: ServiceAnswer, meansNone: number[]): string | undefined {
  if (meansNone.includes(status)) return undefined
  if (status >= 300) throw unavailable(`answered ${status}`)
  return typeof data.token === 'string' && data.token !== '' ? data.token : undefined
}

const unavailable = (problem: string): TurnkeepError =>
  new TurnkeepError('token_service_unavailable', `The token service ${problem}.`)
