import { Readable } from 'node:stream'
import type { ReadableStream } from 'node:stream/web'
import { HttpClient, HttpError, type HttpRequestConfig, type HttpResponse } from '@microsoft/agents-hosting'
import { TurnkeepError } from '../../../errors'
import type { BotService } from '../../bot/bot-service'

const TIMEOUT_MS = 20_000

type Destination = { serviceUrl: string; unsigned?: boolean }

/**
 * What the SDK's clients send through. The bot's token is added to each request and is never among the default
 * headers, which the SDK's file downloader would send to any address that an attachment names.
 */
export class Transport extends HttpClient {
  constructor(
    baseURL: string,
    private readonly service: BotService,
    private readonly destination: () => Promise<Destination | undefined>,
  ) {
    super({ baseURL })
  }

  override async request<T>(config: HttpRequestConfig): Promise<HttpResponse<T>> {
    const path = config.url.startsWith(this.baseURL) ? config.url.slice(this.baseURL.length) : config.url
    const destination = /^https?:/i.test(path) ? undefined : await this.destination()
    if (!destination || !this.service.mayCall(destination.serviceUrl, destination.unsigned)) {
      throw new TurnkeepError(
        'address_not_vouched',
        'The bot calls only the token service, and addresses that Bot Service has sent it activities from.',
      )
    }
    const [url = '', query] = path.replace(/^\//, '').split('?')
    const params = { ...Object.fromEntries(new URLSearchParams(query)), ...config.params }
    const signal = config.signal ?? AbortSignal.timeout(config.timeout ?? TIMEOUT_MS)
    const response = await this.service.fetch(destination, { ...config, url, params }, signal)

    const { ok, status, statusText, headers } = response
    const answer = { status, statusText, headers, config, data: (await bodyOf(response, config)) as T }
    if (!ok) throw new HttpError(`Request failed with status ${status}`, answer, config)
    return answer
  }
}

async function bodyOf(response: Response, { responseType }: HttpRequestConfig): Promise<unknown> {
  if (response.ok && responseType === 'arraybuffer') return response.arrayBuffer()
  if (response.ok && responseType === 'stream') {
    return response.body ? Readable.fromWeb(response.body as ReadableStream) : Readable.from([])
  }
  return response.json().catch(() => '')
}
