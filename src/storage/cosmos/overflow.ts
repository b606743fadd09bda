import { randomUUID } from 'node:crypto'
import { forEachBounded } from '../batch'
import { ifConditionFailed, type BlobContainer } from '../blob/blob-container'
import type { NewItem } from '../service/item-service'

const PAGE_SIZE = 200
// Leaves room for the scope within a blob name's 1,024 characters.
const NAME_START = 400

export interface OverflowBlob {
  name: string
  /** The name of the item whose value it holds. */
  item: string
  /** The only ETag of that item from which a write can link this blob. Release 1 recorded none. */
  replaces?: string
  storedAt: number
}

/** Values too large for Cosmos. Each is written once under a fresh name, and counts only while an item points to it. */
export class Overflow {
  /** `scope` keeps Cosmos containers that share a blob container from removing each other's values. */
  constructor(
    private readonly container: BlobContainer,
    private readonly scope: string,
  ) {}

  /** The blob's name begins with its item's, so that it can be found when nothing points to it. */
  async store(item: NewItem, replaces: string, signal?: AbortSignal): Promise<string> {
    const name = `${this.folderOf(item.name)}${randomUUID()}`
    await this.#upload(name, item.text, { item: item.name, replaces: encodeURIComponent(replaces) }, signal)
    return name
  }

  async load(name: string, signal?: AbortSignal): Promise<string | undefined> {
    return (await this.container.download(name, signal))?.bytes.toString()
  }

  async remove(name: string, signal?: AbortSignal): Promise<boolean> {
    const answer = await this.container.send({ repeatable: true, signal }, (client, abortSignal) =>
      client.getBlobClient(name).delete({ abortSignal, deleteSnapshots: 'include' }).catch(ifConditionFailed),
    )
    return answer !== undefined
  }

  folderOf(itemName: string): string {
    return `${this.prefixOf(itemName)}/`
  }

  prefixOf(namePrefix: string): string {
    return `${this.scope}/items/${namePrefix.slice(0, NAME_START)}`
  }

  /** Release 1 named a blob by its write's id alone. */
  get release1Folder(): string {
    return `${this.scope}/values/`
  }

  async list(prefixes: string[], signal?: AbortSignal): Promise<OverflowBlob[]> {
    const blobs: OverflowBlob[] = []
    for (const prefix of prefixes) {
      let position: string | undefined
      do {
        const page = await this.#page(prefix, position, signal)
        blobs.push(...page.blobs)
        position = page.position
      } while (position)
    }
    return blobs
  }

  /** Visits every blob. With `resume` it goes on where the last visit stopped, which may be on another instance. */
  async visitAll(
    resume: boolean,
    signal: AbortSignal | undefined,
    visit: (blob: OverflowBlob) => Promise<void>,
  ): Promise<void> {
    const bookmark = `${this.scope}/sweep-position`
    let position = (resume && (await this.load(bookmark, signal))) || undefined
    do {
      const page = await this.#page(`${this.scope}/`, position, signal)
      await forEachBounded(page.blobs, signal, visit)
      if (resume && page.position !== position) await this.#upload(bookmark, page.position ?? '', {}, signal)
      position = page.position
    } while (position)
  }

  async #page(
    prefix: string,
    from: string | undefined,
    signal?: AbortSignal,
  ): Promise<{ blobs: OverflowBlob[]; position?: string }> {
    const page = await this.container.listPage(prefix, from, PAGE_SIZE, signal)
    const blobs = page.blobs.flatMap(({ name, metadata: { item, replaces } = {}, properties }) =>
      item
        ? [
            {
              name,
              item,
              replaces: replaces && decodeURIComponent(replaces),
              storedAt: properties.lastModified.getTime(),
            },
          ]
        : [],
    )
    return { blobs, position: page.position }
  }

  async #upload(name: string, text: string, metadata: Record<string, string>, signal?: AbortSignal): Promise<void> {
    const body = Buffer.from(text)
    await this.container.send({ repeatable: true, signal, bytes: body.length }, (client, abortSignal) =>
      client.getBlockBlobClient(name).upload(body, body.length, { metadata, abortSignal }),
    )
  }
}
