// A `onceKey` is claimed in an item of its own. The item holds only hashes, so it outlasts erasure and retention.
import type { OnceClaim } from '../record/head'
import { digest } from '../record/names'
import type { Draft } from '../record/thread'
import type { StorageV2 } from '../storage/contract'

const REMEMBERED = 50

interface StoredClaim {
  format: 1
  /** Absent once it has been freed. */
  holder?: string
  /** The last calls that gave it up. A worker that stalled may yet try to claim it for one of them, and nobody would free that. */
  gaveUp: string[]
}

export const onceIdOf = (toolName: string, onceKey: string): string => digest([toolName, onceKey], 48)

const holderOf = ({ callId }: OnceClaim): string => digest(callId, 24)

/** Applies the change to what is stored, again if another writer gets in first. Gives what then stands. */
async function update(
  storage: StorageV2,
  { id }: OnceClaim,
  change: (stored: StoredClaim) => StoredClaim,
): Promise<StoredClaim> {
  const key = `once/${id}`
  for (;;) {
    const created = change({ format: 1, gaveUp: [] })
    if ((await storage.write({ [key]: created }, { mode: 'createOnly' })).get(key).status === 'succeeded')
      return created
    const { value, version } = (await storage.read<StoredClaim>([key])).get(key)
    if (!value) continue
    const changed = change(value)
    if (changed === value) return value
    const results = await storage.write({ [key]: changed }, { mode: 'replace', expectedVersion: version })
    if (results.get(key).status === 'succeeded') return changed
  }
}

/** Whether this call holds the claim. Harmless when repeated. */
export async function claimOnce(storage: StorageV2, claim: OnceClaim): Promise<boolean> {
  const holder = holderOf(claim)
  const stored = await update(storage, claim, (found) =>
    found.holder !== undefined || found.gaveUp.includes(holder) ? found : { ...found, holder },
  )
  return stored.holder === holder
}

/** Frees the claim if this call holds it, and keeps the call from taking it later. Gives the change that records that. */
export async function freeOnce(storage: StorageV2, claims: OnceClaim[]): Promise<(draft: Draft) => void> {
  await Promise.all(
    claims.map((claim) => {
      const own = holderOf(claim)
      return update(storage, claim, (found) => {
        if (found.gaveUp.includes(own)) return found
        const holder = found.holder === own ? undefined : found.holder
        return { format: 1, holder, gaveUp: [...found.gaveUp, own].slice(-REMEMBERED) }
      })
    }),
  )
  return ({ head: { ledger } }) => {
    const left = ledger.toFree?.filter(
      (one) => !claims.some(({ id, callId }) => id === one.id && callId === one.callId),
    )
    ledger.toFree = left?.length ? left : undefined
  }
}
