import { digest } from '../../engine/door/ids'
import type { StorageV2 } from '../../storage/contract'
import { ResponsesError } from './errors'
import type { ResponsesRequest, SentItem } from './request'

const CLAIM_SECONDS = 24 * 3600

/** Leaves out what says nothing about the response that is asked for. */
function withoutLabels(item: SentItem): object {
  if (item.type === 'mcp_call') return { ...item, status: undefined }
  if (item.type === 'mcp_approval_request') return { type: item.type }
  return item.type === 'item_reference' ? item : { ...item, id: undefined }
}

/** Equal for requests that ask for the same response. `stream` only says how to deliver it. */
export function fingerprintOf(request: ResponsesRequest): string {
  const { input, model, instructions, previous_response_id: previous, background, metadata } = request
  const { store, max_output_tokens: limit, text } = request
  const labels = Object.entries(metadata ?? {}).sort(([a], [b]) => (a < b ? -1 : 1))
  // A retry may cross a deployment, so a request that release 1 took keeps the fingerprint that it had there.
  const items = typeof input === 'string' ? input : input.map(withoutLabels)
  const format = text?.format?.type === 'text' ? undefined : text?.format
  const options = store === false || limit || format ? [[store === false, limit ?? 0, format ?? '']] : []
  return digest([items, model || '', instructions || '', previous || '', Boolean(background), labels, ...options], 32)
}

export function assertSameRequest(stored: { fingerprint: string }, fingerprint: string): void {
  if (stored.fingerprint === fingerprint) return
  const message = 'This Idempotency-Key was used for a different request. Send a new key with each new request.'
  throw new ResponsesError('idempotency_key_reused', message)
}

/**
 * A thread notices a key that is reused within it. This notices one that is reused, within a day, in another
 * conversation. It stores hashes only, so an erasure need not find it.
 */
export async function claimKey(storage: StorageV2, idempotencyKey: string, fingerprint: string): Promise<void> {
  const key = `idempotency/${digest(idempotencyKey, 32)}`
  const written = await storage.write({ [key]: { fingerprint } }, { mode: 'createOnly', ttl: CLAIM_SECONDS })
  if (written.get(key).status === 'succeeded') return
  const claim = (await storage.read<{ fingerprint: string }>([key])).value(key)
  if (claim) assertSameRequest(claim, fingerprint)
}
