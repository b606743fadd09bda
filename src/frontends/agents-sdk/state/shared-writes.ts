// Makes a turn's writes to shared items once, and all of them or none, from single-key conditional writes. All but
// the last are staged beside the old value; the last is the decider, and whoever meets a staged value looks there.
import type { Applied } from '../../../agent/agent'
import { digest } from '../../../engine/door/ids'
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
    const { decider, id } = item.staged
    await unstage(storage, key, item, (await decide(storage, decider, id)).applied.includes(id))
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
export async function applyWrites(storage: StorageV2, writes: SharedWrite[], id: string): Promise<Applied> {
  const decider = writes.at(-1)
  if (!decider) return 'applied'
  const others = writes.slice(0, -1)
  const stages = await Promise.all(others.map((write) => stage(storage, write, id, decider)))
  const wrote = stages.every(Boolean) && (await replaceItem(storage, decider, committed(decider, id)))
  const decided = wrote ? undefined : await decide(storage, decider, id)
  const counts = !decided || decided.applied.includes(id)
  await Promise.all(
    others.map(async ({ key }) => {
      // The thread's next turn replaces this id in the decider, so nothing may be left that depends on it.
      for (let item = await readItem(storage, key); item.staged?.id === id; item = await readItem(storage, key)) {
        if (await unstage(storage, key, item, counts)) return
      }
    }),
  )
  if (counts) return 'applied'
  return mayHaveForgotten(decided.applied, decider.applied) ? 'unrecognised' : 'conflict'
}

const threadOf = (id: string): string => id.slice(0, id.indexOf(':') + 1)

/** An item forgets its oldest write first. So while it knows one from before the turn, it would know the turn's too. */
function mayHaveForgotten(now: string[], before: string[]): boolean {
  if (before.some((id) => now.includes(id))) return false
  const hasLostAThread = before.some((id) => !now.some((other) => threadOf(other) === threadOf(id)))
  return now.length >= THREADS_REMEMBERED || hasLostAThread
}

function committed({ applied, after }: SharedWrite, id: string): SharedItem {
  return {
    value: after,
    applied: [...applied.filter((other) => threadOf(other) !== threadOf(id)), id].slice(-THREADS_REMEMBERED),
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

/** The decider, which lists the write if it took it. If it still could, it gets a new version first, so that it never will. */
async function decide(storage: StorageV2, decider: Decider, id: string): Promise<LoadedItem> {
  for (;;) {
    const item = await readItem(storage, decider.key)
    const isDecided = item.applied.includes(id) || item.version !== decider.version
    if (isDecided || (await replaceItem(storage, decider, item))) return item
  }
}
