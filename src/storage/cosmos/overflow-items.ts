import { forEachBounded } from '../batch'
import { StorageServiceError } from '../errors'
import type { ItemState, NewItem, PutCondition } from '../service/item-service'
import type { CosmosConnection } from './cosmos-connection'
import { CosmosItems, documentOf, fitsInItem, type Document } from './cosmos-items'
import type { Overflow } from './overflow'
import { LINK_WITHIN, OverflowGarbage } from './overflow-garbage'

const REMEMBERED_NAMES = 1000

/**
 * Items whose large values lie in blobs. A blob is linked only by a write that is conditional on the ETag which the
 * blob records, so any other change to the item makes it garbage for good, whatever became of its writer.
 */
export class OverflowItems extends CosmosItems {
  // A large item's ETag ends in "+", so that a conditional change needs no read to learn of the blob.
  // If release 1 wrote the blob, its id follows.
  override readonly etagPattern = /^("?)[0-9A-Fa-f-]{36}\1(\+[\w-]*)?$/
  // A change without one could hit a reservation, or a blob that it knows nothing of.
  readonly needsEtags = true
  readonly garbage: OverflowGarbage
  /** Items last seen large, for an upsert, which reads nothing first. What this misses is left to the sweep. */
  readonly #large = new Set<string>()

  constructor(
    connection: CosmosConnection,
    private readonly overflow: Overflow,
  ) {
    super(connection)
    this.garbage = new OverflowGarbage(overflow, (name, signal) => this.document(name, signal))
  }

  override async put(item: NewItem, condition: PutCondition, signal?: AbortSignal): Promise<string | undefined> {
    const large = !fitsInItem(item.text)
    let etag: string | undefined
    if (typeof condition === 'object') etag = condition.etag
    else if (large || (condition === 'none' && this.#large.has(item.name)))
      etag = await this.#pin(item, condition, signal)
    else return super.put(item, condition, signal)
    if (!etag) return undefined
    return this.#displace(item.name, etag, large, signal, (plain) =>
      large ? this.#link(item, plain, signal) : super.put(item, { etag: plain }, signal),
    )
  }

  override remove(name: string, etag: string | undefined, signal?: AbortSignal): Promise<boolean> {
    if (!etag) return super.remove(name, etag, signal)
    return this.#displace(name, etag, false, signal, (plain) => super.remove(name, plain, signal))
  }

  protected override stateOf(document: Document): ItemState {
    const state = super.stateOf(document)
    this.#remember(document.id, document.overflow !== undefined)
    if (!document.overflow) return state
    const folder = this.overflow.release1Folder
    const id = document.overflow.startsWith(folder) ? document.overflow.slice(folder.length) : ''
    return { ...state, etag: `${state.etag}+${id}` }
  }

  protected override load(blob: string, signal?: AbortSignal): Promise<string | undefined> {
    return this.overflow.load(blob, signal)
  }

  /** An ETag to write on, or undefined if the condition fails. A missing item is reserved by one that has expired. */
  async #pin(item: NewItem, condition: PutCondition, signal?: AbortSignal): Promise<string | undefined> {
    const current = await this.inspect(item.name, signal)
    if (current) return condition === 'missing' ? undefined : current.etag
    if (condition === 'exists') return undefined
    const reservation = documentOf({ ...item, writeId: '', expiresAt: 1, ttl: LINK_WITHIN / 1000 }, {})
    return this.save(reservation, 'missing', { repeatable: true, signal })
  }

  async #link(item: NewItem, etag: string, signal?: AbortSignal): Promise<string | undefined> {
    const deadline = Date.now() + LINK_WITHIN
    const overflow = await this.overflow.store(item, etag, signal)
    const linked = await this.save(documentOf(item, { overflow }), { etag }, { repeatable: false, signal }, () => {
      if (Date.now() < deadline) return
      throw new StorageServiceError('storage_unavailable', 'The write stalled for an hour and was given up. Try again.')
    })
    if (!linked) await this.overflow.remove(overflow, signal).catch(leaveToSweep)
    return linked && `${linked}+`
  }

  /** Makes a conditional change, and removes the blobs that it turns into garbage. */
  async #displace<T>(
    name: string,
    etag: string,
    large: boolean,
    signal: AbortSignal | undefined,
    change: (plainEtag: string) => Promise<T>,
  ): Promise<T> {
    const [plain = '', id] = etag.split('+')
    if (id === undefined && !large) return change(plain)
    const prefixes = [this.overflow.folderOf(name), ...(id ? [this.overflow.release1Folder + id] : [])]
    const blobs = async () => (await this.overflow.list(prefixes, signal)).filter(({ item }) => item === name)
    // Whatever was stored before a change that succeeds belongs to that ETag or an earlier one.
    const earlier = (await blobs().catch(leaveToSweep)) ?? []
    const changed = await change(plain).catch(async (error: unknown) => {
      await blobs()
        .then((found) => this.garbage.collect(found, signal))
        .catch(leaveToSweep)
      throw error
    })
    if (!changed) return changed
    this.#remember(name, large)
    await forEachBounded(earlier, signal, async (blob) => void (await this.overflow.remove(blob.name, signal))).catch(
      leaveToSweep,
    )
    return changed
  }

  #remember(name: string, large: boolean): void {
    this.#large.delete(name)
    if (large) this.#large.add(name)
    if (this.#large.size > REMEMBERED_NAMES) this.#large.delete(this.#large.values().next().value!)
  }
}

/** A change that was made must not look failed because its garbage stayed. */
function leaveToSweep(): undefined {
  return undefined
}
