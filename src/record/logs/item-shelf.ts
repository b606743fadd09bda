// How immutable items are stored, and the cache in front of them.
import { LRUCache } from 'lru-cache'
import { Room } from '../../room'
import type { StorageV2 } from '../../storage/contract'
import { ThreadError } from '../errors'
import { pack, unpack, type Packed } from '../format/packing'
import { FORMAT } from '../head'

/** Even with every character escaped, a part fits one Cosmos item. */
export const PART_LENGTH = 256 * 1024
const CACHE_LENGTH = 12 * 1024 * 1024

/** A bundle is small enough for one part. Its sections repeat each other, so it is packed. */
type StoredPart = { format: number } & ({ text: string } | Packed)

const isBundle = (path: string): boolean => path[path.lastIndexOf('/') + 1] === 'b'

/** A bundle's text has a line of JSON for each section, which is empty once the section has been removed. */
export const sectionsOf = (text: string): string[] => text.split('\n')

function storedPart(path: string, text: string): StoredPart {
  if (!isBundle(path)) return { format: FORMAT, text }
  return { format: FORMAT, ...pack(sectionsOf(text).map((section) => JSON.parse(section || 'null'))) }
}

function textOf(part: StoredPart): string {
  if ('text' in part) return part.text
  return (unpack(part) as unknown[]).map((section) => (section === null ? '' : JSON.stringify(section))).join('\n')
}

export function itemMissing(path: string): ThreadError {
  return new ThreadError('item_missing', `The stored item ${path} is missing. Restore it from a backup.`)
}

function partKeys(path: string): string[] {
  const count = Number(/\.(\d+)$/.exec(path)?.[1] ?? 1)
  return count === 1 ? [path] : Array.from({ length: count }, (_, part) => `${path}/${part}`)
}

export function assertFormat(item: { format?: unknown }, what: string): void {
  if (item.format === 1 || item.format === 2 || item.format === FORMAT) return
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
    // A large item is held twice while it loads: in parts, and whole.
    fetchMethod: (path) => this.#room.use(2 * (partKeys(path).length - 1) * PART_LENGTH, () => this.#load(path)),
    // Its readers still get an item that was evicted while it loaded.
    ignoreFetchAbort: true,
  })
  readonly #room = new Room()

  constructor(private readonly storage: StorageV2) {}

  read(path: string): Promise<string> {
    return this.#cache.forceFetch(path)
  }

  /** Asks storage, since the cache outlasts an erasure. It reads only the last part, which is the smallest. */
  async has(path: string): Promise<boolean> {
    const [last] = await this.storage.read(partKeys(path).slice(-1))
    return last?.value !== undefined
  }

  async #load(path: string): Promise<string> {
    const results = await this.storage.read<StoredPart>(partKeys(path))
    let text = ''
    for (const { value } of results) {
      if (!value) throw itemMissing(path)
      assertFormat(value, `The stored item ${path}`)
      text += textOf(value)
    }
    return text
  }

  async write(texts: Map<string, string>): Promise<void> {
    const parts = [...texts].flatMap(([path, text]) =>
      partKeys(path).map((key, part) => [
        key,
        storedPart(path, text.slice(part * PART_LENGTH, (part + 1) * PART_LENGTH)),
      ]),
    )
    // An upsert can be repeated after a lost answer, and no other writer has these names.
    const results = await this.storage.write(Object.fromEntries(parts))
    results.assertSucceeded()
    for (const [path, text] of texts) this.#cache.set(path, text)
  }

  /** The one change that an item ever sees. The condition keeps it from bringing back what was removed meanwhile. */
  async removeSections(path: string, stays: (section: number) => boolean): Promise<void> {
    const { value, version } = (await this.storage.read<StoredPart>([path])).get(path)
    this.#cache.delete(path)
    if (!value) return
    const text = sectionsOf(textOf(value))
      .map((section, index) => (stays(index) ? section : ''))
      .join('\n')
    const results = await this.storage.write(
      { [path]: storedPart(path, text) },
      { mode: 'replace', expectedVersion: version },
    )
    if (results.get(path).status === 'conditionNotMet') await this.removeSections(path, stays)
  }

  async remove(paths: string[]): Promise<void> {
    await this.storage.delete(paths.flatMap(partKeys))
  }
}
