import type { Container, ItemResponse, RequestOptions } from '@azure/cosmos'
import { MAX_TTL_SECONDS } from '../call-input'
import type { StorageValue } from '../contract'
import { StorageServiceError } from '../errors'
import { statusOf } from '../service/failure'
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
import type { Request } from '../service/requests'
import { hasExpired } from '../status-table'
import type { CosmosConnection } from './cosmos-connection'

/** The key and value are kept as JSON text, out of reach of the service's rules for nesting, numbers and Unicode. */
export interface Document {
  id: string
  format: number
  key: string
  writeId: string
  json?: string
  /** The blob that holds the value, in place of `json`. */
  overflow?: string
  expiresAt?: number
  ttl?: number
  _etag?: string
}

// Leaves room within 2 MB for the longest key and the service's own fields.
const INLINE_BYTES = 1_900_000

export function fitsInItem(text: string): boolean {
  if (text.length * 3 <= INLINE_BYTES) return true
  return text.length <= INLINE_BYTES && Buffer.byteLength(JSON.stringify(text)) <= INLINE_BYTES
}

export class CosmosItems implements ItemService {
  // Cosmos quotes its ETags and the local server does not, so they are passed back exactly as they came.
  readonly etagPattern: RegExp = /^("?)[0-9A-Fa-f-]{36}\1$/

  constructor(private readonly connection: CosmosConnection) {}

  async get(name: string, signal?: AbortSignal): Promise<(ItemState & { value: StorageValue }) | undefined> {
    let vanished: string | undefined
    for (;;) {
      const document = await this.document(name, signal)
      if (!document || hasExpired(document, Date.now())) return undefined
      if (document.format !== FORMAT) throw unreadableItem(name)
      const text = document.overflow ? await this.load(document.overflow, signal) : document.json
      if (text !== undefined) return { ...this.stateOf(document), value: parseValue(name, text) }
      // The blob goes when the item changes, which it may have done just after we read it. If not, data is lost.
      if (document.overflow === vanished) throw unreadableItem(name)
      vanished = document.overflow
    }
  }

  async inspect(name: string, signal?: AbortSignal): Promise<ItemState | undefined> {
    const document = await this.document(name, signal)
    return document && this.stateOf(document)
  }

  document(name: string, signal?: AbortSignal): Promise<Document | undefined> {
    return this.connection.send({ repeatable: true, signal }, async (container, abortSignal) => {
      const found = await this.connection.answer(container.item(name, name).read<Document>({ abortSignal }), 404)
      return found?.resource
    })
  }

  async put(item: NewItem, condition: PutCondition, signal?: AbortSignal): Promise<string | undefined> {
    const document = documentOf(item, { json: item.text })
    return this.save(document, condition, { repeatable: false, signal, bytes: item.text.length })
  }

  remove(name: string, etag: string | undefined, signal?: AbortSignal): Promise<boolean> {
    return this.connection.send({ repeatable: false, signal }, async (container, abortSignal) => {
      const deletion = container.item(name, name).delete({ abortSignal, accessCondition: ifMatch(etag) })
      return (await this.connection.answer(deletion, 404, 412)) !== undefined
    })
  }

  // The SDK gives no usable continuation for an ordered query across partitions, so the position is the last id.
  list(prefix: string, position: string | undefined, limit: number, signal?: AbortSignal): Promise<NamePage> {
    const query = {
      query: `SELECT TOP ${limit + 1} c.id, c.format, c.key, c.expiresAt FROM c WHERE STARTSWITH(c.id, @prefix) AND c.id > @after ORDER BY c.id`,
      parameters: [
        { name: '@prefix', value: prefix },
        { name: '@after', value: position ?? '' },
      ],
    }
    return this.connection.send({ repeatable: true, signal, bytes: limit * 1024 }, async (container, abortSignal) => {
      const found = await container.items
        .query<Document>(query, { abortSignal, maxItemCount: limit + 1 })
        .fetchAll()
        .catch((error: unknown) => {
          throw statusOf(error) === 404 ? this.connection.missing() : error
        })
      this.connection.charge(found.requestCharge)
      const page = found.resources.slice(0, limit)
      const entries = page
        .filter(({ format }) => format === FORMAT)
        .map(({ key, expiresAt }) => ({ key: JSON.parse(key) as string, expiresAt }))
      return { entries, position: found.resources.length > limit ? page.at(-1)!.id : undefined }
    })
  }

  /** `check` runs just before each attempt. */
  protected save(
    document: Document,
    condition: PutCondition,
    request: Request,
    check?: () => void,
  ): Promise<string | undefined> {
    return this.connection.send(request, async (container, abortSignal) => {
      check?.()
      const answer = await this.#write(container, document, condition, abortSignal)
      return answer && requireEtag(answer.etag)
    })
  }

  protected stateOf({ _etag, writeId, expiresAt }: Document): ItemState {
    return { etag: requireEtag(_etag), writeId, expiresAt }
  }

  protected load(_blob: string, _signal?: AbortSignal): Promise<string | undefined> {
    throw new StorageServiceError(
      'container_missing',
      'The value is kept in a blob. Set the "overflow" option to read it.',
    )
  }

  #write(
    container: Container,
    document: Document,
    condition: PutCondition,
    abortSignal: AbortSignal,
  ): Promise<Pick<ItemResponse<Document>, 'etag' | 'headers'> | undefined> {
    const { connection } = this
    if (condition === 'none') return connection.answer(container.items.upsert(document, { abortSignal }))
    if (condition === 'missing') return connection.answer(container.items.create(document, { abortSignal }), 409)
    // Never an upsert, which ignores If-Match on a missing item and would bring back one that was just deleted.
    const options = { abortSignal, accessCondition: ifMatch(condition === 'exists' ? undefined : condition.etag) }
    return connection.answer(container.item(document.id, document.id).replace(document, options), 404, 412)
  }
}

export function documentOf(
  { name, key, writeId, expiresAt, ttl }: NewItem,
  content: Pick<Document, 'json' | 'overflow'>,
): Document {
  const document: Document = { id: name, format: FORMAT, key: JSON.stringify(key), writeId, expiresAt, ...content }
  // The service counts whole seconds from a rounded time, and must not remove the item before it expires.
  if (ttl !== undefined) document.ttl = Math.min(Math.ceil(ttl) + 1, MAX_TTL_SECONDS)
  return document
}

function parseValue(name: string, text: string): StorageValue {
  try {
    return JSON.parse(text) as StorageValue
  } catch {
    throw unreadableItem(name)
  }
}

function ifMatch(etag: string | undefined): RequestOptions['accessCondition'] {
  return etag === undefined ? undefined : { type: 'IfMatch', condition: etag }
}
