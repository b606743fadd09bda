import { pMapIterable } from 'p-map'
import { openExecutions } from '../record/calls'
import { ThreadError } from '../record/errors'
import { spanOf } from '../record/logs/segment-log'
import type { Thread } from '../record/thread'
import type { Page, PageOptions } from '../record/views'

export const PAGE_SIZE = 50
/** A page ends with the entry that takes its JSON past this. */
export const PAGE_BYTES = 4 * 1024 * 1024
/** For reads that may each give a state of several megabytes. */
export const LARGE_READS_AT_ONCE = 4
const TURNS_AT_ONCE = 64

type ReadTurns<T> = (thread: Thread, first: number, last: number) => Promise<T[]>

export function invalidCursor(): ThreadError {
  return new ThreadError('invalid_cursor', 'Use the cursor of the page before, as it was, with the same filters.')
}

export function numberCursor(cursor: string | undefined): number | undefined {
  if (cursor === undefined) return undefined
  if (!/^\d{1,15}$/.test(cursor)) throw invalidCursor()
  return Number(cursor)
}

export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value))

/** Whatever belongs to turns, in their order, read a window of turns at a time. */
export async function* byTurn<T extends { turn: number }>(
  thread: Thread,
  read: ReadTurns<T>,
  order: PageOptions['order'] = 'asc',
  from?: number,
): AsyncGenerator<T> {
  const { journal, checkpoint } = thread.head
  const { minTurn, maxTurn } = spanOf(journal.log)
  const live = [...journal.open, ...openExecutions(thread.head), ...(checkpoint ? [checkpoint] : [])].map(
    ({ turn }) => turn,
  )
  const ascending = order === 'asc'
  let lowest = Math.max(Math.min(minTurn, ...live), (ascending ? from : undefined) ?? 0)
  let highest = Math.min(Math.max(maxTurn, ...live), (ascending ? undefined : from) ?? Infinity)
  for (let width = TURNS_AT_ONCE; lowest <= highest;) {
    const [first, last] = ascending ? [lowest, lowest + width - 1] : [highest - width + 1, highest]
    const found = (await read(thread, first, last)).sort((a, b) => a.turn - b.turn)
    yield* ascending ? found : found.reverse()
    if (ascending) lowest = last + 1
    else highest = first - 1
    // Numbers may have wide gaps.
    width = found.length > 0 ? TURNS_AT_ONCE : width * 2
  }
}

/**
 * Past `limit` a page goes on to the end of its turn. Past `PAGE_BYTES` it ends at once, and its cursor then says how
 * much of the turn has been given.
 */
export async function pageByTurn<T extends { turn: number }, View>(
  thread: Thread,
  { limit = PAGE_SIZE, cursor, order }: PageOptions,
  read: ReadTurns<T>,
  view: (thread: Thread, stored: T) => Promise<View>,
): Promise<Page<View>> {
  if (cursor !== undefined && !/^\d{1,15}(\.\d{1,15})?$/.test(cursor)) throw invalidCursor()
  const [from, given = 0] = cursor?.split('.').map(Number) ?? []
  const wanted: T[] = []
  const cursors: string[] = []
  let [turn, place] = [-1, 0]
  for await (const stored of byTurn(thread, read, order, from)) {
    place = stored.turn === turn ? place + 1 : 0
    turn = stored.turn
    if (turn === from && place < given) continue
    cursors.push(place === 0 ? String(turn) : `${turn}.${place}`)
    if (wanted.length >= limit && place === 0) break
    wanted.push(stored)
  }

  const items: View[] = []
  let bytes = 0
  for await (const item of pMapIterable(wanted, (stored) => view(thread, stored), {
    concurrency: LARGE_READS_AT_ONCE,
  })) {
    items.push(item)
    if ((bytes += jsonBytes(item)) >= PAGE_BYTES) break
  }
  return { items, ...(items.length < cursors.length && { cursor: cursors[items.length] }) }
}
