import { StorageInputError, StorageServiceError } from './errors'
import { Requests, type TimeoutOptions } from './service/requests'

export interface GatewayStorageOptions extends TimeoutOptions {
  /** The app's address, such as `https://NAME.azurewebsites.net`, with or without `/api/storage`. */
  url: string
  /** The key of the `storageGateway` function. The local host needs none. */
  key?: string
}

export type Operation = 'read' | 'write' | 'delete' | 'list'

/** Posts to a storage gateway. It resolves to the gateway's own JSON, whether that is a result or a problem. */
export class GatewayClient {
  readonly #base: string
  readonly #headers: Record<string, string>
  readonly #requests: Requests

  // The default timeout leaves room for an app that scales from zero and then serves a thousand keys.
  constructor({ url, key, timeoutSeconds = 60 }: GatewayStorageOptions) {
    const address = URL.canParse(url) ? new URL(url) : undefined
    if (!address || !/^https?:$/.test(address.protocol)) {
      throw new StorageInputError('invalid_option', 'The "url" of a gateway must start with https:// or http://.')
    }
    const functionKey = key?.trim() || address.searchParams.get('code')
    if (functionKey && !/^[!-~]+$/.test(functionKey)) {
      throw new StorageInputError('invalid_option', 'The "key" of a gateway must be a function key, with no spaces.')
    }
    this.#base = `${address.origin}${address.pathname.replace(/(\/api(\/storage)?)?\/*$/, '')}/api/storage`
    this.#headers = { 'content-type': 'application/json', ...(functionKey && { 'x-functions-key': functionKey }) }
    const label = `The storage gateway at ${this.#base}`
    this.#requests = new Requests(label, "the storageGateway function's key", { timeoutSeconds })
  }

  post(operation: Operation, body: string, signal?: AbortSignal): Promise<object> {
    const request = { repeatable: operation === 'read' || operation === 'list', signal, bytes: body.length }
    return this.#requests.send(request, async (abortSignal) => {
      // Following a redirect would hand the key to another address.
      const init = { method: 'POST', headers: this.#headers, body, signal: abortSignal, redirect: 'manual' } as const
      const response = await fetch(`${this.#base}/${operation}`, init).catch((error: Error) => {
        throw error.cause ?? error
      })
      const { status } = response
      const type = response.headers.get('content-type') ?? ''
      if (type.startsWith(status === 200 ? 'application/json' : 'application/problem+json')) {
        const answer = (await response.json()) as object
        // The gateway has not read the request, so it is sent again as a throttled one is.
        if ('code' in answer && answer.code === 'instance_busy') {
          const retryAfterInMs = Number(response.headers.get('retry-after')) * 1000
          throw Object.assign(new Error('The gateway is busy.'), {
            statusCode: 503,
            code: 'ServerBusy',
            retryAfterInMs,
          })
        }
        // A failure that names no keys does not say what was changed.
        if (status < 500 || 'errors' in answer || request.repeatable) return answer
      } else {
        await response.body?.cancel()
      }
      if (status < 400) {
        throw new StorageServiceError('storage_refused', `${this.#base} is not a storage gateway (${status}).`)
      }
      throw Object.assign(new Error(response.statusText), { statusCode: status })
    })
  }
}
