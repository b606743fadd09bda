// A thread's immutable items. Each is written once under a fresh name, and counts only when a commit links it.
import { hasCode } from '../../errors'
import { type Payload } from '../head'
import { itemsPrefix } from '../names'
import type { Clock, Ids } from '../ports'
import { itemMissing, ItemShelf, PART_LENGTH, sectionsOf } from './item-shelf'

const INLINE_LENGTH = 2048
/** Cleanup leaves an unlinked item for a day. A writer stops counting on it long before. */
const LINKABLE_MS = 3_600_000

/** A bundle holds several sections, each linked by itself as `<id>:<section>`, so that one write seals them all. */
type ItemKind = 'segment' | 'payload' | 'payloadInBrief' | 'bundle'

/** Something to seal, and how its owner then links it. */
export interface Section {
  content: unknown
  link(id: string): void
}

/** An id is its kind's letter, the time in base 36, ten random digits and, if it has several parts, their number. */
export function itemCreatedAt(id: string): number {
  return parseInt(id.slice(1, 10), 36)
}

/** The items that one commit has made over all of its attempts, so that an attempt reuses those of the one before. */
export class NewItems {
  readonly texts = new Map<string, string>()
  readonly written = new Set<string>()
  /** Those that the current attempt made. */
  used = new Set<string>()
  /** Brief items, of this commit or an earlier one, that an attempt has given up. */
  readonly discarded = new Set<string>()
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
    private readonly inlineLength = INLINE_LENGTH,
  ) {
    this.folder = `${itemsPrefix(threadId)}${generation}/`
  }

  async text(id: string): Promise<string> {
    const [item, section] = id.split(':')
    const path = this.folder + item
    const text = this.added?.texts.get(path) ?? (await this.shelf.read(path))
    if (section === undefined) return text
    return sectionsOf(text)[Number(section)] || Promise.reject(itemMissing(this.folder + id))
  }

  /** Another thread's payload. It gives nothing once that thread has been erased. */
  async loadShared<T>(path: string): Promise<T | undefined> {
    try {
      return (await this.shelf.has(path)) ? (JSON.parse(await this.shelf.read(path)) as T) : undefined
    } catch (error) {
      if (hasCode(error, 'item_missing')) return undefined
      throw error
    }
  }

  async payloadText(payload: Payload): Promise<string> {
    return 'json' in payload ? payload.json : this.text(payload.item)
  }

  async load<T>(payload: Payload<T>): Promise<T> {
    return JSON.parse(await this.payloadText(payload)) as T
  }

  /** Gives the number of a bundle's sections that are not `linked`, and removes them unless told only to count. */
  async pruneBundle(id: string, linked: Set<string>, dryRun: boolean): Promise<number> {
    const stays = (section: number): boolean => linked.has(`${id}:${section}`)
    const unlinked = sectionsOf(await this.text(id)).filter((text, section) => text !== '' && !stays(section)).length
    if (unlinked > 0 && !dryRun) await this.shelf.removeSections(this.folder + id, stays)
    return unlinked
  }

  add(kind: ItemKind, text: string): string {
    if (!this.added) throw new Error('Items are added only within a commit.')
    return this.added.add(this.folder, kind, text)
  }

  addBundle(sections: Section[]): void {
    const id = this.add('bundle', sections.map(({ content }) => JSON.stringify(content)).join('\n'))
    for (const [index, { link }] of sections.entries()) link(`${id}:${index}`)
  }

  keepText(json: string, inlineLength = this.inlineLength): Payload {
    return json.length <= inlineLength ? { json } : { item: this.add('payload', json) }
  }

  keep<T>(value: T, inlineLength?: number): Payload<T> {
    return this.keepText(JSON.stringify(value) ?? 'null', inlineLength) as Payload<T>
  }

  /** For what must not outlast its use. Only the head may link it, and it never shares its item with a lasting payload. */
  keepBriefly<T>(value: T): Payload<T> {
    const json = JSON.stringify(value) ?? 'null'
    return json.length <= this.inlineLength ? { json } : { item: this.add('payloadInBrief', json), brief: true }
  }

  /** A brief item is deleted as soon as the commit stands, if the head no longer links it. */
  discard(payload: Payload | undefined): void {
    if (payload && 'item' in payload && payload.brief) this.added?.discarded.add(this.folder + payload.item)
  }
}
