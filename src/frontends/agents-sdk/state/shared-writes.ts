// Makes a turn's writes to shared items once, and all of them or none, from single-key conditional writes. All but
// the last are staged beside the old value; the last is the decider, and whoever meets a staged value looks there.
import { digest } from '../../../record/names'
import type { StorageV2, StorageValue } from '../../../storage/contract'
import { valueText } from '../../../storage/value-text'
import { readItem, replaceItem, toStored, type Decider, type LoadedItem, type SharedItem } from './shared-item'

const THREADS_REMEMBERED = 200

export interface SharedWrite extends Decider {
  applied: string[]
  before: StorageValue | null
  /** Null deletes. */
  after: StorageValue | null
}

/** A thread has one prepared turn at a time, so an item needs to remember only one id for each thread. */
export function writeId(threadId: string, id: string): string {
  return `${digest(threadId, 10, 'base64url')}:${digest(id, 10, 'base64url')}`
}

/** The item, with no staged value left in it. */
export async function loadItem(storage: StorageV2, key: string): Promise<LoadedItem> {
  for (;;) {
    const item = await readItem(storage, key)
    if (!item.staged) return item
    await unstage(storage, key, item, await decide(storage, item.staged.decider, item.staged.id))
  }
}

/** Throws for what storage would refuse, while that can still fail the turn and leave everything as it was. */
export function checkWrites(writes: SharedWrite[]): void {
  const id = writeId('', '')
  const decider = writes.at(-1)
  for (const write of writes) {
    valueText(write.key, toStored(write === decider ? committed(write, id) : staged(write, id, decider!)))
  }
}

/** Whether the writes count, by this call or an earlier one with the same id. If not, they never will. */
export async function applyWrites(storage: StorageV2, writes: SharedWrite[], id: string): Promise<boolean> {
  const decider = writes.at(-1)
  if (!decider) return true
  const others = writes.slice(0, -1)
  const stages = await Promise.all(others.map((write) => stage(storage, write, id, decider)))
  const wrote = stages.every(Boolean) && (await replaceItem(storage, decider, committed(decider, id)))
  const counts = wrote || (await decide(storage, decider, id))
  await Promise.all(
    others.map(async ({ key }) => {
      // The thread's next turn replaces this id in the decider, so nothing may be left that depends on it.
      for (let item = await readItem(storage, key); item.staged?.id === id; item = await readItem(storage, key)) {
        if (await unstage(storage, key, item, counts)) return
      }
    }),
  )
  return counts
}

function committed({ applied, after }: SharedWrite, id: string): SharedItem {
  const thread = id.slice(0, id.indexOf(':') + 1)
  return {
    value: after,
    applied: [...applied.filter((other) => !other.startsWith(thread)), id].slice(-THREADS_REMEMBERED),
  }
}

function staged({ applied, before, after }: SharedWrite, id: string, { key, version }: Decider): SharedItem {
  return { value: before, applied, staged: { id, value: after, decider: { key, version } } }
}

async function stage(storage: StorageV2, write: SharedWrite, id: string, decider: Decider): Promise<boolean> {
  if (await replaceItem(storage, write, staged(write, id, decider))) return true
  return (await readItem(storage, write.key)).staged?.id === id
}

function unstage(storage: StorageV2, key: string, item: LoadedItem, counts: boolean): Promise<boolean> {
  const value = counts ? item.staged!.value : item.value
  return replaceItem(storage, { key, version: item.version }, { value, applied: item.applied })
}

/** Whether the decider took the write. If it still could, it gets a new version first, so that the answer stays true. */
async function decide(storage: StorageV2, decider: Decider, id: string): Promise<boolean> {
  for (;;) {
    const item = await readItem(storage, decider.key)
    if (item.applied.includes(id)) return true
    if (item.version !== decider.version || (await replaceItem(storage, decider, item))) return false
  }
}
