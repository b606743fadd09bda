// Lists ratings across threads. The index has one entry for each rated thread, by the time of its latest rating.
import pMap from 'p-map'
import type { Records } from '../record/commits/records'
import { ThreadError } from '../record/errors'
import { indexPrefix } from '../record/indexes/index-keys'
import { ratingOf, readRecords, turnsBetween } from '../record/logs/journal'
import type { Feedback, Page, Rating } from '../record/views'
import { HEADS_AT_ONCE, throughIndex } from './finding/entries'
import { PAGE_SIZE } from './paging'

export interface FeedbackFilter {
  limit?: number
  cursor?: string
  reaction?: Rating['reaction']
  version?: string
}

/** Fixed, so that a cursor means the same under any `limit`. */
const THREADS_A_BATCH = 50
/** A filter that few ratings pass gives a short page, and not a long wait. */
const MAX_BATCHES = 4

/** The storage's cursor of a batch of threads, and the last of that batch's ratings that has been given. */
type Place = [batch: string | null, after: string | null]

function placeOf(cursor: string | undefined): Place {
  if (cursor === undefined) return [null, null]
  const [batch, after, ...rest] = cursor.split('.').map((part) => Buffer.from(part, 'base64url').toString() || null)
  if (after === undefined || rest.length > 0 || !(batch ?? after) || (after && !/^\d{4}-/.test(after))) {
    throw new ThreadError('invalid_cursor', 'Use the cursor of the page before, as it was.')
  }
  return [batch ?? null, after]
}

const cursorOf = (place: Place): string => place.map((part) => Buffer.from(part ?? '').toString('base64url')).join('.')

const rankOf = ({ time, threadId, turn, user }: Feedback): string => `${time} ${threadId} ${turn} ${user?.id ?? ''}`

async function ratingsBehind(records: Records, key: string): Promise<Feedback[]> {
  const found = await throughIndex(records, key)
  if (!found) return []
  return records.view(found.id, async (thread) => {
    const { rated } = thread.head.journal
    const ratings = rated ? await readRecords(thread, 'rating', turnsBetween(rated.first, rated.last)) : []
    return Promise.all(
      ratings.map(async ({ turn = 0, data }) => ({
        threadId: thread.id,
        turn,
        version: data.version,
        ...(await ratingOf(thread, data)),
      })),
    )
  })
}

export async function listFeedback(records: Records, filter: FeedbackFilter): Promise<Page<Feedback>> {
  const { limit = PAGE_SIZE, reaction, version } = filter
  const items: Feedback[] = []
  let [batch, after] = placeOf(filter.cursor)
  for (let batches = 1; ; batches++) {
    const page = await records.storage.list(indexPrefix('rated'), {
      limit: THREADS_A_BATCH,
      cursor: batch ?? undefined,
    })
    const all = (await pMap(page.keys, (key) => ratingsBehind(records, key), { concurrency: HEADS_AT_ONCE })).flat()
    // For a moment a thread may have two entries.
    const ranked = [...new Map(all.map((rating) => [rankOf(rating), rating]))].sort(([a], [b]) => (a < b ? 1 : -1))
    for (const [rank, rating] of ranked) {
      if ((after !== null && rank >= after) || (reaction && rating.reaction !== reaction)) continue
      if (version !== undefined && rating.version !== version) continue
      if (items.length === limit) return { items, cursor: cursorOf([batch, after]) }
      items.push(rating)
      after = rank
    }
    if (page.cursor === undefined) return { items }
    ;[batch, after] = [page.cursor, null]
    if (items.length === limit || batches === MAX_BATCHES) return { items, cursor: cursorOf([batch, after]) }
  }
}
