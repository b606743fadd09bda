import type { AccessToken, TokenCredential } from '@azure/identity'
import type { Log } from '../../engine/ports'
import type { StorageV2 } from '../../storage/contract'
import { mayCall } from './address'

export interface BotSettings {
  local: boolean
  botAppId?: string
  botTenantId?: string
  /** In lower case. */
  botAllowedTenants?: string[]
  tokenServiceEndpoint?: string
}

export interface BotOptions {
  settings: BotSettings
  /** The bot's identity. */
  credential: TokenCredential
  /** Holds sign-in flows. The storage gateway must not reach it. */
  storage: StorageV2
  log: Log
}

export interface ServiceRequest {
  method: string
  /** Below the service's address. */
  url: string
  params?: Record<string, string | undefined>
  data?: unknown
}

export interface ServiceAnswer {
  status: number
  headers: Headers
  data: Record<string, unknown>
}

/** Requests to the connector and the token service: one attempt each, under the bot's own token. */
export class BotService {
  private token?: AccessToken

  constructor(private readonly options: Pick<BotOptions, 'settings' | 'credential'>) {}

  mayCall(serviceUrl: string, unsigned?: boolean): boolean {
    const { botAppId, local } = this.options.settings
    const signed = !unsigned && botAppId !== undefined
    return (signed || local) && mayCall(serviceUrl, signed)
  }

  /** Call it only where `mayCall` agrees. */
  async request(...call: Parameters<BotService['fetch']>): Promise<ServiceAnswer> {
    const response = await this.fetch(...call)
    // The status decides. An accepted message may be answered with no body, and a refused one with a proxy's page.
    const body: unknown = await response.json().catch(() => undefined)
    return { status: response.status, headers: response.headers, data: Object(body ?? {}) as ServiceAnswer['data'] }
  }

  /** The same, with the body left unread. */
  async fetch(
    { serviceUrl, unsigned }: { serviceUrl: string; unsigned?: boolean },
    { method, url, params = {}, data }: ServiceRequest,
    signal: AbortSignal,
  ): Promise<Response> {
    const target = new URL(serviceUrl)
    target.pathname = `${target.pathname.replace(/\/$/, '')}/${url}`
    for (const [name, value] of Object.entries(params)) if (value !== undefined) target.searchParams.set(name, value)
    const headers = new Headers({ accept: 'application/json', ...(await this.authorization({ unsigned }, signal)) })
    if (data !== undefined) headers.set('content-type', 'application/json')

    // A redirect leads to an address that nobody has vouched for.
    const init = { method: method.toUpperCase(), headers, body: JSON.stringify(data), redirect: 'manual' } as const
    const response = await fetch(target, { ...init, signal })
    if (response.status === 401) this.token = undefined
    return response
  }

  /** The header with the bot's token, for a request to the service itself and to nowhere else. */
  async authorization({ unsigned }: { unsigned?: boolean }, signal: AbortSignal): Promise<Record<string, string>> {
    return !unsigned && this.options.settings.botAppId ? { authorization: `Bearer ${await this.bearer(signal)}` } : {}
  }

  private async bearer(abortSignal: AbortSignal): Promise<string> {
    if (this.token && this.token.expiresOnTimestamp - Date.now() > 300_000) return this.token.token
    const token = await this.options.credential.getToken('https://api.botframework.com/.default', { abortSignal })
    if (!token) throw new Error("The bot's identity gave no token.")
    this.token = token
    return token.token
  }
}
