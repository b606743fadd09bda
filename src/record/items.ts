// A thread's immutable items. Each is written once under a fresh name, and counts only when a commit links it.
import { LRUCache } from 'lru-cache'
import type { StorageV2 } from '../storage/contract'
import { ThreadError } from './errors'
import { FORMAT, type Payload } from './head'
import { itemsPrefix } from './names'
import type { Clock, Ids } from './ports'

/** Even with every character escaped, a part fits one Cosmos item. */
const PART_LENGTH = 256 * 1024
const INLINE_LENGTH = 2048
const CACHE_LENGTH = 12 * 1024 * 1024
/** Cleanup leaves an unlinked item for a day. A writer stops counting on it long before. */
const LINKABLE_MS = 3_600_000

export type ItemKind = 'segment' | 'payload'

/** An id is its kind's letter, the time in base 36, ten random digits and, if it has several parts, their number. */
export function itemCreatedAt(id: string): number {
  return parseInt(id.slice(1, 10), 36)
}

function partKeys(path: string): string[] {
  const count = Number(/\.(\d+)$/.exec(path)?.[1] ?? 1)
  return count === 1 ? [path] : Array.from({ length: count }, (_, part) => `${path}/${part}`)
}

export function assertFormat(item: { format?: unknown }, what: string): void {
  if (item.format === 1 || item.format === FORMAT) return
  const found = JSON.stringify(item.format)
  throw new ThreadError(
    'unknown_format',
    `${what} has format ${found}, and this build reads up to ${FORMAT}. Upgrade it.`,
  )
}

/** Reads and writes items' texts by path, behind a cache of bounded size. */
export class ItemShelf {
  readonly #cache = new LRUCache<string, string>({
    maxSize: CACHE_LENGTH,
    sizeCalculation: (text) => text.length + 200,
  })
  readonly #loading = new Map<string, Promise<string>>()

  constructor(private readonly storage: StorageV2) {}

  read(path: string): string | Promise<string> {
    const known = this.#cache.get(path) ?? this.#loading.get(path)
    if (known !== undefined) return known
    const loading = this.#load(path).finally(() => this.#loading.delete(path))
    this.#loading.set(path, loading)
    return loading
  }

  async #load(path: string): Promise<string> {
    const results = await this.storage.read<{ format: number; text: string }>(partKeys(path))
    let text = ''
    for (const { value } of results) {
      if (!value) throw new ThreadError('item_missing', `The stored item ${path} is missing. Restore it from a backup.`)
      assertFormat(value, `The stored item ${path}`)
      text += value.text
    }
    this.#cache.set(path, text)
    return text
  }

  async write(texts: Map<string, string>): Promise<void> {
    const parts = [...texts].flatMap(([path, text]) =>
      partKeys(path).map((key, part) => [
        key,
        { format: FORMAT, text: text.slice(part * PART_LENGTH, (part + 1) * PART_LENGTH) },
      ]),
    )
    // An upsert can be repeated after a lost answer, and no other writer has these names.
    const results = await this.storage.write(Object.fromEntries(parts))
    results.assertSucceeded()
    for (const [path, text] of texts) this.#cache.set(path, text)
  }

  async remove(paths: string[]): Promise<void> {
    await this.storage.delete(paths.flatMap(partKeys))
  }
}

/** The items that one commit has made over all of its attempts, so that an attempt reuses those of the one before. */
export class NewItems {
  readonly texts = new Map<string, string>()
  readonly written = new Set<string>()
  /** Those that the current attempt made. */
  used = new Set<string>()
  readonly #idByContent = new Map<string, string>()

  constructor(private readonly ports: { clock: Clock; ids: Ids }) {}

  add(folder: string, kind: ItemKind, text: string): string {
    const now = this.ports.clock.now()
    const content = folder + kind + text
    let id = this.#idByContent.get(content)
    if (id === undefined || now - itemCreatedAt(id) > LINKABLE_MS) {
      const parts = Math.ceil(text.length / PART_LENGTH)
      id = kind[0] + Math.floor(now).toString(36).padStart(9, '0') + this.ports.ids.next(10)
      if (parts > 1) id += `.${parts}`
      this.#idByContent.set(content, id)
      this.texts.set(folder + id, text)
    }
    this.used.add(folder + id)
    return id
  }

  unwritten(): Map<string, string> {
    return new Map([...this.texts].filter(([path]) => this.used.has(path) && !this.written.has(path)))
  }
}

/** The items of one generation of one thread. Only a commit can add to them. */
export class Items {
  readonly folder: string

  constructor(
    private readonly shelf: ItemShelf,
    threadId: string,
    generation: number,
    private readonly added?: NewItems,
  ) {
    this.folder = `${itemsPrefix(threadId)}${generation}/`
  }

  async text(id: string): Promise<string> {
    return this.added?.texts.get(this.folder + id) ?? this.shelf.read(this.folder + id)
  }

  async payloadText(payload: Payload): Promise<string> {
    return 'json' in payload ? payload.json : this.text(payload.item)
  }

  async load<T>(payload: Payload<T>): Promise<T> {
    return JSON.parse(await this.payloadText(payload)) as T
  }

  add(kind: ItemKind, text: string): string {
    if (!this.added) throw new Error('Items are added only within a commit.')
    return this.added.add(this.folder, kind, text)
  }

  keepText(json: string): Payload {
    return json.length <= INLINE_LENGTH ? { json } : { item: this.add('payload', json) }
  }

  keep<T>(value: T): Payload<T> {
    return this.keepText(JSON.stringify(value) ?? 'null') as Payload<T>
  }
}
