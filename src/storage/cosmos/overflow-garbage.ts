import { forEachBounded } from '../batch'
import { hasExpired } from '../status-table'
import { runSweep, type SweepOptions, type SweepReport } from '../sweep'
import type { Document } from './cosmos-items'
import type { Overflow, OverflowBlob } from './overflow'

const MINUTE = 60_000
/** How long after its upload a write may still link a blob. */
export const LINK_WITHIN = 60 * MINUTE
const KEEP_LINKABLE = 24 * LINK_WITHIN
// On an account without strong consistency, a younger blob could be judged by a replica that is behind.
const KEEP_UNLINKED = 10 * MINUTE

type ReadDocument = (name: string, signal?: AbortSignal) => Promise<Document | undefined>

/** Finds the blobs that no item points to. ETags are never reused, so one that is unlinked and unlinkable stays so. */
export class OverflowGarbage {
  constructor(
    private readonly overflow: Overflow,
    private readonly read: ReadDocument,
  ) {}

  /** Removes those of the blobs that no item points to, or ever can. */
  collect(blobs: OverflowBlob[], signal?: AbortSignal): Promise<void> {
    return forEachBounded(blobs, signal, async ({ name, item, replaces }) => {
      const document = await this.read(item, signal)
      if (document && (document.overflow === name || document._etag === replaces)) return
      await this.overflow.remove(name, signal)
    })
  }

  async purge(namePrefix: string, signal?: AbortSignal): Promise<void> {
    const blobs = await this.overflow.list([this.overflow.prefixOf(namePrefix), this.overflow.release1Folder], signal)
    await this.collect(
      blobs.filter(({ item }) => item.startsWith(namePrefix)),
      signal,
    )
  }

  sweep({ signal, dryRun = false, now = Date.now() }: SweepOptions): Promise<SweepReport> {
    return runSweep(signal, (countOne) =>
      this.overflow.visitAll(!dryRun, signal, async ({ name, item, replaces, storedAt }) => {
        if (storedAt + (replaces ? KEEP_UNLINKED : KEEP_LINKABLE) > now) return
        const document = await this.read(item, signal)
        if (document?.overflow === name && !hasExpired(document, now)) return
        if (document && document._etag === replaces && storedAt + KEEP_LINKABLE > now) return
        if (dryRun || (await this.overflow.remove(name, signal))) countOne()
      }),
    )
  }
}
