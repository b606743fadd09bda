// How the bot reaches Bot Service: a conversation's address, one request to it, and what a refusal means.
import type { AccessToken, TokenCredential } from '@azure/identity'
import { z } from 'zod'
import { DeliveryError, type Log } from '../../engine/ports'
import type { StorageV2 } from '../../storage/contract'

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

/** The stored form of a conversation reference. It is in every write of the thread's head, so it is kept short. */
export type BotAddress = {
  serviceUrl: string
  channelId: string
  conversationId: string
  bot?: { id: string; name?: string }
  /** Teams' `personal`, `groupChat` or `channel`. */
  type?: string
  /** The chat is in Microsoft 365 Copilot. It streams, but has no edits, files, mentions or ratings. */
  copilot?: true
  tenantId?: string
  /** No token vouched for it, so it never gets one of ours, whatever the settings are by then. */
  unsigned?: true
  /** Only in a turn's `replyTo`. */
  replyToId?: string
}

/** Copilot calls a person's chat with an agent a group chat. */
export const canStream = ({ type, copilot }: BotAddress): boolean => type === 'personal' || copilot === true

/** The fields that place an outgoing activity in its conversation. */
export function envelopeOf(address: BotAddress): Record<string, unknown> {
  const { channelId, conversationId, type, tenantId, bot, replyToId } = address
  return { channelId, conversation: { id: conversationId, conversationType: type, tenantId }, from: bot, replyToId }
}

/** Whether a request may go to this service: to loopback always, and elsewhere only over TLS and with a token. */
export function mayCall(serviceUrl: string, signed: boolean): boolean {
  const url = URL.parse(serviceUrl)
  if (!url || url.username || url.password || !/^https?:$/.test(url.protocol)) return false
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname) || (signed && url.protocol === 'https:')
}

/** An id within a connector's path. Teams' own punctuation is legal there and stays. */
export const pathSegment = (id: string): string => id.replace(/[^\w:@;=.~-]+/g, encodeURIComponent)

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

/** The connector answered, and said no. */
export class ConnectorRefusal extends DeliveryError {
  streamTimedOut = false

  constructor(
    readonly status: number,
    ...refusal: ConstructorParameters<typeof DeliveryError>
  ) {
    super(...refusal)
  }
}

const goneCodes = /BotNotInConversationRoster|ConversationBlockedByUser|MessageWritesBlocked|ConversationNotFound/i

// Only the code is repeated in errors and logs. The message beside it may quote what was sent.
const errorBody = z.object({ error: z.object({ code: z.string().regex(/^[\w.-]{1,80}$/) }) })

export function refusalOf({ status, headers, data }: ServiceAnswer): ConnectorRefusal {
  // Teams puts some of these codes inside a message that is itself JSON.
  const gone = status === 403 || status === 404 ? goneCodes.exec(JSON.stringify(data))?.[0] : undefined
  const code = gone ?? errorBody.safeParse(data).data?.error.code
  const message = `The channel answered ${status}${code ? ` ${code}` : ''}.`
  if (gone) return new ConnectorRefusal(status, 'gone', message)
  // Teams tells the ends of a stream apart only by their messages. The first is the Stop button.
  const says = (words: RegExp): boolean => status === 403 && words.test(JSON.stringify(data))
  if (says(/cancell?ed by (the )?user/i)) return new ConnectorRefusal(status, 'stopped', message)
  if (says(/exceeded streaming time/i)) {
    return Object.assign(new ConnectorRefusal(status, 'refused', message), { streamTimedOut: true })
  }
  // A 401 passes once the bot's token is renewed.
  const passing = status >= 500 || [401, 408, 412, 429].includes(status)
  if (!passing) return new ConnectorRefusal(status, 'refused', message)
  return new ConnectorRefusal(status, 'retry', message, retryAfterMs(headers.get('retry-after')))
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string | null): number | undefined {
  if (!header) return undefined
  const ms = /^\d+(\.\d+)?$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()
  return Number.isFinite(ms) ? Math.max(0, Math.ceil(ms)) : undefined
}
