import { BlobContainer } from '../blob/blob-container'
import type { KeyWrite } from '../call-input'
import type { CallOptions } from '../contract'
import { quoteKey, StorageInputError } from '../errors'
import { namePrefix, spell } from '../service/item-name'
import { ServiceStorage } from '../service/service-storage'
import type { SweepOptions, SweepReport } from '../sweep'
import { CosmosConnection, type CosmosStorageOptions } from './cosmos-connection'
import { CosmosItems, fitsInItem } from './cosmos-items'
import { Overflow } from './overflow'
import type { OverflowGarbage } from './overflow-garbage'
import { OverflowItems } from './overflow-items'

/**
 * Storage V2 in one Azure Cosmos DB container, whose partition key is checked by one request before the first call.
 * Values are stored as JSON text. An item whose value is in `overflow` points to that blob.
 */
export class CosmosStorage extends ServiceStorage {
  readonly #garbage?: OverflowGarbage

  constructor(options: CosmosStorageOptions) {
    const connection = new CosmosConnection(options)
    const scope = `${spell(options.database)}/${spell(options.container)}`
    const items =
      options.overflow && new OverflowItems(connection, new Overflow(new BlobContainer(options.overflow), scope))
    super(items ?? new CosmosItems(connection), items ? undefined : refuseOverflow)
    this.#garbage = items?.garbage
  }

  /** Removes the expired items under the prefix, and each of its overflow blobs that no item points to or ever can. */
  override async purge(prefix: string, options: CallOptions = {}): Promise<void> {
    // Reservations go with the expired items, and then no write that is under way can link its blob.
    await super.purge(prefix, options)
    await this.#garbage?.purge(namePrefix(prefix), options.signal)
  }

  /**
   * Removes the overflow blobs that changes have left behind. Cosmos removes expired items itself. A change removes
   * the blob that it displaces, unless it crashes, or is a small `upsert` by an instance that never saw the large
   * value. Such a blob goes with the first sweep ten minutes later, and a crashed write's own can stay for a day.
   */
  async sweep(options: SweepOptions = {}): Promise<SweepReport> {
    return this.#garbage?.sweep(options) ?? { removed: 0, done: true }
  }
}

function refuseOverflow({ key, text }: KeyWrite): void {
  if (fitsInItem(text)) return
  const message = `The value of ${quoteKey(key)} is over the 2 MB of a Cosmos item. Set the "overflow" option.`
  throw new StorageInputError('value_too_large', message)
}
