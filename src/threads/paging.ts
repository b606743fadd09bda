import { ThreadError } from '../record/errors'
import { spanOf } from '../record/segment-log'
import type { Thread } from '../record/thread'
import type { Page, PageOptions } from '../record/views'

export const PAGE_SIZE = 50

export function numberCursor(cursor: string | undefined): number | undefined {
  if (cursor === undefined) return undefined
  if (!/^\d{1,15}$/.test(cursor))
    throw new ThreadError('invalid_cursor', 'Use the cursor of the page before, as it was.')
  return Number(cursor)
}

/** A page of whatever belongs to turns. It ends between two turns, so it may hold a few more than `limit`. */
export async function pageByTurn<T extends { turn: number }>(
  thread: Thread,
  { limit = PAGE_SIZE, cursor, order = 'asc' }: PageOptions,
  read: (thread: Thread, first: number, last: number) => Promise<T[]>,
): Promise<Page<T>> {
  const { head } = thread
  const ascending = order === 'asc'
  const highest = Math.max(
    head.journal.lastTurn,
    spanOf(head.journal.log).maxTurn,
    ...head.ledger.open.map(({ turn }) => turn),
  )
  const start = numberCursor(cursor) ?? (ascending ? 0 : highest)
  // Numbers may have wide gaps, so the window doubles until it holds more than a page.
  for (let width = limit + 1; ; width *= 2) {
    const [first, last] = ascending ? [start, start + width] : [start - width, start]
    const found = (await read(thread, first, last)).sort((a, b) => a.turn - b.turn)
    if (!ascending) found.reverse()
    const end = found.findIndex(({ turn }, index) => index >= limit && turn !== found[index - 1]?.turn)
    if (end >= 0) return { items: found.slice(0, end), cursor: String(found[end]?.turn) }
    if (ascending ? last >= highest : first <= 0) return { items: found }
  }
}

export async function mapPage<T, U>(page: Page<T>, map: (item: T) => Promise<U>): Promise<Page<U>> {
  return { ...page, items: await Promise.all(page.items.map(map)) }
}
