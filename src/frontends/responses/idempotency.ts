import { digest } from '../../record/names'
import type { StorageV2 } from '../../storage/contract'
import { ResponsesError } from './errors'
import type { ResponsesRequest } from './request'

const CLAIM_SECONDS = 24 * 3600

/** Equal for requests that ask for the same response. `stream` only says how to deliver it. */
export function fingerprintOf(request: ResponsesRequest): string {
  const { input, model, instructions, previous_response_id: previous, background, metadata } = request
  const labels = Object.entries(metadata ?? {}).sort(([a], [b]) => (a < b ? -1 : 1))
  return digest([input, model || '', instructions || '', previous || '', Boolean(background), labels], 32)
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
