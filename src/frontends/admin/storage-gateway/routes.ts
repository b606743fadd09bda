import type { z } from 'zod'
import { access } from '../../../http/access/rules'
import { checkInput } from '../../../http/input'
import { HttpProblem, problemJson, toStorageProblem, type ErrorFormat } from '../../../http/problems'
import { route, type Route } from '../../../http/route'
import { runBatch } from '../../../storage/batch'
import { StorageBatchError } from '../../../storage/batch-errors'
import { checkKeys } from '../../../storage/call-input'
import type { StorageV2 } from '../../../storage/contract'
import { StorageServiceError } from '../../../storage/errors'
import { GATEWAY_MAX_ANSWER_BYTES, GATEWAY_MAX_REQUEST_BYTES } from '../../../storage/gateway-limits'
import type { StorageResults } from '../../../storage/results'
import { gatewayRequests, pageAnswer, problemAnswer, resultsAnswer } from './schemas'

export const errors: ErrorFormat = { ...problemJson, schema: problemAnswer, toProblem: toStorageProblem }

/** On the agent's data, and never on the threads. */
export const routes = [
  storageRoute('read', 'Read keys', gatewayRequests.read, resultsAnswer, async (storage, { keys }) => ({
    results: await readBounded(storage, keys),
  })),
  storageRoute('write', 'Write values', gatewayRequests.write, resultsAnswer, async (storage, { changes, ...how }) => ({
    results: await storage.write(changes, how),
  })),
  storageRoute('delete', 'Delete keys', gatewayRequests.delete, resultsAnswer, async (storage, { keys, ...how }) => ({
    results: await storage.delete(keys, how),
  })),
  storageRoute('list', 'List keys by prefix', gatewayRequests.list, pageAnswer, (storage, { prefix, ...how }) =>
    storage.list(prefix, how),
  ),
]

function storageRoute<Body>(
  operation: string,
  summary: string,
  body: z.ZodType<Body>,
  answer: z.ZodType,
  run: (storage: StorageV2, body: Body) => Promise<object>,
): Route {
  return route({
    id: operation,
    summary,
    method: 'post',
    path: `/storage/${operation}`,
    access: access.key,
    body,
    maxBodyBytes: GATEWAY_MAX_REQUEST_BYTES,
    // A caller who writes a number expects to read a number.
    largeNumbers: 'refuse',
    // The schema's own output would drop a key or field named __proto__, so the body goes on as it was parsed.
    checkBody(sent) {
      checkInput(body, sent)
      return sent as Body
    },
    answer,
    async handle(call, { dataStorage, log }) {
      const result = await run(dataStorage, call.body).catch((error: unknown) => {
        if (error instanceof StorageServiceError) log('error', 'storage.failed', { operation, code: error.code })
        throw error
      })
      // Keys are left out, since callers put people's names and words in them.
      if (operation !== 'write') call.audit(`storage.${operation}`)
      return result
    },
  })
}

// A thousand values of 16 MB would not fit in memory, so reading stops once the answer is too large.
async function readBounded(storage: StorageV2, keys: string[]): Promise<StorageResults> {
  if (keys.length === 1) return storage.read(keys)
  const tooLarge = new HttpProblem(413, 'answer_too_large', 'The values are over the limit of 64 MB. Read fewer keys.')
  const full = new AbortController()
  let bytes = 0
  const reads = checkKeys(keys).map((key) => ({ key }))
  return runBatch(reads, full.signal, async ({ key }) => {
    const results = await storage.read([key], { signal: full.signal }).catch((error: unknown) => {
      throw error instanceof StorageBatchError ? error.errors.get(key) : error
    })
    bytes += Buffer.byteLength(JSON.stringify(results.value(key) ?? null))
    if (bytes > GATEWAY_MAX_ANSWER_BYTES) full.abort()
    return results.get(key)
  }).finally(() => {
    if (full.signal.aborted) throw tooLarge
  })
}
