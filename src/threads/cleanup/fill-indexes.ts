// A commit brings a thread's index entries up to date, but an idle thread of an earlier release gets no commit.
import pMap from 'p-map'
import type { Records } from '../../record/commits/records'
import { oweIndexWrites, owesIndexWrites } from '../../record/indexes/index-keys'
import { updateIndex } from '../../record/indexes/index-writes'
import { walkEvents } from '../../record/logs/journal'
import { HEADS } from '../../record/names'
import type { Thread } from '../../record/thread'
import { StorageServiceError } from '../../storage/errors'
import { threadIdOfHead } from '../finding/entries'
import { noteAliases } from '../people/aliases'

const BOOKMARK = 'upgrades/words-and-status'
/** A release that adds an index raises this, and so goes through the threads again. */
const PASS = 2
const PAGE_SIZE = 100
const PAGES_A_RUN = 20
const THREADS_AT_ONCE = 8

/** Earlier releases did not note who wrote in a group. Its journal still names them. */
async function noteMembers({ storage }: Records, thread: Thread): Promise<void> {
  const { isGroup, channelId } = thread.head.chat.conversation ?? {}
  if (!isGroup || thread.head.parent) return
  const noted = new Set<string>()
  for await (const { event } of walkEvents(thread, 0)) {
    if (event.type !== 'input' || !event.user?.aadObjectId || noted.has(event.user.id)) continue
    noted.add(event.user.id)
    await noteAliases(storage, event.user, channelId)
  }
}

async function fill(records: Records, threadId: string): Promise<void> {
  const found = await records.read(threadId)
  await noteMembers(records, found)
  if (!owesIndexWrites(found.head)) return
  const { thread } = await records.commit(threadId, ({ head, ids }) => oweIndexWrites(head, ids.next(8)))
  await updateIndex(records, thread)
}

/** Goes through a part of the threads on each run. Once it has been through all, a run costs one read. */
export async function fillIndexes(
  records: Records,
  onFailure: (threadId: string, error: unknown) => void,
  signal?: AbortSignal,
): Promise<void> {
  const { storage } = records
  const bookmark = (await storage.read<{ pass?: number; cursor?: string; done?: boolean }>([BOOKMARK])).value(BOOKMARK)
  let { cursor, done } = (bookmark?.pass === PASS ? bookmark : undefined) ?? {}
  for (let pages = 0; !done && pages < PAGES_A_RUN && !signal?.aborted; pages++) {
    const page = await storage.list(HEADS, { cursor, limit: PAGE_SIZE })
    const visit = (threadId: string): Promise<unknown> =>
      fill(records, threadId).catch((error: unknown) => {
        onFailure(threadId, error)
        return error
      })
    const errors = await pMap(page.keys.map(threadIdOfHead), visit, { concurrency: THREADS_AT_ONCE })
    // The page is tried again after a failure that passes. A thread that is damaged must not hold up the rest.
    if (errors.some((error) => error instanceof StorageServiceError)) return
    cursor = page.cursor
    done = cursor === undefined
    await storage.write({ [BOOKMARK]: { format: 1, pass: PASS, cursor, done } })
  }
}
