import type { Storage, StoreItems } from '@microsoft/agents-hosting'
import { TurnkeepError } from '../../../errors'
import { checkKeys } from '../../../storage/call-input'
import type { StorageV2, StorageValue } from '../../../storage/contract'
import { quoteKey } from '../../../storage/errors'
import { withoutTokens } from '../activities/tokens'
import { isSignInFlow, withoutNotes } from './shared-item'
import { checkWrites, loadItem, type SharedWrite } from './shared-writes'
import { placesOf } from './state-keys'

type State = Record<string, unknown>

interface DraftSources {
  storage: StorageV2
  /** Another thread's state, or undefined if there is no such thread. */
  stateOf(threadId: string): Promise<State | undefined>
  /** The thread whose turn this is. */
  own?: { threadId: string; state: State }
}

/** What is left to do in storage once the turn's outcome is safe. */
export interface SharedChanges {
  writes: SharedWrite[]
  /** Imported items that now live in the thread. */
  moved: { key: string; version: string }[]
}

interface Entry extends SharedWrite {
  /** Its name in the turn's own state. */
  name?: string
  /** It is another thread's state. */
  foreign?: boolean
}

/** Storage V1 that changes nothing: it reads each key once, and collects what the bot writes. */
export class DraftStorage implements Storage {
  readonly #entries = new Map<string, Promise<Entry>>()

  constructor(private readonly sources: DraftSources) {}

  async read(keys: string[]): Promise<StoreItems> {
    const found = (await this.#load(keys)).filter(({ after }) => after !== null)
    const itemOf = ({ after, name, version }: Entry): object => ({
      ...structuredClone(after),
      eTag: (name === undefined && version) || '*',
    })
    return Object.fromEntries(found.map((entry) => [entry.key, itemOf(entry)]))
  }

  async write(changes: StoreItems): Promise<void> {
    const items = new Map(Object.entries(changes).map(([key, item]) => [key, jsonOf(key, item)]))
    const entries = await this.#loadOwn([...items.keys()])
    for (const { key, name, version, after } of entries) {
      const { eTag } = items.get(key)!
      if (name !== undefined || after === null || !eTag || eTag === '*' || eTag === version) continue
      throw new TurnkeepError('etag_conflict', `eTag conflict: ${quoteKey(key)} has changed since that eTag was read.`)
    }
    for (const entry of entries) {
      const value = withoutNotes(items.get(entry.key)!)
      if (isSignInFlow(entry.key) && value.activity) value.activity = withoutTokens(value.activity)
      entry.after = value
    }
  }

  async delete(keys: string[]): Promise<void> {
    for (const entry of await this.#loadOwn(keys)) entry.after = null
  }

  /** Puts the conversation's items into the turn's state, and gives the rest. */
  async close(): Promise<SharedChanges> {
    const changes: SharedChanges = { writes: [], moved: [] }
    for (const { name, foreign: _foreign, ...write } of await Promise.all(this.#entries.values())) {
      const { key, version, before, after } = write
      const changed = JSON.stringify(before) !== JSON.stringify(after)
      if (name === undefined) {
        if (changed) changes.writes.push(write)
      } else if (changed || version) {
        // Null stays after a delete, so that nothing is looked for among the imported items again.
        this.sources.own!.state[name] = after
        if (version) changes.moved.push({ key, version })
      }
    }
    // In one order, so that turns which write the same items meet at the first.
    changes.writes.sort((a, b) => (a.key < b.key ? -1 : 1))
    checkWrites(changes.writes)
    return changes
  }

  async #loadOwn(keys: string[]): Promise<Entry[]> {
    const entries = await this.#load(keys)
    const foreign = entries.find((entry) => entry.foreign)
    if (!foreign) return entries
    throw new TurnkeepError(
      'foreign_conversation_state',
      `Only its own turns can change the conversation state ${quoteKey(foreign.key)}. Start one with POST /api/proactive.`,
    )
  }

  #load(keys: string[]): Promise<Entry[]> {
    for (const key of checkKeys(keys)) if (!this.#entries.has(key)) this.#entries.set(key, this.#fetch(key))
    return Promise.all(keys.map((key) => this.#entries.get(key)!))
  }

  async #fetch(key: string): Promise<Entry> {
    const { name, foreign, held } = await this.#locate(key)
    if (held !== undefined) return { key, name, foreign, applied: [], before: held, after: held }
    const { value, version, applied } = await loadItem(this.sources.storage, key)
    return { key, name, foreign, version, applied, before: value, after: value }
  }

  async #locate(key: string): Promise<Pick<Entry, 'name' | 'foreign'> & { held?: StorageValue | null }> {
    const { own, stateOf } = this.sources
    const places = placesOf(key)
    const name = places.find(({ threadId }) => threadId === own?.threadId)?.name
    if (own && name !== undefined) return { name, held: own.state[name] as StorageValue | undefined }
    for (const place of places) {
      const state = await stateOf(place.threadId)
      if (state) return { foreign: true, held: state[place.name] as StorageValue | undefined }
    }
    return {}
  }
}

/** As the SDK's own providers do, this turns a date into text and leaves out what JSON cannot hold. */
function jsonOf(key: string, item: unknown): StorageValue {
  const json: unknown = JSON.parse(JSON.stringify(item) ?? 'null')
  if (typeof json === 'object' && json !== null && !Array.isArray(json)) return json as StorageValue
  throw new TurnkeepError('invalid_value', `The item ${quoteKey(key)} is not an object. Store a plain JSON object.`)
}
