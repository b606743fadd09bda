import type { BlobItem, BlobRequestConditions } from '@azure/storage-blob'
import { forEachBounded } from '../batch'
import type { StorageValue } from '../contract'
import { isHashed, keyOf } from '../service/item-name'
import {
  FORMAT,
  requireEtag,
  unreadableItem,
  type ItemService,
  type ItemState,
  type NamePage,
  type NewItem,
  type PutCondition,
} from '../service/item-service'
import { ifConditionFailed, ifMissing, type BlobContainer } from './blob-container'

// More than the first line of an item takes with the longest key.
const FIRST_LINE_BYTES = 32 * 1024

/** Index tags compare as text. */
export function expiryTag(time: number): string {
  return String(Math.floor(time)).padStart(15, '0')
}

/** An item is a JSON blob `{format, key, value}`. The value starts on line two, so the key can be read without it. */
export class BlobItems implements ItemService {
  readonly etagPattern = /^0x[0-9A-Fa-f]{1,32}$/

  constructor(private readonly container: BlobContainer) {}

  async get(name: string, signal?: AbortSignal): Promise<(ItemState & { value: StorageValue }) | undefined> {
    const blob = await this.container.download(name, signal)
    return blob && { ...stateOf(blob.properties), value: parseItem(name, blob.bytes.toString()).value }
  }

  async inspect(name: string, signal?: AbortSignal): Promise<ItemState | undefined> {
    const properties = await this.container.send({ repeatable: true, signal }, (client, abortSignal) =>
      client.getBlobClient(name).getProperties({ abortSignal }).catch(ifMissing),
    )
    return properties && stateOf(properties)
  }

  put(item: NewItem, condition: PutCondition, signal?: AbortSignal): Promise<string | undefined> {
    const { name, key, text, writeId, expiresAt } = item
    const body = Buffer.from(`{"format":${FORMAT},"key":${JSON.stringify(key)}\n,"value":${text}}`)
    const expiry = expiresAt === undefined ? undefined : { expires: expiryTag(expiresAt) }
    return this.container.send({ repeatable: false, signal, bytes: body.length }, async (client, abortSignal) => {
      // The tag lets the sweep find what has expired. Reads go by the metadata, which comes with the blob.
      const options = {
        abortSignal,
        conditions: headersFor(condition),
        metadata: { write: writeId, ...expiry },
        tags: expiry,
      }
      const answer = await client.getBlockBlobClient(name).upload(body, body.length, options).catch(ifConditionFailed)
      return answer && unquote(answer.etag)
    })
  }

  remove(name: string, etag: string | undefined, signal?: AbortSignal): Promise<boolean> {
    return this.container.send({ repeatable: false, signal }, async (client, abortSignal) => {
      const options = {
        abortSignal,
        conditions: headersFor(etag ? { etag } : 'none'),
        deleteSnapshots: 'include' as const,
      }
      return (await client.getBlobClient(name).delete(options).catch(ifConditionFailed)) !== undefined
    })
  }

  async list(prefix: string, position: string | undefined, limit: number, signal?: AbortSignal): Promise<NamePage> {
    const page = await this.container.listPage(prefix, position, limit, signal)
    const keys = new Array<string | undefined>(page.blobs.length)
    await forEachBounded(page.blobs, signal, async ({ name }, index) => {
      keys[index] = isHashed(name) ? await this.#readKey(name, signal) : keyOf(name)
    })
    const entries = page.blobs.flatMap(({ metadata }, index) => {
      const key = keys[index]
      return key === undefined ? [] : [{ key, expiresAt: expiryIn(metadata) }]
    })
    return { entries, position: page.position }
  }

  async #readKey(name: string, signal?: AbortSignal): Promise<string | undefined> {
    const blob = await this.container.download(name, signal, FIRST_LINE_BYTES)
    return blob && parseItem(name, `${blob.bytes.toString('utf8', 0, blob.bytes.indexOf('\n'))}}`).key
  }
}

function parseItem(name: string, text: string): { key: string; value: StorageValue } {
  try {
    const item = JSON.parse(text) as { format: unknown; key: string; value: StorageValue }
    if (item.format === FORMAT) return item
  } catch {
    // The parser's message would quote the content.
  }
  throw unreadableItem(name)
}

function stateOf({ etag, metadata }: { etag?: string; metadata?: BlobItem['metadata'] }): ItemState {
  return { etag: unquote(etag), writeId: metadata?.write, expiresAt: expiryIn(metadata) }
}

function unquote(etag: string | undefined): string {
  return requireEtag(etag).replaceAll('"', '')
}

function expiryIn(metadata: BlobItem['metadata']): number | undefined {
  return metadata?.expires ? Number(metadata.expires) : undefined
}

function headersFor(condition: PutCondition): BlobRequestConditions {
  if (typeof condition === 'object') return { ifMatch: `"${condition.etag}"` }
  return { none: {}, missing: { ifNoneMatch: '*' }, exists: { ifMatch: '*' } }[condition]
}
