import { forEachBounded } from '../batch'
import { LostAnswer } from '../service/requests'
import { ServiceStorage } from '../service/service-storage'
import { hasExpired } from '../status-table'
import { runSweep, type SweepOptions, type SweepReport } from '../sweep'
import { BlobContainer, type BlobStorageOptions } from './blob-container'
import { BlobItems, expiryTag } from './blob-items'

const SWEEP_PAGE_SIZE = 200

/**
 * Storage V2 in one Azure Blob Storage container. An item is a JSON blob, `{ format, key, value }`, whose name spells
 * its key: `users/7` is `users-2f7`. Past 700 characters a name ends in a hash, and listing that key costs a read.
 */
export class BlobStorage extends ServiceStorage {
  readonly #container: BlobContainer
  readonly #items: BlobItems

  constructor(options: BlobStorageOptions) {
    const container = new BlobContainer(options)
    const items = new BlobItems(container)
    super(items)
    this.#container = container
    this.#items = items
  }

  /** Removes expired items. It finds them by index tag, so it costs nothing for the items that stay. */
  sweep({ signal, dryRun = false, now = Date.now() }: SweepOptions = {}): Promise<SweepReport> {
    return runSweep(signal, async (countOne) => {
      let position: string | undefined
      do {
        const page = await this.#findExpired(now, position, signal)
        await forEachBounded(page.names, signal, async (name) => {
          // The tag index lags behind writes, so the item itself decides, and its ETag guards against a rewrite.
          const item = await this.#items.inspect(name, signal)
          if (!item || !hasExpired(item, now)) return
          if (dryRun || (await this.#items.remove(name, item.etag, signal).catch(leaveForNextSweep))) countOne()
        })
        position = page.position
      } while (position)
    })
  }

  #findExpired(now: number, position?: string, signal?: AbortSignal): Promise<{ names: string[]; position?: string }> {
    return this.#container.send({ repeatable: true, signal }, async (client, abortSignal) => {
      const blobs = client.findBlobsByTags(`"expires" <= '${expiryTag(now)}'`, { abortSignal })
      const page = await blobs.byPage({ continuationToken: position, maxPageSize: SWEEP_PAGE_SIZE }).next()
      if (page.done) return { names: [] }
      return { names: page.value.blobs.map(({ name }) => name), position: page.value.continuationToken }
    })
  }
}

function leaveForNextSweep(error: unknown): false {
  if (error instanceof LostAnswer) return false
  throw error
}
