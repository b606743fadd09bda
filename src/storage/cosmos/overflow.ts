import { forEachBounded } from '../batch'
import { ifConditionFailed, type BlobContainer } from '../blob/blob-container'
import { StorageServiceError } from '../errors'
import type { NewItem } from '../service/item-service'
import { runSweep, type SweepOptions, type SweepReport } from '../sweep'

const HOUR = 3_600_000
const LINK_WITHIN = HOUR
const KEEP_UNLINKED = 24 * HOUR
const SWEEP_PAGE_SIZE = 200

export interface StoredValue {
  name: string
  /** Throws once a sweep could be near to taking the blob for garbage. */
  assertLinkable(): void
}

/** Values too large for Cosmos. Each is written once under a fresh name, and counts only while an item points to it. */
export class Overflow {
  /** `scope` keeps Cosmos containers that share a blob container from sweeping each other's values. */
  constructor(
    private readonly container: BlobContainer,
    private readonly scope: string,
  ) {}

  async store(item: NewItem, signal?: AbortSignal): Promise<StoredValue> {
    const name = `${this.scope}/values/${item.writeId}`
    const deadline = Date.now() + LINK_WITHIN
    await this.#upload(name, item.text, { item: item.name }, signal)
    const assertLinkable = (): void => {
      if (Date.now() < deadline) return
      throw new StorageServiceError('storage_unavailable', 'The write stalled for an hour and was given up. Try again.')
    }
    return { name, assertLinkable }
  }

  async load(name: string, signal?: AbortSignal): Promise<string | undefined> {
    return (await this.container.download(name, signal))?.bytes.toString()
  }

  /** `linkOf` names the blob that an item points to now. A blob that was unlinked is never linked again. */
  sweep(
    { signal, dryRun = false, now = Date.now() }: SweepOptions,
    linkOf: (itemName: string) => Promise<string | undefined>,
  ): Promise<SweepReport> {
    return runSweep(signal, async (countOne) => {
      // The position is stored because the next sweep may run on another instance.
      const bookmark = `${this.scope}/sweep-position`
      let position = dryRun ? undefined : (await this.load(bookmark, signal)) || undefined
      do {
        const page = await this.container.listPage(`${this.scope}/values/`, position, SWEEP_PAGE_SIZE, signal)
        await forEachBounded(page.blobs, signal, async ({ name, metadata, properties }) => {
          if (!metadata?.item || properties.lastModified.getTime() + KEEP_UNLINKED > now) return
          if ((await linkOf(metadata.item)) === name) return
          if (dryRun || (await this.#remove(name, signal))) countOne()
        })
        if (!dryRun && page.position !== position) await this.#upload(bookmark, page.position ?? '', {}, signal)
        position = page.position
      } while (position)
    })
  }

  async #upload(name: string, text: string, metadata: Record<string, string>, signal?: AbortSignal): Promise<void> {
    const body = Buffer.from(text)
    await this.container.send({ repeatable: true, signal, bytes: body.length }, (client, abortSignal) =>
      client.getBlockBlobClient(name).upload(body, body.length, { metadata, abortSignal }),
    )
  }

  #remove(name: string, signal?: AbortSignal): Promise<unknown> {
    return this.container.send({ repeatable: true, signal }, (client, abortSignal) =>
      client.getBlobClient(name).delete({ abortSignal, deleteSnapshots: 'include' }).catch(ifConditionFailed),
    )
  }
}
