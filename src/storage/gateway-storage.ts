import { type TurnkeepError } from '../errors'
import { keyError, settle } from './batch'
import { checkDelete, checkKeys, checkList, checkWrite, type KeyDelete } from './call-input'
import type * as contract from './contract'
import { outcomeUnknown, StorageInputError, StorageServiceError } from './errors'
import { GatewayClient, type GatewayStorageOptions, type Operation } from './gateway-client'
import { GATEWAY_MAX_KEYS, GATEWAY_MAX_REQUEST_BYTES } from './gateway-limits'
import { StorageResults } from './results'
import { LostAnswer } from './service/requests'

interface Problem {
  status?: number
  code?: string
  detail?: string
}

interface Answer extends Problem {
  results?: Record<string, contract.StorageResult>
  errors?: Record<string, Problem>
}

/** Storage V2 through an app's `storageGateway` function. A call too large for one request is sent as several. */
export class GatewayStorage implements contract.StorageV2 {
  readonly storageVersion = 2
  readonly #client: GatewayClient

  constructor(options: GatewayStorageOptions) {
    this.#client = new GatewayClient(options)
  }

  async read<T extends object = contract.StorageValue>(
    keys: readonly string[],
    { signal }: contract.CallOptions = {},
  ): Promise<StorageResults<T>> {
    const reads = checkKeys(keys).map((key) => ({ key }))
    return (await this.#call('read', reads, keysBody, signal)) as StorageResults<T>
  }

  async write<T extends object = object>(
    changes: Record<string, T>,
    options: contract.WriteOptions = {},
  ): Promise<StorageResults> {
    const { mode, ttl, signal } = options
    const writes = checkWrite(changes, options)
    const body = (part: typeof writes): string => {
      const values = part.map(({ key, text }) => `${JSON.stringify(key)}:${text}`)
      return `{"changes":{${values.join()}},${JSON.stringify({ mode, ttl, expectedVersions: versionsOf(part) }).slice(1)}`
    }
    return this.#call('write', writes, body, signal)
  }

  async delete(keys: readonly string[], options: contract.DeleteOptions = {}): Promise<StorageResults> {
    const body = (part: KeyDelete[]): string => keysBody(part, { expectedVersions: versionsOf(part) })
    return this.#call('delete', checkDelete(keys, options), body, options.signal)
  }

  async list(prefix: string, options: contract.ListOptions = {}): Promise<contract.KeyPage> {
    const body = JSON.stringify({ prefix, limit: checkList(prefix, options), cursor: options.cursor })
    const answer = (await this.#client.post('list', body, options.signal)) as contract.KeyPage | Problem
    if ('keys' in answer) return answer
    throw answer.status === 400 ? new StorageInputError('invalid_option', answer.detail ?? '') : errorOf(answer)
  }

  async #call<Request extends KeyDelete>(
    operation: Operation,
    requests: Request[],
    bodyOf: (part: Request[]) => string,
    signal?: AbortSignal,
  ): Promise<StorageResults> {
    signal?.throwIfAborted()
    const results: contract.StorageResult[] = []
    const errors = new Map<string, TurnkeepError>()
    const send = async (part: Request[]): Promise<void> => {
      const body = part.length <= GATEWAY_MAX_KEYS && bodyOf(part)
      if (!body || Buffer.byteLength(body) > GATEWAY_MAX_REQUEST_BYTES) return sendHalves(part)
      let answer: Answer
      try {
        answer = await this.#client.post(operation, body, signal)
      } catch (error) {
        const failure = error instanceof LostAnswer ? outcomeUnknown(error.cause) : keyError(error, signal)
        return part.forEach(({ key }) => errors.set(key, failure))
      }
      if (answer.code === 'answer_too_large') return sendHalves(part)
      const answered = new Map(Object.entries(answer.results ?? {}))
      const failed = new Map(Object.entries(answer.errors ?? {}))
      for (const { key } of part) {
        const result = answered.get(key)
        if (result) results.push(result)
        else errors.set(key, errorOf(failed.get(key) ?? answer))
      }
    }
    const sendHalves = async (part: Request[]): Promise<void> => {
      if (part.length === 1) {
        errors.set(part[0]!.key, errorOf({ detail: 'The key, its value and its version do not fit one request.' }))
        return
      }
      const half = Math.ceil(part.length / 2)
      await send(part.slice(0, half))
      await send(part.slice(half))
    }
    if (requests.length > 0) await send(requests)
    return settle(new StorageResults(results), errors, signal)
  }
}

function keysBody(part: KeyDelete[], options?: object): string {
  return JSON.stringify({ keys: part.map(({ key }) => key), ...options })
}

function versionsOf(part: KeyDelete[]): Record<string, string | undefined> {
  return Object.fromEntries(part.map(({ key, expectedVersion }) => [key, expectedVersion]))
}

function errorOf({ code = 'storage_refused', detail = 'The gateway gave no result.' }: Problem): StorageServiceError {
  return new StorageServiceError(code, detail)
}
