import { setTimeout as sleep } from 'node:timers/promises'
import { TurnkeepError } from '../../errors'
import { StorageInputError, StorageServiceError } from '../errors'
import { diagnose, type Failure } from './failure'

export interface TimeoutOptions {
  /**
   * How long one request may take, plus 2 s for each megabyte. 5 by default, and 60 for the gateway. Throttling (429,
   * 449 and Blob's `ServerBusy`) is retried for as long, and a refused connection for 1.5 s.
   */
  timeoutSeconds?: number
}

/** A change was sent, and no answer says whether it was made. */
export class LostAnswer extends Error {}

export interface Request {
  /** Whether sending it twice is harmless. */
  repeatable: boolean
  signal?: AbortSignal
  bytes?: number
}

/** `allow` restarts the timeout for a body whose size has just become known. */
type Send<T> = (abortSignal: AbortSignal, allow: (bytes: number) => void) => Promise<T>

const OUTAGE_RETRY_MS = 1500
const MS_PER_BYTE = 2000 / 1024 / 1024

/** Times and retries the requests to one service. The SDKs' own retries are off, as they repeat writes blindly. */
export class Requests {
  readonly #target: string
  readonly #role: string
  readonly #timeoutMs: number

  constructor(target: string, role: string, { timeoutSeconds = 5 }: TimeoutOptions) {
    if (!(timeoutSeconds > 0 && timeoutSeconds <= 3600)) {
      throw new StorageInputError('invalid_option', '"timeoutSeconds" must be above 0 and at most 3600.')
    }
    this.#target = target
    this.#role = role
    this.#timeoutMs = timeoutSeconds * 1000
  }

  async send<T>(request: Request, send: Send<T>): Promise<T> {
    const { repeatable, signal } = request
    const started = performance.now()
    for (let attempt = 0; ; attempt++) {
      signal?.throwIfAborted()
      try {
        return await this.#attempt(request, send)
      } catch (error) {
        if (signal?.aborted) throw repeatable ? signal.reason : new LostAnswer('Aborted', { cause: signal.reason })
        if (error instanceof TurnkeepError) throw error
        const failure = diagnose(error)
        if (failure.kind === 'unanswered' && !repeatable) {
          throw new LostAnswer(failure.reason, { cause: this.#explain(failure) })
        }
        const wait = (failure.retryAfterMs ?? 0) + Math.min(20 * 2 ** attempt, 500) * (0.5 + Math.random() / 2)
        if (performance.now() - started + wait > this.#patience(failure)) throw this.#explain(failure)
        await sleep(wait, undefined, { signal }).catch(() => signal?.throwIfAborted())
      }
    }
  }

  // Settles by itself on a timeout or abort, because an SDK does not heed its signal in every step.
  #attempt<T>({ signal, bytes = 0 }: Request, send: Send<T>): Promise<T> {
    const controller = new AbortController()
    let timer: NodeJS.Timeout | undefined
    let stop: () => void
    return new Promise<T>((resolve, reject) => {
      stop = () => {
        reject(new Error('no answer in time'))
        controller.abort()
      }
      const allow = (size: number): void => {
        clearTimeout(timer)
        timer = setTimeout(stop, this.#timeoutMs + Math.round(size * MS_PER_BYTE))
      }
      allow(bytes)
      signal?.addEventListener('abort', stop)
      send(controller.signal, allow).then(resolve, reject)
    }).finally(() => {
      clearTimeout(timer)
      signal?.removeEventListener('abort', stop)
    })
  }

  #patience({ kind }: Failure): number {
    if (kind === 'throttled') return this.#timeoutMs
    return kind === 'unsent' || kind === 'unanswered' ? Math.min(OUTAGE_RETRY_MS, this.#timeoutMs) : 0
  }

  #explain({ kind, reason, cause }: Failure): StorageServiceError {
    const unavailable = ['storage_unavailable', `is not available (${reason}). Check its address, and that it runs.`]
    const [code, advice] = {
      unsent: unavailable,
      unanswered: unavailable,
      throttled: ['storage_unavailable', `is still throttling (${reason}). Try again later, or raise its throughput.`],
      denied: ['storage_denied', `could not be accessed (${reason}). Check the credential: it needs ${this.#role}.`],
      refused: ['storage_refused', `refused the request (${reason}).`],
    }[kind]
    return new StorageServiceError(code!, `${this.#target} ${advice}`, { cause })
  }
}
